"""Schema 2.0, which tokenizers 1.0 saves, takes the ByteLevel and Metaspace pre-tokenizers apart:

    ByteLevel  =  piece_normalizer PrefixSpace  +  a Split with GPT-2's pattern  +  model.byte_level
    Metaspace  =  piece_normalizer Metaspace    +  a Split before each "▁"

This puts them together again.
"""

from textembed.engine.patterns import published as patterns
from textembed.errors import VocabularyError
from textembed.spec import ByteLevel, Metaspace, Pattern, PreTokenizer, Split, WordSplit
from textembed.vocab.fields import Fields
from textembed.vocab.tokenizer_json.components import lacking, read_character

Steps = tuple[PreTokenizer, ...]


def reassemble(root: Fields, steps: Steps) -> Steps:
    kind = root.child("piece_normalizer").get("type", str) if root.has("piece_normalizer") else None
    if kind not in (None, "Metaspace", "PrefixSpace"):
        raise lacking("piece_normalizer", str(kind))
    if kind == "Metaspace":
        steps = _with_metaspace(root.child("piece_normalizer"), steps)
    is_byte_level = root.child("model").get("byte_level", bool, False)
    if is_byte_level:
        steps = _with_byte_level(steps, add_prefix_space=kind == "PrefixSpace")
    if kind == "PrefixSpace" and not (is_byte_level and len(steps) == 1):
        raise VocabularyError("textembed runs PrefixSpace only with a byte-level model and GPT-2's pattern or none")
    return steps


def _with_byte_level(steps: Steps, *, add_prefix_space: bool) -> Steps:
    match steps:
        case (*earlier, Split(Pattern(regex, True), "Isolated", False)) if patterns.scanner_for(regex) == "gpt2":
            return (*earlier, ByteLevel(add_prefix_space))
    return (*steps, ByteLevel(add_prefix_space, use_regex=False))


def _with_metaspace(node: Fields, steps: Steps) -> Steps:
    replacement = read_character(node, "replacement")
    splits = steps[:1] == (Split(Pattern(replacement), "MergedWithNext"),)
    steps = (Metaspace(replacement, node.choice("prepend", ("always", "first", "never")), splits), *steps[splits:])
    if node.choice("whitespace_match", ("only_space", "any_unicode")) == "only_space":
        return steps
    if steps[0] != Metaspace(replacement):
        raise VocabularyError('textembed runs an "any_unicode" Metaspace only if it always prepends and splits')
    return (WordSplit("WhitespaceSplit"), *steps)

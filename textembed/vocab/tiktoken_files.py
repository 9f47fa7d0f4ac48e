"""tiktoken's rank files: a line for each token, with its bytes in base64 and its ID, which is also its rank.

The file holds neither the split pattern nor the special tokens, so the published ones are known by their hash.
"""

import binascii
import hashlib
import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from textembed.engine.normalizers.kinds import CharacterRule, Normalizer
from textembed.engine.patterns import published as patterns
from textembed.engine.unicode import standins
from textembed.errors import VocabularyError, option
from textembed.spec import BPE, AddedToken, ByteLevel, Pattern, Spec, Split, Template
from textembed.vocab.checks import check_lengths, check_vocab, first_repeated, shown
from textembed.vocab.merge_lists import merges_of_ranks, merges_that_apply
from textembed.vocab.publisher import SHA256

_LINE = re.compile(r"\s*[A-Za-z0-9+/]+=*[ \t]+[0-9]{1,9}\s*", re.ASCII)


class Published(NamedTuple):
    pattern: str
    special: dict[str, int]
    normalizers: tuple[Normalizer, ...] = ()
    roles: tuple[tuple[str, str | None], ...] = (("bos_token", None), ("eos_token", "<|endoftext|>"))


def _run(first_id: int, *names: str) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first_id)}


# Llama 3 and its point releases share one file; these are the names in Meta's latest code.
_LLAMA3_SPECIAL = (
    *("begin_of_text", "end_of_text", "reserved_special_token_0", "reserved_special_token_1"),
    *(
        "finetune_right_pad_id",
        "step_id",
        "start_header_id",
        "end_header_id",
        "eom_id",
        "eot_id",
        "python_tag",
        "image",
    ),
    *(f"reserved_special_token_{number}" for number in range(2, 246)),
)
PUBLISHED = {
    SHA256["r50k_base"]: Published("gpt2", _run(50256, "endoftext")),
    SHA256["p50k_base"]: Published("gpt2", _run(50256, "endoftext")),
    SHA256["cl100k_base"]: Published(
        "cl100k", _run(100257, "endoftext", "fim_prefix", "fim_middle", "fim_suffix") | _run(100276, "endofprompt")
    ),
    SHA256["o200k_base"]: Published("o200k", _run(199999, "endoftext") | _run(200018, "endofprompt")),
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": Published(
        "llama3",
        _run(128000, *_LLAMA3_SPECIAL),
        roles=(("bos_token", "<|begin_of_text|>"), ("eos_token", "<|end_of_text|>")),
    ),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": Published(
        "qwen",
        _run(151643, "endoftext", "im_start", "im_end", *(f"extra_{number}" for number in range(205))),
        (CharacterRule("NFC"),),
    ),
}
_HARMONY_NAMED = (
    _run(199998, "startoftext")
    | _run(200002, "return", "constrain")
    | _run(200005, "channel", "start", "end", "message")
    | _run(200012, "call")
)
# What each of the publisher's VARIANTS adds to the special tokens of its file. tiktoken also spells <|endofprompt|>
# as <|reserved_200018|>, but an ID has one token here.
_VARIANT_SPECIAL = {
    "p50k_edit": _run(50281, "fim_prefix", "fim_middle", "fim_suffix"),
    "o200k_harmony": _HARMONY_NAMED
    | {f"<|reserved_{id}|>": id for id in range(200000, 201088) if id not in (200018, *_HARMONY_NAMED.values())},
}


def is_rank_file(text: str) -> bool:
    return _LINE.fullmatch(text[:4096].lstrip().partition("\n")[0].partition("\r")[0]) is not None


def from_ranks(text: str, pattern: str | None, variant: str = "") -> Spec:
    """`variant` names an encoding that shares the file, such as "o200k_harmony"."""
    fields = text.split()
    vocab = _read_vocab(fields, text)
    published = _recognise(fields)
    if pattern is None and published is None:
        raise VocabularyError(
            "it is not one of the published tiktoken files (or is cut off), and such a file does not say how to split "
            f"text; give {option('pattern')}: {', '.join(patterns.NAMED)} or a regular expression"
        )
    regex = patterns.resolve_pattern(published.pattern if published and pattern is None else str(pattern))
    if published is None:
        return ranked_spec(vocab, regex, {})
    spec = ranked_spec(vocab, regex, published.special | _VARIANT_SPECIAL.get(variant, {}))
    # The publisher normalizes the whole text, and only then looks for special tokens.
    added = tuple(replace(token, normalized=bool(published.normalizers)) for token in spec.added_tokens)
    roles = dict(published.roles) | ({"bos_token": "<|startoftext|>"} if variant == "o200k_harmony" else {})
    return replace(spec, added_tokens=added, normalizers=published.normalizers, roles=roles)


def ranked_spec(vocab: dict[str, int], regex: str, special: dict[str, int]) -> Spec:
    """What tiktoken does: split by `regex`, then merge each piece's bytes in the order of the IDs."""
    return Spec(
        BPE(vocab, None, ignore_merges=True),
        added_tokens=tuple(AddedToken(special[token], token) for token in sorted(special, key=special.__getitem__)),
        pre_tokenizers=(Split(Pattern(regex, is_regex=True)), ByteLevel(use_regex=False)),
        decoders=(ByteLevel(),),
    )


def _read_vocab(fields: list[str], text: str) -> dict[str, int]:
    try:
        tokens = list(map(standins.from_bytes, map(partial(binascii.a2b_base64, strict_mode=True), fields[::2])))
        vocab = dict(zip(tokens, map(int, fields[1::2]), strict=True))
    except ValueError:
        lines = enumerate(text.splitlines(), 1)
        place = next(
            (f"line {number}" for number, line in lines if line.strip() and not _LINE.fullmatch(line)), "a line"
        )
        raise VocabularyError(f"{place} is not a token in base64 followed by its rank") from None
    if len(vocab) != len(tokens):
        raise VocabularyError(f"it lists the token {standins.to_bytes(first_repeated(tokens))!r:.60} twice")
    check_vocab(vocab)
    check_lengths(vocab)
    return vocab


def _recognise(fields: list[str]) -> Published | None:
    """Line ends and spacing may have changed on the way, so the hash is taken of the file as it was first written."""
    lines = map(" ".join, zip(fields[::2], fields[1::2], strict=True))
    return PUBLISHED.get(hashlib.sha256("\n".join(lines).encode() + b"\n").hexdigest())


def to_ranks(spec: Spec) -> tuple[str, str]:
    """The rank file, and the pattern that must go with it. Raises VocabularyError if any text's IDs would change."""
    model = spec.model
    if (
        not isinstance(model, BPE)
        or not spec.is_byte_level
        or model.continuing_subword_prefix
        or model.end_of_word_suffix
    ):
        raise VocabularyError("a rank file holds only a plain byte-level BPE")
    if spec.normalizers:
        raise VocabularyError("a rank file has no place for its normalizer")
    if spec.template.single != Template().single:
        raise VocabularyError("a rank file has no place for the markers that it puts around a document")
    for token in spec.added_tokens:
        if not token.special:
            raise VocabularyError(f"a rank file has no place for the added token {shown(token.content)}")
    pattern = _only_pattern(spec)
    special = {token.content for token in spec.added_tokens}
    model = replace(model, vocab={token: id for token, id in model.vocab.items() if token not in special})
    if not set(standins.ALPHABET) <= model.vocab.keys():
        raise VocabularyError("a rank file needs a token for each of the 256 bytes")
    if model.merges is not None:
        _check_ids_are_ranks(model)
    try:
        tokens = sorted((id, standins.to_bytes(token)) for token, id in model.vocab.items() if token)
    except UnicodeEncodeError as error:
        raise VocabularyError(f"its token {shown(error.object)} does not spell bytes") from None
    return "".join(f"{binascii.b2a_base64(data, newline=False).decode()} {id}\n" for id, data in tokens), pattern


def _only_pattern(spec: Spec) -> str:
    match spec.pre_tokenizers:
        case (ByteLevel(add_prefix_space=False, use_regex=True),):
            return "gpt2"
        case (Split(Pattern(regex, True), "Isolated", False), ByteLevel(add_prefix_space=False, use_regex=False)):
            scanner = patterns.scanner_for(regex)
            return scanner if scanner in patterns.NAMED else regex
    raise VocabularyError("tiktoken splits text with one pattern, and this vocabulary's pre-tokenizers do more")


def _check_ids_are_ranks(model: BPE) -> None:
    by_id = merges_of_ranks(replace(model, merges=None))
    if by_id != model.merges and by_id != merges_that_apply(model):
        raise VocabularyError(
            "tiktoken merges in the order of the IDs, and this vocabulary's merges have another order"
        )
    if not model.ignore_merges:
        made = {left + right for left, right in by_id}
        for token in model.vocab:
            if len(token) > 1 and token not in made:
                raise VocabularyError(
                    f"no merge makes its token {shown(token)}, which tiktoken would give all the same"
                )

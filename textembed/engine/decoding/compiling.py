"""From a spec's decoders to the text of each token.

Published chains have one shape, which tables can hold:

    steps that edit each token alone  ->  ByteFallback  ->  Fuse  ->  Strip at the start of the text

Each part is optional. A chain of another shape is marked `stepwise`, and runs in Python.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, takewhile

from textembed import spec as specs
from textembed.engine.decoding._decoder import build_slots, end_to_end
from textembed.engine.decoding.steps import Step, byte_level_bytes, fallback_byte, run_steps
from textembed.engine.models._model import SPECIAL
from textembed.engine.normalizers.loading import make_normalizer
from textembed.engine.tables import Tables
from textembed.errors import VocabularyError
from textembed.spec import Spec

_EDITS_EACH_TOKEN = {"Spaces", "Replace", "ReplaceMatches", "Metaspace", "WordPiece", "Suffix", "Strip"}
_READS_FIRST_TOKEN_APART = {"Spaces", "Metaspace", "WordPiece"}
MOST_GROWTH = 256


def compile_decoder(spec: Spec, tables: Tables) -> None:
    """Needs the tables' token_text, token_starts and token_flags, and their normalizer."""
    _check_growth(spec.decoders)
    steps = [step for decoder in spec.decoders for step in _as_steps(decoder)]
    steps = steps or [["ByteLevel" if spec.is_byte_level else "Spaces"]]
    respelled = _respelled(spec, tables)
    edits = list(takewhile(lambda step: step[0] in _EDITS_EACH_TOKEN, steps))
    names = [name for name, *_ in steps]
    rest = names[len(edits) :]
    strips = rest[-2:] == ["Fuse", "Strip"] and steps[-1][3] == 0
    settings = {
        "steps": steps,
        "edits": len(edits),
        "respelled": list(respelled.items()),
        "bytes": rest[0] if rest[:1] in (["ByteLevel"], ["ByteFallback"]) else None,
        "first_differs": not _READS_FIRST_TOKEN_APART.isdisjoint(names),
        "strip": steps[-1][1:3] if strips else [" ", 0],
        "sentencepiece": None,
    }
    unusual = rest[bool(settings["bytes"]) : -1 if strips else None] not in ([], ["Fuse"])
    # Strip counts characters, and one that is not ASCII may be spread over tokens.
    settings["stepwise"] = unusual or "Suffix" in names or (strips and not steps[-1][1].isascii())
    settings["rewrites"] = _rewrites_earlier_text(steps, spec)
    tables.settings["decoder"] = settings

    text, starts, flags = (tables.arrays[f"token_{name}"] for name in ("text", "starts", "flags"))
    if respelled or not (spec.is_byte_level and names[0] == "ByteLevel"):
        flags = bytearray(flags)
        texts = _token_texts(spec, respelled, edits, rest[:1])
        if spec.decoders and isinstance(decoder := spec.decoders[0], specs.SentencePieceDecoder):
            settings["sentencepiece"] = decoder.strip
            if spec.model.unk_token is not None:
                unknown = spec.model.vocab[spec.model.unk_token]
                texts[unknown] = decoder.unknown_text
                flags[unknown] &= ~SPECIAL
        text, starts = end_to_end(texts)
    tables.arrays["decoder_slots"], tables.arrays["decoder_pool"] = build_slots(text, starts, flags)


def _rewrites_earlier_text(steps: list[Step], spec: Spec) -> bool:
    """Whether a later token can change the text of earlier ones, so that a stream must wait for the document's end."""
    for name, *settings in dropwhile(lambda step: step[0] not in ("Fuse", "ByteLevel"), steps):
        if name in ("ReplaceMatches", "WordPiece", "Suffix") or (name == "Replace" and len(settings[0]) > 1):
            return True
    # A suffix inside a token reads as nothing while that token is the last, and then as a space.
    tokens = chain(spec.model.vocab, (token.content for token in spec.added_tokens))
    suffixes = [step[1] for step in steps if step[0] == "Suffix"]
    return bool(suffixes) and any(suffix in token[:-1] for token in tokens for suffix in suffixes)


def _check_growth(decoders: Iterable[specs.Decoder]) -> None:
    """Replacements multiply, so a few could fill any memory."""
    growth = 1.0
    for decoder in decoders:
        if isinstance(decoder, specs.Replace):
            pattern, size = decoder.pattern, len(decoder.content)
            growth *= size + 1 if pattern.is_regex or not pattern.text else max(size / len(pattern.text), 1)
    if growth > MOST_GROWTH:
        raise VocabularyError(f"its decoders could make a text over {MOST_GROWTH} times as long")


def _respelled(spec: Spec, tables: Tables) -> dict[int, str]:
    """A normalized added token stands for the text that it matches: with Llama's normalizer, "▁" comes first."""
    # A byte-level model's own tokens keep their bytes.
    kept = spec.model.vocab if spec.is_byte_level else ()
    tokens = [token for token in spec.added_tokens if token.normalized and token.content not in kept]
    if not tokens or any(isinstance(step, specs.SentencePieceNormalizer) for step in spec.normalizers):
        return {}
    normalizer = make_normalizer(tables)
    spellings = [(token, normalizer.normalize(token.content.encode()).decode()) for token in tokens if normalizer]
    return {token.id: spelling for token, spelling in spellings if spelling != token.content}


def _token_texts(spec: Spec, respelled: dict[int, str], edits: list[Step], following: list[str]) -> list[str | bytes]:
    """What each token gives in the middle of a document."""
    vocab = spec.model.vocab
    tokens = [""] * spec.size
    for token, id in vocab.items():
        tokens[id] = token
    for added in spec.added_tokens:
        tokens[added.id] = respelled.get(added.id, added.content)
    tokens = run_steps(edits, ["", *tokens, ""])[1:-1]
    texts: list[str | bytes] = list(tokens)
    if following == ["ByteLevel"]:
        plain = {added.id for added in spec.added_tokens if added.content not in vocab}
        texts = [token if id in plain else byte_level_bytes(token) for id, token in enumerate(tokens)]
    if following == ["ByteFallback"]:
        for id, byte in _fallback_bytes(spec, tokens):
            texts[id] = bytes([byte])
    return texts


def _fallback_bytes(spec: Spec, tokens: list[str]) -> Iterator[tuple[int, int]]:
    """The IDs that stand for a byte, each with its byte."""
    if not any(isinstance(decoder, specs.SentencePieceDecoder) for decoder in spec.decoders):
        for id, token in enumerate(tokens):
            if "<0x" in token and (byte := fallback_byte(token)) is not None:
                yield id, byte
    elif getattr(spec.model, "byte_fallback", False):
        # In sentencepiece, any other piece that looks like a byte is text.
        for byte in range(256):
            if (name := f"<0x{byte:02X}>") in spec.model.vocab:
                yield spec.model.vocab[name], byte


def _as_steps(decoder: specs.Decoder) -> list[Step]:
    match decoder:
        case specs.ByteLevel():
            return [["ByteLevel"]]
        case specs.TokenRule(name):
            return [[name]]
        case specs.Replace(pattern, content):
            is_regex = pattern.is_regex or not pattern.text
            return [["ReplaceMatches" if is_regex else "Replace", pattern.text, content]]
        case specs.Metaspace(replacement, prepend_scheme):
            return [["Metaspace", replacement, prepend_scheme != "never"]]
        case specs.WordPieceDecoder(prefix, cleanup):
            return [["WordPiece", prefix, cleanup]]
        case specs.BPEDecoder(suffix):
            return [["Suffix", suffix]]
        case specs.StripDecoder(content, start, stop):
            return [["Strip", content, start, stop]]
        case specs.SentencePieceDecoder():
            return [["Replace", "▁", " "], ["ByteFallback"]]

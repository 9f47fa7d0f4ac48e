"""From a spec's decoders to the text of each token.

Published chains have one shape, which tables can hold:

    steps that edit each token alone  ->  ByteFallback  ->  Fuse  ->  Strip at the start of the text

Each part is optional. A chain of another shape is marked `stepwise`, and runs in Python.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, takewhile

from textembed import spec as specs
from textembed.engine.decoding import steps as decoding
from textembed.engine.decoding._decoder import build_slots, end_to_end
from textembed.engine.decoding.steps import ByteFallback, ByteLevel, DecoderTables, Fuse, Step, Strip, Suffix
from textembed.engine.models._model import SPECIAL
from textembed.engine.models.loading import TokenTables
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.loading import StepTables, make_normalizer
from textembed.engine.unicode import standins
from textembed.errors import VocabularyError
from textembed.spec import Spec

_ReadsFirstTokenApart = decoding.Spaces | decoding.Metaspace | decoding.WordPiece
_EditsEachToken = _ReadsFirstTokenApart | decoding.Replace | decoding.ReplaceMatches | Suffix | Strip
MOST_GROWTH = 256


def compile_decoder(spec: Spec, tokens: TokenTables, normalizers: list[StepTables]) -> DecoderTables:
    _check_growth(spec.decoders)
    steps = [step for decoder in spec.decoders for step in _as_steps(decoder)]
    steps = steps or [ByteLevel() if spec.is_byte_level else decoding.Spaces()]
    respelled = _respelled(spec, normalizers)
    edits = list(takewhile(lambda step: isinstance(step, _EditsEachToken), steps))
    rest = steps[len(edits) :]
    strip = sentencepiece_strip = None
    match rest:
        case [*before, Fuse() as fuse, Strip(stop=0) as last]:
            rest, strip = [*before, fuse], last
    to_bytes = rest[0] if rest and isinstance(rest[0], ByteLevel | ByteFallback) else None
    after_bytes = rest[1:] if to_bytes else rest
    unusual = list(map(type, after_bytes)) not in ([], [Fuse]) or Suffix in map(type, steps)

    if respelled or not (spec.is_byte_level and isinstance(steps[0], ByteLevel)):
        flags = bytearray(tokens.flags)
        texts = _token_texts(spec, respelled, edits, to_bytes)
        if spec.decoders and isinstance(decoder := spec.decoders[0], specs.SentencePieceDecoder):
            sentencepiece_strip = decoder.strip
            if spec.model.unk_token is not None:
                unknown = spec.model.vocab[spec.model.unk_token]
                texts[unknown] = decoder.unknown_text
                flags[unknown] &= ~SPECIAL
        arrays = build_slots(*end_to_end(texts), flags)
    else:
        arrays = build_slots(tokens.text, tokens.starts, tokens.flags)
    return DecoderTables(
        *arrays,
        steps,
        edits,
        to_bytes,
        strip,
        respelled,
        first_differs=any(isinstance(step, _ReadsFirstTokenApart) for step in steps),
        sentencepiece_strip=sentencepiece_strip,
        # Strip counts characters, and one that is not ASCII may be spread over tokens.
        stepwise=unusual or (strip is not None and not strip.character.isascii()),
        rewrites_earlier_text=_rewrites_earlier_text(steps, spec),
    )


def _rewrites_earlier_text(steps: list[Step], spec: Spec) -> bool:
    """Whether a later token can change the text of earlier ones, so that a stream must wait for the document's end."""
    for step in dropwhile(lambda step: not isinstance(step, Fuse | ByteLevel), steps):
        if isinstance(step, decoding.ReplaceMatches | decoding.WordPiece | Suffix) or (
            isinstance(step, decoding.Replace) and len(step.old) > 1
        ):
            return True
    # A suffix inside a token reads as nothing while that token is the last, and then as a space.
    tokens = chain(spec.model.vocab, (token.content for token in spec.added_tokens))
    suffixes = [step.suffix for step in steps if isinstance(step, Suffix)]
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


def _respelled(spec: Spec, normalizers: list[StepTables]) -> dict[int, str]:
    """A normalized added token stands for the text that it matches: with Llama's normalizer, "▁" comes first."""
    # A byte-level model's own tokens keep their bytes.
    kept = spec.model.vocab if spec.is_byte_level else ()
    tokens = [token for token in spec.added_tokens if token.normalized and token.content not in kept]
    if not tokens or any(isinstance(step, kinds.SentencePieceNormalizer) for step in spec.normalizers):
        return {}
    normalizer = make_normalizer(normalizers)
    spellings = [(token, normalizer.normalize(token.content.encode()).decode()) for token in tokens if normalizer]
    return {token.id: spelling for token, spelling in spellings if spelling != token.content}


def _token_texts(spec: Spec, respelled: dict[int, str], edits: list[Step], to_bytes: Step | None) -> list[str | bytes]:
    """What each token gives in the middle of a document."""
    vocab = spec.model.vocab
    tokens = [""] * spec.size
    for token, id in vocab.items():
        tokens[id] = token
    for added in spec.added_tokens:
        tokens[added.id] = respelled.get(added.id, added.content)
    tokens = decoding.run_steps(edits, ["", *tokens, ""])[1:-1]
    texts: list[str | bytes] = list(tokens)
    if isinstance(to_bytes, ByteLevel):
        plain = {added.id for added in spec.added_tokens if added.content not in vocab}
        texts = [token if id in plain else standins.decoded(token) for id, token in enumerate(tokens)]
    if isinstance(to_bytes, ByteFallback):
        for id, byte in _fallback_bytes(spec, tokens):
            texts[id] = bytes([byte])
    return texts


def _fallback_bytes(spec: Spec, tokens: list[str]) -> Iterator[tuple[int, int]]:
    """The IDs that stand for a byte, each with its byte."""
    if not any(isinstance(decoder, specs.SentencePieceDecoder) for decoder in spec.decoders):
        for id, token in enumerate(tokens):
            if "<0x" in token and (byte := decoding.fallback_byte(token)) is not None:
                yield id, byte
    elif getattr(spec.model, "byte_fallback", False):
        # In sentencepiece, any other piece that looks like a byte is text.
        for byte in range(256):
            if (name := f"<0x{byte:02X}>") in spec.model.vocab:
                yield spec.model.vocab[name], byte


def _as_steps(decoder: specs.Decoder) -> list[Step]:
    match decoder:
        case specs.ByteLevel():
            return [ByteLevel()]
        case specs.TokenRule(name):
            return [Fuse() if name == "Fuse" else ByteFallback()]
        case specs.Replace(pattern, content):
            is_regex = pattern.is_regex or not pattern.text
            return [
                decoding.ReplaceMatches(pattern.text, content) if is_regex else decoding.Replace(pattern.text, content)
            ]
        case specs.Metaspace(replacement, prepend_scheme):
            return [decoding.Metaspace(replacement, prepend_scheme != "never")]
        case specs.WordPieceDecoder(prefix, cleanup):
            return [decoding.WordPiece(prefix, cleanup)]
        case specs.BPEDecoder(suffix):
            return [Suffix(suffix)]
        case specs.StripDecoder(content, start, stop):
            return [Strip(content, start, stop)]
        case specs.SentencePieceDecoder():
            return [decoding.Replace("▁", " "), ByteFallback()]

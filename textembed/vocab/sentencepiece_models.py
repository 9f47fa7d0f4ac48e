"""SentencePiece's `.model` files, BPE and Unigram."""

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from textembed import spec as specs
from textembed.engine.normalizers import kinds as normalizer_kinds
from textembed.engine.normalizers.kinds import SentencePieceNormalizer
from textembed.errors import VocabularyError
from textembed.spec import BPE, AddedToken, SentencePieceDecoder, Spec, Unigram
from textembed.vocab.checks import check_lengths, check_vocab, first_repeated, shown

# Field numbers and enums of sentencepiece_model.proto.
PIECES, TRAINER, NORMALIZER, DENORMALIZER = 1, 2, 3, 5
TEXT, SCORE, KIND = 1, 2, 3
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
MODEL_TYPE, WHITESPACE_AS_SUFFIX, BYTE_FALLBACK, UNKNOWN_SURFACE = 3, 24, 35, 44
ROLE_PIECES = {"bos_token": (46, b"<s>"), "eos_token": (47, b"</s>"), "pad_token": (48, b"<pad>")}
CHARSMAP, ADD_DUMMY_PREFIX, REMOVE_EXTRA_WHITESPACES, ESCAPE_WHITESPACES = 2, 3, 4, 5
MODEL_TYPES = {1: "Unigram", 2: "BPE", 3: "word", 4: "char"}

_FLOAT = struct.Struct("<f")
# Protocol Buffers' wire types. Reading them here takes less time than importing a library for it.
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_WIDTHS = {_FIXED64: 8, _FIXED32: 4}


class Piece(NamedTuple):
    text: str
    score: float
    kind: int


class Message:
    """A message's fields. Each must have the type of its default."""

    def __init__(self, data: Any) -> None:
        self._fields = dict(_read_fields(data))

    def get(self, number: int, default: Any) -> Any:
        value = self._fields.get(number, default)
        if type(value) is not type(default):
            raise ValueError("a field has the wrong type")
        return value


def is_sentencepiece(data: bytes) -> bool:
    """The file opens with its first piece, which opens with its text and goes on to its score."""
    return len(data) > 8 and data[0] == data[2] == 0x0A and data[4 + data[3] : 5 + data[3]] in (b"\x15", b"\x18")


def from_sentencepiece(data: bytes) -> Spec:
    try:
        return _read(data)
    except VocabularyError:
        raise
    except ValueError, TypeError, LookupError, AttributeError, struct.error:
        raise VocabularyError("it is a SentencePiece model that is damaged or cut off") from None


def _read(data: bytes) -> Spec:
    fields = list(_read_fields(data))
    pieces = [_read_piece(value) for number, value in fields if number == PIECES]
    # Both follow the pieces, so a file that lacks one was cut off.
    parts = dict(fields)
    trainer, normalizer = Message(parts[TRAINER]), Message(parts[NORMALIZER])
    kind = MODEL_TYPES[trainer.get(MODEL_TYPE, 1)]
    lacking = {
        f"the {kind} model": kind not in ("BPE", "Unigram"),
        "treat_whitespace_as_suffix": trainer.get(WHITESPACE_AS_SUFFIX, 0),
        "escape_whitespaces=false": not normalizer.get(ESCAPE_WHITESPACES, 1),
        "a denormalizer": Message(parts.get(DENORMALIZER, b"")).get(CHARSMAP, b""),
    }
    for feature in filter(lacking.__getitem__, lacking):
        raise VocabularyError(f"it needs {feature} of SentencePiece, which textembed does not have")

    vocab = _read_vocab(pieces)
    unknown = next((piece.text for piece in pieces if piece.kind == UNKNOWN), None)
    make_model = _bpe if kind == "BPE" else _unigram
    model = make_model(pieces, vocab, unknown, bool(trainer.get(BYTE_FALLBACK, 0)))
    special = {piece.text: vocab[piece.text] for piece in pieces if piece.kind in (CONTROL, UNKNOWN)}
    user_defined = tuple(piece.text for piece in pieces if piece.kind == USER_DEFINED)
    added = [AddedToken(id, text) for text, id in special.items()]
    if kind == "BPE":
        added += [AddedToken(vocab[text], text, special=False, normalized=True) for text in user_defined]
    adds_prefix = bool(normalizer.get(ADD_DUMMY_PREFIX, 1))
    removes_spaces = bool(normalizer.get(REMOVE_EXTRA_WHITESPACES, 1))
    unknown_text = trainer.get(UNKNOWN_SURFACE, SentencePieceDecoder.unknown_text.encode()).decode()
    roles = {role: trainer.get(*field).decode() for role, field in ROLE_PIECES.items()}
    return Spec(
        model,
        added_tokens=tuple(added),
        normalizers=(
            SentencePieceNormalizer(normalizer.get(CHARSMAP, b""), adds_prefix, removes_spaces, user_defined),
        ),
        decoders=(SentencePieceDecoder(unknown_text, "all" if removes_spaces else "first" if adds_prefix else "none"),),
        roles={role: piece for role, piece in roles.items() if piece in special},
    )


def _read_piece(data: Any) -> Piece:
    if len(data) == data[1:2][0] + 7 < 0x80 and data[0] == 0x0A and data[-5] == 0x15:
        # Nearly every piece is just a short text and a score.
        return Piece(data[2:-5].decode(), _FLOAT.unpack(data[-4:])[0], NORMAL)
    piece = Message(data)
    return Piece(piece.get(TEXT, b"").decode(), _FLOAT.unpack(piece.get(SCORE, bytes(4)))[0], piece.get(KIND, NORMAL))


def _read_vocab(pieces: list[Piece]) -> dict[str, int]:
    texts, scores, kinds = zip(*pieces, strict=True)
    vocab = dict(zip(texts, range(len(texts)), strict=True))
    if len(vocab) != len(texts):
        raise VocabularyError(f"it lists the piece {shown(first_repeated(texts))} twice")
    if "" in vocab or not all(map(math.isfinite, scores)) or not NORMAL <= min(kinds) <= max(kinds) <= BYTE:
        raise ValueError("a piece is damaged")
    check_vocab(vocab)
    return vocab


def _bpe(pieces: list[Piece], vocab: dict[str, int], unknown: str | None, byte_fallback: bool) -> specs.TokenizerModel:
    check_lengths(vocab)
    mergeable = {piece.text for piece in pieces if piece.kind == NORMAL}
    ordinary = mergeable.union(piece.text for piece in pieces if piece.kind == USER_DEFINED)
    for character in sorted(set("".join(mergeable)) - ordinary):
        raise VocabularyError(f"its pieces hold the character {shown(character)}, which is no ordinary piece itself")
    for text in (piece.text for piece in pieces if piece.kind == UNUSED):
        # Text reaches such a piece, as a character or by merges, and sentencepiece then has to replace it.
        if len(text) == 1 or any(text[:at] in mergeable and text[at:] in mergeable for at in range(1, len(text))):
            raise VocabularyError(f"text leads to its unused piece {shown(text)}, which textembed cannot follow")
    rank_of = {score: rank for rank, score in enumerate(sorted({piece.score for piece in pieces}, reverse=True))}
    ranks = [rank_of[score] if kind == NORMAL else -1 for _, score, kind in pieces]
    return BPE(vocab, None, ranks, unknown, fuse_unk=True, byte_fallback=byte_fallback)


def _unigram(
    pieces: list[Piece], vocab: dict[str, int], unknown: str | None, byte_fallback: bool
) -> specs.TokenizerModel:
    # A user-defined piece outscores every other way to spell its text.
    scores = [
        score if kind == NORMAL else 0.1 * (len(text.encode()) - 1) if kind == USER_DEFINED else -math.inf
        for text, score, kind in pieces
    ]
    return Unigram(vocab, scores, unknown, byte_fallback, single_precision=True)


def without_sentencepiece(spec: Spec) -> Spec:
    """The same IDs from components that `tokenizer.json` has. Raises VocabularyError where there are none."""
    normalizer = next((step for step in spec.normalizers if isinstance(step, SentencePieceNormalizer)), None)
    if isinstance(spec.model, Unigram) and spec.model.single_precision:
        raise VocabularyError(
            "tokenizers adds Unigram scores more precisely than sentencepiece, and breaks ties otherwise"
        )
    if normalizer is None:
        return spec
    if normalizer.charsmap or normalizer.remove_extra_whitespaces:
        raise VocabularyError("tokenizer.json has no normalizer that does exactly what this SentencePiece model's does")
    if normalizer.add_dummy_prefix and normalizer.user_defined:
        raise VocabularyError("tokenizers would look for this SentencePiece model's user-defined pieces differently")
    prefixes = int(normalizer.add_dummy_prefix)
    # Spaces are "▁" by the time that sentencepiece looks for its pieces, but tokenizers would respell these too.
    never_found = {piece for piece in normalizer.user_defined if " " in piece}
    return replace(
        spec,
        added_tokens=tuple(token for token in spec.added_tokens if token.content not in never_found),
        normalizers=(*[normalizer_kinds.Prepend("▁")] * prefixes, specs.Replace(specs.Pattern(" "), "▁")),
        decoders=decoders_for_spaces(spec.model, has_prefix=normalizer.add_dummy_prefix),
    )


def decoders_for_spaces(model: specs.TokenizerModel, *, has_prefix: bool) -> tuple[specs.Decoder, ...]:
    """How a `tokenizer.json` decodes text that has "▁" for a space, and perhaps one more at its start."""
    return (
        specs.Replace(specs.Pattern("▁"), " "),
        *[specs.TokenRule("ByteFallback")] * getattr(model, "byte_fallback", False),
        specs.TokenRule("Fuse"),
        *[specs.StripDecoder(" ", 1)] * has_prefix,
    )


def _read_fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Each field's number and value: an int for a varint, else its bytes. Raises ValueError on a damaged message."""
    at, end = 0, len(data)
    try:
        while at < end:
            key = data[at]
            key, at = (key, at + 1) if key < 0x80 else _varint(data, at)
            kind = key & 7
            if kind in _WIDTHS:
                size = _WIDTHS[kind]
            elif kind in (_VARINT, _SIZED):
                size = data[at]
                size, at = (size, at + 1) if size < 0x80 else _varint(data, at)
                if kind == _VARINT:
                    yield key >> 3, size
                    continue
            else:
                raise ValueError("an unknown wire type")
            at += size
            if at > end:
                raise ValueError("a field runs past the end")
            yield key >> 3, data[at - size : at]
    except IndexError:
        raise ValueError("a number runs past the end") from None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count in range(10):
        value |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            return value, at + count + 1
    raise ValueError("a number is longer than ten bytes")

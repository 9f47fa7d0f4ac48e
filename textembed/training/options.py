"""The options that all the trainers share, other than the special tokens."""

from typing import Literal, NamedTuple

from textembed.engine.normalizers.kinds import CharacterRule
from textembed.errors import UsageError

Normalization = Literal["nfc", "nfkc"]

_NORMALIZERS = {None: (), "nfc": (CharacterRule("NFC"),), "nfkc": (CharacterRule("NFKC"),)}


class Limits(NamedTuple):
    """How many tokens may be learned, how often the corpus must have each, and how long each may be."""

    room: int
    min_count: int
    most_bytes: int


def normalizers_for(normalize: Normalization | None) -> tuple[CharacterRule, ...]:
    if normalize not in _NORMALIZERS:
        raise UsageError(f"the normalization is nfc or nfkc, not {normalize!r}")
    return _NORMALIZERS[normalize]


def token_byte_limit(max_token_bytes: int | None) -> int:
    """The most bytes that a learned token may have. No piece is longer than the limit that stands for none."""
    if max_token_bytes is not None and max_token_bytes < 1:
        raise UsageError(f"a token has at least 1 byte, so it cannot be limited to {max_token_bytes}")
    return min(max_token_bytes or 1 << 32, 1 << 32)

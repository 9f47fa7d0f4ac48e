"""The printable characters that stand for bytes in a byte-level vocabulary: b" ring" is spelled "Ġring"."""

import codecs

# Printable Latin-1 bytes stand for themselves; the other 68 take U+0100 onwards, in byte order.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
ALPHABET = "".join(chr(0x100 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte) for byte in range(256))
_BYTES = codecs.charmap_build(ALPHABET)


def from_bytes(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def to_bytes(token: str) -> bytes:
    """Raises UnicodeEncodeError where the token has a character that stands for no byte."""
    return codecs.charmap_encode(token, "strict", _BYTES)[0]


def decoded(token: str) -> bytes:
    """As the ByteLevel decoder reads a token: one that is not all stand-ins is plain text."""
    try:
        return to_bytes(token)
    except UnicodeEncodeError:
        return token.encode()

"""Measure text in tokens. Cutting chunks encodes all text twice, and looks at few of the IDs, so no list is made."""

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t
from cython.cimports.textembed.kernels.buffers import Buffer, Size
from cython.cimports.textembed.kernels.encoder import STARTS, Encoder
from cython.cimports.textembed.kernels.normalizer import ENDS_SEGMENT

from textembed.kernels.encoder import UnrepresentableError


@cython.final
@cython.cclass
class Ruler:
    """It holds the IDs of the text that it measured last, so it serves one thread."""

    encoder: Encoder
    skip_unknown: cython.bint
    text: Buffer
    ids: Buffer

    def __init__(self, encoder: Encoder, skip_unknown: cython.bint) -> None:
        self.encoder, self.skip_unknown = encoder, skip_unknown
        self.text, self.ids = Buffer(), Buffer()

    def count(self, text: str) -> Size:
        """How many IDs `text` has as a document, without markers."""
        utf8: bytes = text.encode()
        # The encoder reads a little past the end, which a Buffer allows.
        self.text.size = self.ids.size = 0
        self.text.append(cython.cast(cython.p_char, utf8), len(utf8))
        self.encoder.begin(self.ids)
        self.encoder.document(self.text.data, self.text.size, STARTS | ENDS_SEGMENT)
        if self.encoder.model.dropped and not self.skip_unknown:
            raise UnrepresentableError(bytes(self.encoder.model.missing), 0)
        return self.ids.size // self.encoder.id_size

    def last_ids(self, most: Size) -> list[int]:
        count: Size = self.ids.size // self.encoder.id_size
        first: Size = max(count - most, 0)
        if self.encoder.id_size == 2:
            return [cython.cast(cython.pointer[uint16_t], self.ids.data)[at] for at in range(first, count)]
        return [cython.cast(cython.pointer[uint32_t], self.ids.data)[at] for at in range(first, count)]


def matching_start(text: str, spelled: str, more: Size) -> Size:
    """Go back from the end of `text` by the characters of `spelled`, and `more`. Whitespace is not counted."""
    character: cython.Py_UCS4
    for character in spelled:
        more += not character.isspace()
    start: Size = len(text)
    while more > 0 and start:
        start -= 1
        character = text[start]
        more -= not character.isspace()
    return start

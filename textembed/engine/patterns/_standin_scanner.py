"""A scanner that comes after ByteLevel, as Falcon's do, and so sees each byte as its stand-in character.

"é1" -> bytes C3 A9 31 -> "Ã©1" -> the inner scanner -> its matches, as bytes again
"""

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.textembed.engine.normalizers._normalizer import Span
from cython.cimports.textembed.engine.patterns._scanners import Scanner
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size
from cython.cimports.textembed.native._utf8 import count_characters, encode


@cython.final
@cython.cclass
class StandInScanner(Scanner):
    inner: Scanner
    standins: uint32_t[256]
    spelled: Buffer
    # Where the last match ended, in `spelled`.
    reached: Size

    def __init__(self, inner: Scanner, alphabet: str) -> None:
        self.inner, self.spelled = inner, Buffer()
        self.standins = [ord(character) for character in alphabet]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, text: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        index: Size
        if start == 0:
            self.spelled.size = self.reached = 0
            self.spelled.reserve(4 * size)
            for index in range(size):
                self.spelled.size += encode(self.standins[text[index]], self.spelled.data + self.spelled.size)
        count: cython.int = self.inner.scan(self.spelled.data, self.spelled.size, self.reached, place, found)
        for index in range(count):
            match: Span = found[index]
            found[index].start = start + count_characters(self.spelled.data + self.reached, match.start - self.reached)
            start = found[index].start + count_characters(self.spelled.data + match.start, match.end - match.start)
            found[index].end, self.reached = start, match.end
        return count

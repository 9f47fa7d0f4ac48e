"""Scanners for what no hand-written one covers: a literal text, a function in Python, or a pattern after ByteLevel."""

from typing import Any

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libc.string import memchr, memcmp
from cython.cimports.textembed.engine.normalizers._normalizer import Span
from cython.cimports.textembed.engine.patterns._scanners import MOST_MATCHES, Scanner
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._utf8 import count_characters, encode


@cython.final
@cython.cclass
class LiteralScanner(Scanner):
    literal: View

    def __init__(self, literal: str) -> None:
        if not literal:
            raise ValueError("the text to split at is empty")
        self.literal = View(literal.encode())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        width: Size = self.literal.size
        count: cython.int = 0
        while start + width <= size and count < MOST_MATCHES:
            hit: Bytes = cython.cast(Bytes, memchr(data + start, self.literal.data[0], size - width - start + 1))
            if hit == cython.NULL:
                break
            start = hit - data
            if memcmp(hit, self.literal.data, width) == 0:
                found[count] = Span(start, start + width)
                count += 1
                start += width
            else:
                start += 1
        return count


@cython.final
@cython.cclass
class CallbackScanner(Scanner):
    """Any other pattern. `find_spans(text)` yields the byte offsets of each match, in order, and runs with the GIL."""

    find_spans: Any
    spans: Any

    def __init__(self, find_spans: object) -> None:
        self.find_spans = find_spans

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        with cython.gil:
            return self.take(data, size, start, found)

    @cython.cfunc
    def take(self, data: Bytes, size: Size, start: Size, found: cython.pointer[Span]) -> cython.int:
        if start == 0:
            self.spans = iter(self.find_spans(data[:size]))
        count: cython.int = 0
        for span in self.spans:
            found[count] = Span(span[0], span[1])
            if not start <= found[count].start <= found[count].end <= size:
                raise ValueError("a pattern's matches are out of order")
            start = found[count].end
            count += 1
            if count == MOST_MATCHES:
                break
        return count


@cython.final
@cython.cclass
class StandInScanner(Scanner):
    """A scanner that comes after ByteLevel, as Falcon's do, and so sees each byte as its stand-in character.

    "é1" -> bytes C3 A9 31 -> "Ã©1" -> the inner scanner -> its matches, as bytes again
    """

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

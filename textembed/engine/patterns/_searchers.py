"""Scanners that search for their matches: for a literal text, or through a function in Python."""

from typing import Any

import cython
from cython.cimports.libc.string import memchr, memcmp
from cython.cimports.textembed.engine.normalizers._normalizer import Span
from cython.cimports.textembed.engine.patterns._scanners import MOST_MATCHES, Scanner
from cython.cimports.textembed.native._buffers import Bytes, Size, View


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

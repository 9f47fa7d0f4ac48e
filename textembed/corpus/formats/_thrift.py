"""Thrift's compact protocol, in which Parquet writes its footer and the header of each page.

A struct becomes a dict by field number, and a list a list. Data that ends too soon raises EOFError.
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t
from cython.cimports.textembed.native._buffers import Bytes, Size, View

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
# Parquet's own structs are nested less than half as deep.
DEEPEST = 32


@cython.final
@cython.cclass
class Cursor:
    at: Bytes
    end: Bytes

    @cython.cfunc
    def take(self, size: uint64_t) -> Bytes:
        if size > cython.cast(uint64_t, self.end - self.at):
            raise EOFError("its metadata is damaged")
        self.at += size
        return self.at - size

    @cython.cfunc
    def unsigned(self) -> uint64_t:
        number: uint64_t = 0
        shift: cython.int
        for shift in range(0, 64, 7):
            byte: uint64_t = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return number

    @cython.cfunc
    def signed(self) -> int64_t:
        """The lowest bit is the sign."""
        number: uint64_t = self.unsigned()
        return cython.cast(int64_t, (number >> 1) ^ -(number & 1))

    @cython.cfunc
    def value(self, kind: object, depth: cython.int) -> object:
        size: uint64_t
        head: uint8_t
        if kind in (I32, I64, I16):
            return self.signed()
        if kind in (BINARY, DOUBLE):
            size = self.unsigned() if kind == BINARY else 8
            return self.take(size)[:size]
        if kind in (BYTE, TRUE, FALSE):
            return self.take(1)[0]
        if kind in (LIST, SET) and depth < DEEPEST:
            head = self.take(1)[0]
            size = head >> 4 if head >> 4 < 15 else self.unsigned()
            return [self.value(head & 15, depth + 1) for _ in range(size)]
        if kind != STRUCT or depth >= DEEPEST:
            raise ValueError("its metadata is damaged")
        fields, number = {}, 0
        # A field's first byte holds the step from the last field's number, and its kind, which for a bool is its value.
        while head := self.take(1)[0]:
            number = number + (head >> 4) if head >> 4 else self.signed()
            kind = head & 15
            fields[number] = kind == TRUE if kind in (TRUE, FALSE) else self.value(kind, depth + 1)
        return fields


def read_struct(data: object) -> tuple[Any, int]:
    """The struct that `data` starts with, and its size in bytes."""
    view: View = View(data)
    cursor: Cursor = Cursor()
    cursor.at, cursor.end = view.data, view.data + view.size
    fields = cursor.value(STRUCT, 0)
    size: Size = cursor.at - view.data
    return fields, size

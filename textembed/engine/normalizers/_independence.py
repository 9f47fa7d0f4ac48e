"""Which characters a normalizer treats on their own, and what kind of text it makes of them."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.textembed.engine.normalizers._normalizer import Normalizer, Step
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._utf8 import Character, decode, encode, step_back


def shared_classes(normalizer: Normalizer, classes: object, limit: uint32_t, ignore_padding: cython.bint) -> bytes:
    """For each code point below `limit`: if it is independent, the class of all that it normalizes to; else 0."""
    known: View = View(classes)
    shared: bytearray = bytearray(limit)
    encoded = cython.declare(uint8_t[4])
    code: uint32_t
    for code in range(limit):
        if not 0xD800 <= code < 0xE000 and run_alone(normalizer, code, encoded):
            text: Bytes = normalizer.text
            size: Size = normalizer.size
            padding: cython.bint = ignore_padding and size > 2 and text[0] == 0x20 and text[size - 1] == 0x20
            shared[code] = shared_class(text + padding, size - 2 * padding, known)
    return bytes(shared)


def is_independent(normalizer: Normalizer, code: uint32_t) -> bool:
    encoded = cython.declare(uint8_t[4])
    return run_alone(normalizer, code, encoded) != 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def run_alone(normalizer: Normalizer, code: uint32_t, scratch: cython.pointer[uint8_t]) -> cython.int:
    """Normalize a character, and return whether it was independent at every step, and something is left."""
    normalizer.begin(scratch, encode(code, scratch))
    first: uint32_t = code
    last: uint32_t = code
    index: Size
    for index in range(normalizer.step_count):
        if normalizer.text != scratch:
            first = decode(normalizer.text).code
            last = decode(normalizer.text + step_back(normalizer.text, normalizer.size)).code
        if not cython.cast(Step, normalizer.steps[index]).is_independent(first, last):
            return False
        normalizer.run(index, 0)
        if not normalizer.size:
            return False
    return True


@cython.cfunc
@cython.exceptval(check=False)
def shared_class(text: Bytes, size: Size, classes: View) -> uint8_t:
    shared: uint8_t = 0
    position: Size = 0
    while position < size:
        character: Character = decode(text + position)
        if character.code >= classes.size or (position and classes.data[character.code] != shared):
            return 0
        shared = classes.data[character.code]
        position += character.width
    return shared

"""Read ranges of piles. A merge reads hundreds, and in Python would mostly hand over the GIL between system calls."""

import os

import cython
from cython.cimports.libc.errno import EINTR, ENOENT, errno
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.posix.fcntl import O_RDONLY, open as open_file
from cython.cimports.posix.unistd import close, lseek, pread
from cython.cimports.textembed.native._buffers import Buffer, Size, View

# Of an entry in a pile's index.
ENTRY = cython.declare(cython.const[Size], 16)
SEEK_END = cython.declare(cython.const[cython.int], 2)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_at(file: cython.int, room: cython.p_void, size: Size, offset: int64_t) -> cython.int:
    """0, or the number of an error. A file that is too short is as good as missing."""
    done: Size = 0
    while done < size:
        count: Size = pread(file, cython.cast(cython.pointer[uint8_t], room) + done, size - done, offset + done)
        if count == 0 or (count < 0 and errno != EINTR):
            return errno if count else ENOENT
        done += max(count, 0)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def entries_below(file: cython.int, key: int64_t) -> int64_t:
    """-1 if the index cannot be read."""
    low: int64_t = 0
    high: int64_t = lseek(file, 0, SEEK_END) // ENTRY
    tag: int64_t = 0
    while low < high:
        middle: int64_t = (low + high) // 2
        if read_at(file, cython.address(tag), 8, middle * ENTRY):
            return -1
        low, high = (middle + 1, high) if tag >> 1 < key else (low, middle)
    return low


def index_within(path: bytes, low: int64_t, high: int64_t) -> tuple[Buffer, int]:
    """The entries of a pile's index whose keys are in `low:high`, and where the IDs of the first start."""
    name: cython.p_const_char = path
    entries: Buffer = Buffer()
    start: int64_t = 0
    with cython.nogil:
        file: cython.int = open_file(name, O_RDONLY)
        error: cython.int = errno if file < 0 else 0
        if file >= 0:
            first: int64_t = entries_below(file, low)
            stop: int64_t = entries_below(file, high)
            size: Size = max(stop - first, 0) * ENTRY
            error = ENOENT if min(first, stop) < 0 else read_at(file, entries.reserve(size), size, first * ENTRY)
            if first and not error:
                error = read_at(file, cython.address(start), 8, first * ENTRY - 8)
            entries.size = size
            close(file)
    if error:
        raise OSError(error, os.strerror(error), path)
    return entries, start


def read_range(path: bytes, offset: int64_t, room: memoryview) -> None:
    """Fill `room`, which must be writable."""
    name: cython.p_const_char = path
    view: View = View(room)
    with cython.nogil:
        file: cython.int = open_file(name, O_RDONLY)
        error: cython.int = errno
        if file >= 0:
            error = read_at(file, cython.cast(cython.p_void, view.data), view.size, offset)
            close(file)
    if error:
        raise OSError(error, os.strerror(error), path)

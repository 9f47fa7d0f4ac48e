"""Open many small files in one call, without the GIL. In Python, the system calls would cost more than the encoding.

Nothing here reports an error. A file that is not as expected is left to the caller, which tries it again in Python.
"""

import sys

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memchr, strlen
from cython.cimports.posix.fcntl import O_NONBLOCK, O_RDONLY, open as open_file
from cython.cimports.posix.stat import S_ISREG, fstat, struct_stat
from cython.cimports.posix.unistd import close, read
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View

# The start of a larger file is left unread: it may be a dataset's, which nobody will ask about.
LARGEST_SAMPLED = cython.declare(cython.const[Size], 1 << 20)
# JSON, PDF, bzip2 and Zstandard may begin with these, and need no control character after them.
DOUBTFUL_STARTS = cython.declare(cython.p_const_char, b"{[%B(")

Sample = cython.struct(path=cython.p_const_char, status=struct_stat, is_open=cython.bint, is_text=cython.bint)
Request = cython.struct(path=cython.p_const_char, start=Size, size=Size, modified=int64_t)


@cython.final
@cython.cclass
class Status:
    """Part of an `os.stat_result`, and whether the file's start is text beyond doubt."""

    st_mode = cython.declare(cython.uint, visibility="readonly")
    st_dev = cython.declare(cython.ulonglong, visibility="readonly")
    st_ino = cython.declare(cython.ulonglong, visibility="readonly")
    st_size = cython.declare(int64_t, visibility="readonly")
    st_mtime_ns = cython.declare(int64_t, visibility="readonly")
    starts_as_text = cython.declare(cython.bint, visibility="readonly")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def modified_at(status: cython.pointer[struct_stat]) -> int64_t:
    """In nanoseconds, or -1 for a time before 1970 or after 2242, which might not fit."""
    seconds: int64_t = status.st_mtim.tv_sec
    return -1 if seconds >> 33 else seconds * 1_000_000_000 + status.st_mtim.tv_nsec


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def is_plainly_text(head: Bytes, size: Size) -> cython.bint:
    """After any white space comes an ordinary character, and it has no control character but tabs and line ends."""
    index: Size = 0
    while index < size and head[index] <= ord(" "):
        index += 1
    # Outside these ranges lie the byte-order marks and the other magic numbers.
    if index >= size or not (head[index] < 0x7F or 0xC2 <= head[index] < 0xEF):
        return False
    if memchr(DOUBTFUL_STARTS, head[index], strlen(DOUBTFUL_STARTS)):
        return False
    controls: uint8_t = 0
    for index in range(size):
        controls |= (head[index] < ord("\t")) | ((head[index] > ord("\r")) & (head[index] < ord(" ")))
    return not controls


@cython.cfunc
def encoded(path: str) -> bytes:
    return path.encode(sys.getfilesystemencoding(), "surrogateescape")


def examine(paths: list[str], sample_size: Size) -> list[Status | None]:
    """The status of each regular file, after a look at its first `sample_size` bytes. None where it cannot be had."""
    names: list[bytes] = [encoded(path) for path in paths]
    count: Size = len(names)
    head: Buffer = Buffer(max(sample_size, 0))
    table: Buffer = Buffer(count * cython.sizeof(Sample))
    samples: cython.pointer[Sample] = cython.cast(cython.pointer[Sample], table.data)
    index: Size
    for index in range(count):
        name: bytes = names[index]
        samples[index].path = name
    with cython.nogil:
        for index in range(count):
            sample: cython.pointer[Sample] = samples + index
            # A file may have been replaced by a pipe since it was listed.
            file: cython.int = open_file(sample.path, O_RDONLY | O_NONBLOCK)
            sample.is_open = file >= 0 and fstat(file, cython.address(sample.status)) == 0
            sample.is_open = sample.is_open and S_ISREG(sample.status.st_mode)
            sample.is_text = False
            if sample.is_open and 0 < sample.status.st_size <= LARGEST_SAMPLED:
                sample.is_text = is_plainly_text(head.data, read(file, head.data, head.capacity))
            if file >= 0:
                close(file)
    return [status_of(samples + index) for index in range(count)]


@cython.cfunc
def status_of(sample: cython.pointer[Sample]) -> Status | None:
    if not sample.is_open or modified_at(cython.address(sample.status)) < 0:
        return None
    status: Status = Status.__new__(Status)
    status.st_mode, status.st_size = sample.status.st_mode, sample.status.st_size
    status.st_dev, status.st_ino = sample.status.st_dev, sample.status.st_ino
    status.st_mtime_ns = modified_at(cython.address(sample.status))
    status.starts_as_text = sample.is_text
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def read_unchanged(request: cython.pointer[Request], room: cython.p_void) -> cython.bint:
    file: cython.int = open_file(request.path, O_RDONLY | O_NONBLOCK)
    if file < 0:
        return False
    status = cython.declare(struct_stat)
    is_read: cython.bint = read(file, room, request.size) == request.size and fstat(file, cython.address(status)) == 0
    close(file)
    return is_read and status.st_size == request.size and modified_at(cython.address(status)) == request.modified >= 0


def read_files(files: list[tuple[str, tuple[int, int], int]], raw: Buffer) -> list[int]:
    """Read whole files, each given by its path, its `version` and its start in `raw`. Gives the indices that failed."""
    names: list[bytes] = [encoded(file[0]) for file in files]
    count: Size = len(names)
    room: View = View(raw)
    table: Buffer = Buffer(count * cython.sizeof(Request))
    requests: cython.pointer[Request] = cython.cast(cython.pointer[Request], table.data)
    index: Size
    for index in range(count):
        request: cython.pointer[Request] = requests + index
        _, (request.size, modified), request.start = files[index]
        name: bytes = names[index]
        request.path = name
        request.modified = modified if 0 <= modified < 1 << 63 else -1
        if request.size < 0 or not 0 <= request.start <= room.size - request.size:
            raise ValueError("a file is to be read outside its buffer")
    with cython.nogil:
        for index in range(count):
            if read_unchanged(requests + index, raw.data + requests[index].start):
                requests[index].path = cython.NULL
    return [index for index in range(count) if requests[index].path]

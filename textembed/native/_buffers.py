"""Memory that kernels share with Python: a `Buffer` to write into, and a `View` of what someone else owns.

    Buffer:  | size bytes in use | free, up to capacity | SLACK |

SLACK bytes past the capacity may always be read and overwritten, so a kernel can load and store at a fixed
width without a check at the end.
"""

import mmap
from contextlib import suppress

import cython
from cython.cimports.cpython.buffer import PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.libc.stdlib import free, malloc, realloc
from cython.cimports.libc.string import memcpy
from cython.cimports.posix.mman import madvise

HUGE_PAGE = 1 << 21


class Buffer:
    """Growable bytes. `memoryview(buffer)` gives those in use; it cannot grow while such a view lives."""

    def __init__(self, capacity: Size = 0) -> None:
        self.capacity = max(capacity, 0)
        self.data = cython.cast(cython.pointer[uint8_t], malloc(self.capacity + SLACK))
        if self.data == cython.NULL:
            raise MemoryError

    def __dealloc__(self) -> None:
        free(self.data)

    def reserve(self, more: Size) -> cython.pointer[uint8_t]:
        """Make room for `more` bytes, and return where they go. The caller then adds to `size`."""
        if more > self.capacity - self.size:
            if self.exports:
                with cython.gil:
                    raise BufferError("a buffer cannot grow while it is viewed")
            capacity: Size = max(self.size + more, self.capacity + self.capacity // 2, 256)
            grown: cython.p_void = realloc(self.data, capacity + SLACK)
            if grown == cython.NULL:
                with cython.gil:
                    raise MemoryError
            self.data = cython.cast(cython.pointer[uint8_t], grown)
            self.capacity = capacity
        return self.data + self.size

    def append(self, source: cython.p_const_void, count: Size) -> cython.int:
        memcpy(self.reserve(count), source, count)
        self.size += count
        return 0

    def extend(self, source: object) -> None:
        """Append the bytes of any contiguous object."""
        view: View = View(source)
        self.append(view.data, view.size)

    def resize(self, size: Size) -> None:
        """Set how many bytes are in use. New ones are undefined until they are written."""
        if size < 0:
            raise ValueError("a size cannot be negative")
        self.reserve(size - self.size)
        self.size = size

    def prefer_huge_pages(self) -> None:
        """For a large buffer that is about to be filled: a fault for each small page takes longer than the copy."""
        if self.capacity > 2 * HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
            before: Size = cython.cast(cython.size_t, self.data) % cython.cast(cython.size_t, mmap.PAGESIZE)
            madvise(self.data - before, before + self.capacity + SLACK, mmap.MADV_HUGEPAGE)

    def overwrite(self, start: Size, source: object) -> None:
        """Replace bytes in use, without the GIL. The buffer cannot grow meanwhile."""
        own: View = View(self)
        view: View = View(source)
        if not 0 <= start <= own.size - view.size:
            raise ValueError("bytes are to be written outside their buffer")
        with cython.nogil:
            memcpy(self.data + start, view.data, view.size)

    @property
    def room(self) -> Size:
        """How many bytes it can hold without moving."""
        return self.capacity

    def __len__(self) -> Size:
        return self.size

    def __sizeof__(self) -> Size:
        return self.capacity + SLACK

    if not cython.compiled:
        # How type checkers know a buffer.
        def __buffer__(self, flags: int) -> memoryview:
            raise NotImplementedError

    def __getbuffer__(self, view: cython.pointer[Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)
        self.exports += 1

    def __releasebuffer__(self, view: cython.pointer[Py_buffer]) -> None:
        self.exports -= 1


class View:
    """The address and size in bytes of a contiguous object, which stays in place while the view lives."""

    def __init__(self, source: object) -> None:
        PyObject_GetBuffer(source, cython.address(self.held), PyBUF_SIMPLE)
        self.data = cython.cast(Bytes, self.held.buf)
        self.size = self.held.len

    def __dealloc__(self) -> None:
        PyBuffer_Release(cython.address(self.held))


def keep_freed_memory(size: Size) -> None:
    """Have buffers of up to `size` bytes reused, and not returned to the system and faulted in for each block.

    glibc keeps up to twice as much as the largest allocation that it has seen freed, so it is shown one.
    """
    Buffer(size)


def zeroed_pages(size: int, *, touched_in_order: bool = False) -> mmap.mmap:
    """At least `size` bytes of zeros, for a large table. A page takes up memory only once it is touched.

    Huge pages, where the system has them, spare look-ups at random addresses: encoding a corpus gains 10% or more.
    Memory that is `touched_in_order` starts with small pages, so that a little use costs little.
    """
    huge = size > HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE")
    memory = mmap.mmap(-1, (size // HUGE_PAGE + 2) * HUGE_PAGE if huge else size, access=mmap.ACCESS_COPY)
    if huge:
        # Linux can be built without them.
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, HUGE_PAGE * touched_in_order)
    return memory

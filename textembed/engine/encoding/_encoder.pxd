from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint32_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size
from textembed.engine.encoding._gaps cimport MOST_KEYS, WORTH_RECALLING, Gaps
from textembed.engine.encoding._long_stretches cimport LongStretches
from textembed.engine.encoding._memo cimport Key, Memo, Table
from textembed.engine.models._model cimport PieceModel
from textembed.engine.encoding._walker cimport Stretches, Walker

cdef enum:
    KEPT_NUMBERS = 1 << 18
    DOCUMENT_END = -1

# An added token, a marker or DOCUMENT_END, which comes after this many of the waiting keys.
cdef struct Mark:
    int key_count
    int token

cdef extern from "Python.h":
    void set_item "PyList_SET_ITEM" (object items, Py_ssize_t index, PyObject* item)
    void untrack "PyObject_GC_UnTrack" (void* container)

cdef object number(Size value)
cdef list as_list(Bytes data, Size start, Size end, int id_size)

cdef class Encoder(Walker):
    cdef Memo memo
    cdef Table table
    cdef Gaps gaps
    cdef LongStretches long_stretches
    cdef PieceModel model
    cdef int id_size
    cdef bint template
    cdef Buffer before, after
    cdef Buffer text, out, own_out
    cdef Size unknown_as_markup
    # A document's size is what its gaps add to `sizes`, and what `out` gains from `document_start` on.
    cdef int64_t* sizes
    cdef Size document_number, document_start
    cdef Key keys[MOST_KEYS]
    cdef Mark marks[WORTH_RECALLING]
    cdef int key_count, mark_count

    cpdef list encode(self, object text, bint template, bint skip_unknown)
    @cython.final
    cdef Size measure(self, object text, bint template, bint skip_unknown) except -1
    @cython.final
    cdef list ids_from(self, Size first)
    cdef int document(self, Bytes text, Size size, int place) except -1 nogil
    cdef int visit(self, Stretches* stretches) except -1 nogil
    cdef int visit_long(self, Bytes text, Size size, int place) except -1 nogil
    cdef int visit_added(self, uint32_t token) except -1 nogil
    cdef int leave_text(self) except -1 nogil
    cdef int write(self, const uint32_t* ids, Size count) except -1 nogil
    cdef int _begin(self, Buffer out, int64_t* sizes, bint template) except -1
    cdef int _end(self, bint skip_unknown) except -1
    @cython.final
    cdef int _write_markers(self, Buffer markers) except -1 nogil
    @cython.final
    cdef int _mark(self, int token) except -1 nogil
    @cython.final
    cdef int _recall(self) except -1 nogil
    @cython.final
    cdef int _fill_gaps(self) except -1 nogil
    cdef void _sum_sizes(self, Size count) noexcept nogil
    cdef Size _count_unknown(self) noexcept nogil

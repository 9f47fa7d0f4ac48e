from cpython.object cimport PyObject
from libc.stdint cimport uint8_t, uint32_t
cimport cython

from textembed.native._buffers cimport Buffer

# The flags of a `place`: which edges of a text are real ones. A segment is the text between added tokens. An edge
# without its flag is only a cut, so nothing is stripped or prefixed there.
cdef enum:
    STARTS_DOCUMENT = 1
    STARTS_SEGMENT = 2
    ENDS_SEGMENT = 4

# Rules can be chained to double a text again and again. Real ones grow it at most 20 times.
cdef enum:
    MOST_GROWTH = 256
    GROWTH_ALLOWANCE = 1 << 16

cdef struct Span:
    Py_ssize_t start
    Py_ssize_t end

@cython.final
cdef class Normalizer:
    cdef const uint8_t* text
    cdef Py_ssize_t size
    cdef Span* origins
    cdef bint track

    cdef object error
    cdef Py_ssize_t largest_draft
    cdef tuple steps
    cdef Buffer step_addresses
    cdef Py_ssize_t step_count
    cdef Buffer even_text, odd_text, even_origins, odd_origins, input_origins
    cdef Py_ssize_t drafts
    cdef Py_ssize_t consumed
    cdef PyObject* draft
    cdef PyObject* draft_origins

    cdef int apply(self, const uint8_t* text, Py_ssize_t size, int place) except -1 nogil
    cdef int begin(self, const uint8_t* text, Py_ssize_t size) except -1 nogil
    cdef int run(self, Py_ssize_t step, int place) except -1 nogil
    cdef int drop(self, Py_ssize_t start, Py_ssize_t end) except -1 nogil
    cdef int write(self, const uint8_t* content, Py_ssize_t size, Py_ssize_t source) except -1 nogil
    cdef int replace(self, Py_ssize_t start, Py_ssize_t end, const uint8_t* content, Py_ssize_t size) except -1 nogil
    cdef Span* written_origins(self, Py_ssize_t size) noexcept nogil
    cdef void narrow(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil
    cdef int commit(self) except -1 nogil

cdef class Step:
    cdef int apply(self, Normalizer normalizer, int place) except -1 nogil
    cdef bint is_independent(self, uint32_t first, uint32_t last) noexcept nogil

from libc.stdint cimport uint8_t, uint32_t

cdef enum:
    MAX_CHARACTER_BYTES = 4

cdef struct Character:
    uint32_t code
    int width

cdef Character decode(const uint8_t* at) noexcept nogil
cdef int encode(uint32_t code, uint8_t* into) noexcept nogil
cdef Py_ssize_t step_back(const uint8_t* text, Py_ssize_t position) noexcept nogil
cdef Py_ssize_t count_characters(const uint8_t* text, Py_ssize_t size) noexcept nogil
cdef bint is_white_space(uint32_t code) noexcept nogil
cdef Py_ssize_t skip_white_space(const uint8_t* text, Py_ssize_t position, Py_ssize_t end) noexcept nogil
cdef Py_ssize_t skip_white_space_back(const uint8_t* text, Py_ssize_t position, Py_ssize_t start) noexcept nogil
cdef bint is_utf8(const uint8_t* text, Py_ssize_t size) noexcept nogil

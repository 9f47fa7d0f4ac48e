from libc.stdint cimport uint8_t

cdef enum:
    MAX_NESTING = 1024

cdef enum Fault:
    SOUND
    NOT_UTF8
    MALFORMED
    NOT_AN_OBJECT
    TOO_DEEP
    FIELD_MISSING
    FIELD_TWICE
    FIELD_NOT_TEXT
    LONE_SURROGATE
    BLANK

ctypedef const uint8_t* Text

cdef struct Scan:
    Text at
    uint8_t* out
    Text string
    bint in_field

cdef Fault read_record(Scan* scan, Text field, Py_ssize_t field_size) noexcept nogil
cdef Fault read_string(Scan* scan, bint strict) noexcept nogil

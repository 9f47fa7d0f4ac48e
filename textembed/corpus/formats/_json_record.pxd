from libc.stdint cimport uint8_t

from textembed.native._buffers cimport Bytes

cdef enum:
    MAX_NESTING = 1024
    # ASCII's record separator, which valid JSON never holds.
    END_MARK = 0x1E

cdef enum Fault:
    SOUND
    NOT_UTF8
    MALFORMED
    CROWDED
    NOT_AN_OBJECT
    TOO_DEEP
    FIELD_MISSING
    FIELD_TWICE
    FIELD_NOT_TEXT
    LONE_SURROGATE
    WRONG_WIDTH
    STRAY_QUOTE
    JOINED_ROWS
    QUOTED_TEXT
    BLANK

cdef struct Scan:
    Bytes at
    uint8_t* out
    Bytes string
    bint in_field
    uint8_t record_end

cdef Fault read_record(Scan* scan, Bytes field, Py_ssize_t field_size) noexcept nogil
cdef Fault read_string(Scan* scan, bint strict) noexcept nogil

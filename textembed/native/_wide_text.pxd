from cpython.object cimport PyObject

from textembed.native._buffers cimport Bytes, Size

cdef str as_text(Bytes data, Size size, const char* errors)

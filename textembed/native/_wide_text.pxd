from cpython.object cimport PyObject

from textembed.kernels.buffers cimport Bytes, Size

cdef str as_text(Bytes data, Size size, const char* errors)

from cpython.object cimport PyObject

from textembed.native._buffers cimport Buffer

cdef extern from "Python.h" nogil:
    PyObject* item_of "PyList_GET_ITEM" (PyObject* items, Py_ssize_t index)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH" (PyObject* text)
    bint is_ascii "PyUnicode_IS_ASCII" (PyObject* text)
    int width_of "PyUnicode_KIND" (PyObject* text)
    void* units_of "PyUnicode_DATA" (PyObject* text)

cdef int write_utf8(Buffer out, object string) except -1

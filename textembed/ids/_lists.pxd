from cpython.object cimport PyObject

cdef extern from "Python.h":
    ctypedef struct ListObject "PyListObject":
        Py_ssize_t size "ob_base.ob_size"
        PyObject** items "ob_item"
        Py_ssize_t allocated

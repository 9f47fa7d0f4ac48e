cimport cython

cpdef enum:
    # Who wrote a piece of text. DATA is all that came from outside the template and is not known to be one of the
    # next two: the assistant's words, and words that it was given. MIXED is the template's and others', inseparably.
    DATA, GENERATED, GIVEN, MIXED, TEMPLATE
    # Marks, which have no text. A loop has one for each round, by the message that the round is about.
    LOOP_START, LOOP_END, NO_TURN, USER_TURN, OTHER_TURN, ASSISTANT_TURN, CALLING_TURN
    GENERATION_START, GENERATION_END

@cython.final
@cython.no_gc
cdef class Traced(str):
    cdef int source
    cdef list leaves

cpdef Traced traced(object text, int source)
cpdef list leaves_of(object text)
cpdef int source_of(object leaf)
cpdef object joined(list texts)
cdef object part_of(object text, object part, Py_ssize_t start)
cdef Py_ssize_t size_of(object text)

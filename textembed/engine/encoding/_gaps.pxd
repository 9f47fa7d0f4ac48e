from libc.stdint cimport int64_t, uint16_t
cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size
from textembed.engine.encoding._memo cimport Gap, Table
from textembed.engine.models._model cimport PieceModel
from textembed.engine.pretokenizers._pretokenizer cimport Pretokenizer
from textembed.engine.encoding._walker cimport MOST_STRETCHES

cdef enum:
    # Enough for the model to have other work while one piece waits for memory.
    WORTH_FILLING = 256
    # Enough that the first slots have arrived by the time that they are read.
    WORTH_RECALLING = 192
    MOST_KEYS = WORTH_RECALLING + MOST_STRETCHES
    RECENT = 2048

@cython.final
cdef class Gaps:
    cdef Pretokenizer pretokenizer
    cdef PieceModel model
    cdef int id_size
    cdef Buffer text, jobs
    # The document in which the model first dropped text.
    cdef Size first_loss
    cdef Size count
    cdef uint16_t recent[RECENT]
    cdef Gap open[WORTH_FILLING + MOST_KEYS]

    cdef int fill(self, Table table, Buffer out, int64_t* sizes) except -1 nogil
    cdef int _plan(self, Size index) except -1 nogil
    cdef int _add_job(self, Bytes text, Size size) except -1 nogil
    cdef int _work_out(self, Table table) except -1 nogil
    cdef int _splice(self, Buffer out, int64_t* sizes) except -1 nogil

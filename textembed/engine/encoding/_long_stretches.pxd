cimport cython

from textembed.native._buffers cimport Buffer, Bytes, Size
from textembed.engine.models._model cimport PieceModel
from textembed.engine.pretokenizers._pretokenizer cimport Piece, Pretokenizer, Taker

@cython.final
cdef class LongStretches(Taker):
    cdef Pretokenizer pretokenizer
    cdef PieceModel model
    cdef object find_break
    cdef Buffer jobs, held
    # Whether the last piece so far is held back, and whether the next piece is more of it.
    cdef bint holds, continues

    cdef int encode(self, Bytes text, Size size, int place, Buffer out) except -1 nogil
    cdef Size _window_end(self, Bytes text, Size start, Size size) except -1 nogil
    cdef int _encode_held(self) except -1 nogil
    cdef int _encode_pieces(self, Bytes text, Piece* pieces, Size count) except -1 nogil

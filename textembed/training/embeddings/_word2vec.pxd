from libc.stdint cimport uint32_t, uint64_t
cimport cython

from textembed.native._buffers cimport Buffer, View

cdef extern from * nogil:
    # A register of floats, with the arithmetic of one float: a vector type of GCC and Clang. setup.py sets its size.
    ctypedef float Lanes "float __attribute__((vector_size(VECTOR_BYTES)))"
    enum:
        LANES_PER_LINE "(64 / VECTOR_BYTES)"
        WRITING "1"
    void prefetch_for "__builtin_prefetch" (const void* address, int purpose)

ctypedef Lanes* Row

cdef enum:
    LINE = 64            # bytes in a cache line
    TILE = 6             # outputs in a step: they and their changes take 12 of x86's 16 vector registers
    MOST_INPUTS = 10     # inputs in a step: their changes to an output add up, and more would overshoot
    MOST_SCORES = MOST_INPUTS * TILE
    CBOW_CENTRES_PER_DEAL = 4   # fetching fresh negatives for each centre takes a third of the time
    LARGEST_SCORE = 8    # beyond it the logistic function counts as flat
    STEPS_PER_UNIT = 64
    CURVE_SIZE = 2 * LARGEST_SCORE * STEPS_PER_UNIT + 1

cdef struct Penalty:
    float loss
    float slope

cdef struct Worker:
    uint64_t random
    float rate
    double loss
    Py_ssize_t predictions
    const uint32_t* cards
    Row* context
    Row blank
    Row mean
    Row moved

@cython.final
cdef class Word2Vec:
    cdef list views
    cdef Row inputs
    cdef Row outputs
    cdef const uint32_t* keep
    cdef const uint32_t* deck
    cdef Py_ssize_t size, width, deck_size, window, negatives
    cdef bint cbow

    cdef Py_ssize_t subsample(self, Worker* worker, const uint32_t* ids, Py_ssize_t count, uint32_t* kept) noexcept nogil
    cdef void train_run(self, Worker* worker, const uint32_t* ids, Py_ssize_t count) noexcept nogil
    cdef void deal(self, Worker* worker) noexcept nogil
    cdef void skipgram_step(self, Worker* worker, Py_ssize_t count, uint32_t target) noexcept nogil
    cdef void cbow_step(self, Worker* worker, Py_ssize_t count, uint32_t target) noexcept nogil
    cdef void predict(self, Worker* worker, Row* inputs, Py_ssize_t count, uint32_t target) noexcept nogil

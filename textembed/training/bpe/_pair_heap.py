"""The queue of pairs that BPE training may merge next: the highest count first, then the smallest pair.

    items:  | top | its ARITY children | their children ... |

No item precedes its parent.
"""

import cython
from cython.cimports.textembed.native._buffers import Buffer, Size
from cython.cimports.textembed.native._intrinsics import prefetch


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def precedes(first: Candidate, second: Candidate) -> cython.bint:
    return (first.count > second.count) | ((first.count == second.count) & (first.pair < second.pair))


@cython.final
@cython.cclass
class PairHeap:
    def __init__(self) -> None:
        self.memory = Buffer()

    def push(self, candidate: Candidate) -> cython.int:
        self.memory.size = self.size * cython.sizeof(Candidate)
        self.memory.append(cython.address(candidate), cython.sizeof(Candidate))
        self.items = cython.cast(cython.pointer[Candidate], self.memory.data)
        hole: Size = self.size
        self.size += 1
        while hole > 0 and precedes(candidate, self.items[(hole - 1) // ARITY]):
            self.items[hole] = self.items[(hole - 1) // ARITY]
            hole = (hole - 1) // ARITY
        self.items[hole] = candidate
        return 0

    def pop(self) -> cython.void:
        """Remove the top of a heap that is not empty."""
        self.size -= 1
        self.replace_top(self.items[self.size])

    def replace_top(self, candidate: Candidate) -> cython.void:
        hole: Size = 0
        child: Size
        while hole * ARITY + 1 < self.size:
            best: Size = hole * ARITY + 1
            for child in range(best, best + ARITY):
                prefetch(self.items + child * ARITY + 2)
            for child in range(best + 1, min(best + ARITY, self.size)):
                best = child if precedes(self.items[child], self.items[best]) else best
            if not precedes(self.items[best], candidate):
                break
            self.items[hole] = self.items[best]
            hole = best
        self.items[hole] = candidate

"""Unigram's side of pruning: the split whose tokens cost least, and the cheapest detour round each of them."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.textembed.native._buffers import Buffer, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation
from cython.cimports.textembed.training.bpe._counted_pieces import CountedPieces
from cython.cimports.textembed.training.pruning._lattice import MAX_PIECE_BYTES, Lattice, Piece, Place

# More than any piece costs, while a token costs less than 2^16.
UNREACHED = cython.declare(cython.const[int32_t], 1 << 29)


def divide_pieces(pieces: CountedPieces) -> CountedPieces:
    """The same text, with each piece that is too long for a lattice in several parts."""
    ends: Buffer = Buffer()
    counts: Buffer = Buffer()
    end: int64_t = 0
    piece: Size
    for piece in range(pieces.count):
        while end < pieces.ends[piece]:
            end = min(end + MAX_PIECE_BYTES, pieces.ends[piece])
            while end < pieces.ends[piece] and is_continuation(pieces.text.data[end]):
                end -= 1
            ends.append(cython.address(end), 8)
            counts.append(pieces.counts + piece, 8)
    return CountedPieces(cython.cast(object, pieces.text.held.obj), ends, counts)


class Cheapest(Lattice):
    def set_costs(self, costs: object, most_loss: int32_t) -> None:
        """An int32 for each token, and the loss where there is no better detour. With 0, none is looked for."""
        self.held_costs, self.most_loss = View(costs), most_loss
        self.costs = cython.cast(cython.pointer[int32_t], self.held_costs.data)

    def split(self, piece: Piece, edges: cython.pointer[cython.const[uint32_t]]) -> cython.void:
        self.places[piece.length].rest = 0
        place: cython.pointer[Place] = self.places + piece.length - 1
        # The cost, and below it the edge, so that one comparison chooses both.
        best: int64_t = cython.cast(int64_t, UNREACHED) << 32
        index: Size
        for index in range(piece.edge_count - 1, -1, -1):
            edge: uint32_t = edges[index]
            best = min(best, cython.cast(int64_t, self.costs[edge >> 8] + place[edge & 0xFF].rest) << 32 | edge)
            place[0] = Place(cython.cast(uint32_t, best), self.most_loss, best >> 32)
            is_last_here: int64_t = edge & 0xFF == 1
            best |= is_last_here << 62
            place -= is_last_here
        if self.most_loss:
            self._find_losses(piece, edges)

    def _find_losses(self, piece: Piece, edges: cython.pointer[cython.const[uint32_t]]) -> cython.void:
        """A split that avoids a token covers that token's first character with another edge."""
        places: cython.pointer[Place] = self.places
        start: int32_t = 0
        at: int32_t
        for at in range(piece.length + 1):
            self.next_start[at], self.before[at] = start, UNREACHED
            start += places[at].edge & 0xFF if at == start else 0
        self.before[0] = 0
        least: int32_t = places[0].rest
        at = -1
        edge: uint32_t
        for edge in edges[: piece.edge_count]:
            at += edge & 0xFF == 1
            end: int32_t = at + (edge & 0xFF)
            cost: int32_t = self.before[at] + self.costs[edge >> 8]
            self.before[end] = min(self.before[end], cost)
            start = self.next_start[at]
            is_in_split: cython.bint = (start == at) & (edge == places[at].edge)
            loss: int32_t = UNREACHED if is_in_split else cost + places[end].rest - least
            while start < end:
                places[start].loss = min(places[start].loss, loss)
                start = self.next_start[start + 1]

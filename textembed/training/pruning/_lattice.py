"""All the ways to split some counted pieces, and what each token is worth to them. A subclass chooses the split.

A piece is a list of edges: one for each token that fits at each character, by place and then by length.

    "then":  | t | th | the | h | he | hen | e | en | n |        an edge: token << 8 | its length in characters

Each character is a token, so a length of 1 opens the next place. Text is looked at once; after that a pass only reads
edges. All sums are integers, so they depend neither on the order of the pieces nor on how they are shared out.

New text has new words, which need the short tokens that the corpus's own words can do without. So a piece with tokens
that no other piece has is listed twice: most of one occurrence goes to a copy without them, a stand-in for unseen text.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.models._trie import WHOLE, Trie
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.training.bpe._counted_pieces import CountedPieces

if not cython.compiled:
    # How type checkers know the constants, whose values are in the .pxd.
    OCCURRENCE: int
    MAX_PIECE_BYTES: int
    MAX_TOKEN_BYTES: int


class Lattice:
    """One thread's share of the pieces."""

    def __init__(self, pieces: CountedPieces, share: range, trie: Trie, lengths: bytes, counts: object) -> None:
        """`lengths` and the int64 `counts` are the tokens'. The trie has each character of the pieces."""
        self.pieces, self.edges = Buffer(), Buffer()
        self.token_count = len(lengths)
        held: View = View(counts)
        count_of = cython.cast(cython.pointer[int64_t], held.data)
        length_of: Bytes = lengths
        first: Size = share.start
        stop: Size = share.stop
        index: Size
        with cython.nogil:
            for index in range(first, stop):
                start: Size = pieces.ends[index - 1] if index else 0
                size: Size = pieces.ends[index] - start
                if size > MAX_PIECE_BYTES:
                    raise ValueError("a piece is too long")
                self._add(pieces.text.data + start, size, pieces.counts[index], trie, length_of, count_of)

    def _add(
        self,
        text: Bytes,
        size: Size,
        count: int64_t,
        trie: Trie,
        lengths: Bytes,
        counts: cython.pointer[cython.const[int64_t]],
    ) -> cython.int:
        piece: Piece = Piece(count * OCCURRENCE, 0, 0)
        has_own_token: cython.bint = False
        at: Size = 0
        index: Size
        while at < size:
            found: Size = trie.prefixes(WHOLE, text + at, size - at)
            edges = cython.cast(cython.pointer[uint32_t], self.edges.reserve(4 * found))
            for index in range(found):
                token: uint32_t = trie.found[index].token
                edges[index] = token << 8 | lengths[token]
                has_own_token |= (index > 0) & (counts[token] <= count)
            self.edges.size += 4 * found
            piece.edge_count += found
            piece.length += 1
            at += trie.found[0].size
        if not has_own_token:
            return self._add_piece(piece)
        self._add_piece(Piece(piece.weight - UNSEEN, piece.edge_count, piece.length))
        edges = cython.cast(cython.pointer[uint32_t], self.edges.reserve(4 * piece.edge_count))
        found = 0
        for index in range(-piece.edge_count, 0):
            edges[found] = edges[index]
            found += (edges[index] & 0xFF == 1) | (counts[edges[index] >> 8] > count)
        self.edges.size += 4 * found
        return self._add_piece(Piece(UNSEEN, found, piece.length))

    def _add_piece(self, piece: Piece) -> cython.int:
        self.piece_count += 1
        return self.pieces.append(cython.address(piece), cython.sizeof(Piece))

    def split(self, piece: Piece, edges: cython.pointer[cython.const[uint32_t]]) -> cython.void:
        """Fill in `places`."""

    def weigh(self, kept: object, totals: Buffer) -> None:
        """Split each piece into the tokens whose byte in `kept` is 1, and characters. Other tokens are gone for good.

        Adds to two int64 for each token in `totals`: the weight of its uses, and the loss if it were gone too.
        """
        held: View = View(kept)
        sums: Buffer = Buffer(16 * self.token_count)
        memset(sums.data, 0, 16 * self.token_count)
        worths = cython.cast(cython.pointer[int64_t], sums.data)
        pieces = cython.cast(cython.pointer[Piece], self.pieces.data)
        old = cython.cast(cython.pointer[uint32_t], self.edges.data)
        edges: cython.pointer[uint32_t] = old
        edge: uint32_t
        index: Size
        with cython.nogil:
            for index in range(self.piece_count):
                piece: cython.pointer[Piece] = pieces + index
                edge_count: Size = 0
                for edge in old[: piece.edge_count]:
                    edges[edge_count] = edge
                    edge_count += held.data[edge >> 8] | (edge & 0xFF == 1)
                old += piece.edge_count
                piece.edge_count = edge_count
                self.split(piece[0], edges)
                edges += edge_count
                at: Size = 0
                while at < piece.length:
                    edge = self.places[at].edge
                    worths[2 * (edge >> 8)] += piece.weight
                    worths[2 * (edge >> 8) + 1] += piece.weight * self.places[at].loss
                    at += edge & 0xFF
        # The GIL keeps other threads out of the totals.
        for index in range(2 * self.token_count):
            cython.cast(cython.pointer[int64_t], totals.data)[index] += worths[index]

"""E, P and X of some documents. They are worked out on demand, a tile at a time, so X need not fit in memory."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from textembed.embedding._gather import Gather
from textembed.embedding.inputs import Ids
from textembed.embedding.model import Model
from textembed.embedding.positions import Learned, Rotary, Sinusoidal, sinusoidal
from textembed.embedding.recycling import Recycler
from textembed.embedding.tables import Floats, Ints, Stored, kernel_rows
from textembed.errors import InputError, UsageError, option
from textembed.ids.stream import IdCounts
from textembed.support.workers import ordered_map, start, thread_count

PartName = Literal["E", "P", "X"]
PARTS: tuple[PartName, ...] = ("E", "P", "X")
# Which documents, and which of their positions.
Tile = tuple[range, range]

PADDING = -1
# A tile of this many numbers is still in the cache when it is written to a file.
TILE_NUMBERS = 1 << 18
# Waking a thread takes about as long as filling this many numbers.
_NUMBERS_PER_THREAD = 1 << 18
# Sines and cosines of up to this many numbers are kept from one call to the next.
_KEPT_NUMBERS = 1 << 22


def check_parts(parts: Iterable[str]) -> None:
    for part in parts:
        if part not in PARTS:
            raise UsageError(f"there is no {part!r} to show; choose from E, P and X")


class Embedded:
    """`B` documents, padded to the longest: `E`, `P` and `X` are float32 `(B, T, C)`, and zero at padded positions.

    Each of the three is computed whenever it is read. `counts` tells of unknown tokens and truncated documents.
    Unless it `has_tokens`, there is only P.
    """

    def __init__(
        self,
        model: Model,
        ids: Ids,
        offsets: NDArray[np.int64],
        counts: IdCounts,
        threads: int | None,
        memory: Recycler,
        *,
        has_tokens: bool = True,
    ) -> None:
        self.model = model
        self.has_tokens = has_tokens
        self.counts = counts
        self.threads = threads
        self.lengths = offsets[1:] - offsets[:-1]
        self.shape = len(self.lengths), int(self.lengths.max(initial=0)), model.dim
        self._ids, self._offsets, self._memory = ids, offsets, memory
        model.check_rows(ids)
        if isinstance(model.positions, Learned) and self.shape[1] > (limit := model.positions.limit):
            first = int(np.argmax(self.lengths > limit))
            raise InputError(
                f"document {first + 1} has {self.lengths[first]:,} tokens, and the position table has room for "
                f"{limit:,}; pass {option('truncate', True)} to cut it"
                + ("" if model.trained else f", or raise {option('max_positions')}")
            )

    def __repr__(self) -> str:
        return f"<Embedded {self.shape}: {self.formula('X' if self.has_tokens else 'P')}, from {self.model.name}>"

    @property
    def E(self) -> Floats:
        """Each token's row of the table."""
        return self.compute("E")

    @property
    def P(self) -> Floats:
        """What each position adds: zeros for RoPE, and for a model that adds none."""
        return self.compute("P")

    @property
    def X(self) -> Floats:
        """What the first block is fed."""
        return self.compute("X")

    @property
    def mask(self) -> NDArray[np.bool_]:
        """`(B, T)`: true for a token, false for padding."""
        return np.arange(self.shape[1]) < self.lengths[:, None]

    def formula(self, part: PartName) -> str:
        """What this part is, in a few words."""
        kind = self.model.position_kind
        adds = kind in ("learned", "sinusoidal")
        if part == "E":
            return "E: the tokens' rows"
        if part == "P":
            return f"P: {kind} positions" if adds else "P: nothing is added"
        scale, norm = self.model.scale, self.model.norm
        total = ("E" if scale == 1 else f"{scale:.4g} E") + " + P" * adds
        if norm:
            total = f"LayerNorm({total} + type)" if norm.rows[0].any() else f"LayerNorm({total})"
        return f"X = RoPE({total})" if kind == "rope" else f"X = {total}"

    def document(self, number: int) -> Ids:
        """One document's IDs."""
        return self._ids[self._offsets[number] : self._offsets[number + 1]]

    def ids(self, tile: Tile) -> Ints:
        """The tile's IDs, with PADDING after each document's end."""
        documents, positions = tile
        bounds = self._offsets[documents.start : documents.stop + 1]
        shape = len(documents), len(positions)
        if len(positions) == self.shape[1] and bounds[-1] - bounds[0] == shape[0] * shape[1]:
            return self._ids[bounds[0] : bounds[-1]].astype(np.int32).reshape(shape)
        places = bounds[:-1, None] + np.arange(positions.start, positions.stop)
        grid = self._ids.take(places, mode="clip").astype(np.int32)
        grid[places >= bounds[1:, None]] = PADDING
        return grid

    def tiles(self, documents: range | None = None, length: int | None = None) -> Iterator[Tile]:
        """Small tiles that cover the first `length` positions of these documents, in the order of a C array."""
        documents = range(self.shape[0]) if documents is None else documents
        positions = range(self.shape[1] if length is None else length)
        rows = max(TILE_NUMBERS // self.shape[2], 1)
        step = max(rows // max(len(positions), 1), 1)
        for first in range(0, len(documents), step):
            for left in range(0, len(positions), rows):
                yield documents[first : first + step], positions[left : left + rows]

    def compute(self, part: PartName, tile: Tile | None = None) -> Floats:
        """All of E, P or X, on several threads; or one tile of it, on this one."""
        check_parts([part])
        if part != "P" and not self.has_tokens:
            raise UsageError(f"{part} needs a text; positions alone give only P")
        documents, positions = tile or (range(self.shape[0]), range(self.shape[1]))
        out = self._memory.empty((len(documents), len(positions), self.shape[2]))
        if not out.size:
            return out
        threads = 1 if tile else min(thread_count(self.threads), out.size // _NUMBERS_PER_THREAD)
        rotary = self.model.positions if part == "X" and isinstance(self.model.positions, Rotary) else None
        if tile or not (rotary or self.shape[1] * self.shape[2] > _KEPT_NUMBERS):
            self._fill(part, (documents, positions), out, threads, rotary)
            return out
        # Sines and rotations need room of their own, which small tiles keep small.

        def fill(tile: Tile) -> None:
            down, across = tile
            self._fill(part, tile, out[down.start : down.stop, across.start : across.stop], 1, rotary)

        list(ordered_map(fill, self.tiles(), max(threads, 1)))
        return out

    def _fill(self, part: PartName, tile: Tile, out: Floats, threads: int, rotary: Rotary | None) -> None:
        model, ids, length = self.model, self.ids(tile), len(tile[1])
        table, places = (None, None) if part == "E" else self._positions(tile)
        if part != "P":
            norm = (model.norm.rows, model.norm.epsilon) if model.norm and part == "X" else ()
            scale = model.scale if part == "X" else 1
            added = None if table is None else kernel_rows(table)
            _run(Gather(kernel_rows(model.stored), ids, length, out, added, places, scale, *norm), threads)
        elif table is not None:
            rows = np.where(ids == PADDING, ids, np.arange(length, dtype=np.int32) if places is None else places)
            _run(Gather(kernel_rows(table), rows, length, out), threads)
        else:
            out.fill(0)
        if rotary:
            rotary.rotate(out, out, tile[1].start)
            out[ids == PADDING] = 0  # a rotated zero may be -0

    def _positions(self, tile: Tile) -> tuple[Stored | None, Ints | None]:
        """The rows to add and, unless they are simply one for each of the tile's columns, which goes where."""
        kind, (documents, positions) = self.model.positions, tile
        if isinstance(kind, Sinusoidal):
            if self.shape[1] * self.shape[2] > _KEPT_NUMBERS:
                return sinusoidal(len(positions), self.shape[2], start=positions.start), None
            return _kept_sinusoidal(1 << (self.shape[1] - 1).bit_length(), self.shape[2])[positions.start :], None
        if not isinstance(kind, Learned):
            return None, None
        if kind.padding_id is None:
            return kind.table[positions.start :], None
        places = kind.places(self.ids((documents, range(positions.stop))))
        return kind.table, np.ascontiguousarray(places[:, positions.start :], np.int32)


def _run(gather: Gather, threads: int) -> None:
    """Helpers may come late or not at all: `run` returns once all the work is done, by whomever."""
    start(gather.run, threads - 1)
    gather.run()


_kept_sinusoidal = lru_cache(maxsize=4)(sinusoidal)

"""Put a vocabulary's kernels together, and lend each thread its own."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textembed.engine.cuts._cutter import Cutter
from textembed.engine.encoding._encoder import Encoder, Pool
from textembed.engine.encoding._memo import Memo
from textembed.engine.models.loading import make_model
from textembed.engine.pretokenizers._added_tokens import AddedTokens
from textembed.engine.pretokenizers._pretokenizer import Pretokenizer
from textembed.engine.pretokenizers.loading import (
    make_added_tokens,
    make_halves,
    make_pretokenizer,
    make_spelling_finder,
)
from textembed.engine.tables import Tables
from textembed.support.lazy import cached_property
from textembed.support.scalars import plain

if TYPE_CHECKING:
    from textembed.engine.encoding._offsets import OffsetEncoder


class Walkers(Pool):
    """A pool of kernels that walk text. What they share is made when the first of them is."""

    def __init__(self, tables: Tables, *, allow_special: bool) -> None:
        super().__init__()
        self.tables = tables
        self.allow_special = allow_special
        self._cuts = tables.settings["cuts"][allow_special]

    def stages(self) -> tuple[AddedTokens | None, Cutter | None, Pretokenizer | None, Pretokenizer]:
        """What a new Walker is made of."""
        if self._cutter and self._cuts["normalizes_first"]:
            return self._added, self._cutter, *make_halves(self.tables, allow_special=self.allow_special)
        return self._added, self._cutter, None, make_pretokenizer(self.tables, allow_special=self.allow_special)

    @cached_property
    def cut(self) -> Callable[[memoryview], int]:
        """Finds where a long document may be divided without changing its IDs."""
        from textembed.engine.cuts._block_cutter import BlockCutter

        cutter = self._make_cutter("blocks")
        if cutter is None:
            return lambda window: 0
        # Also those that would not match: they hide tokens inside them, and beside a cut they might match.
        added = self._added and make_spelling_finder(self.tables)
        return BlockCutter(cutter, added, self.tables.settings["longest_added"])

    @cached_property
    def _added(self) -> AddedTokens | None:
        return make_added_tokens(self.tables, allow_special=self.allow_special)

    @cached_property
    def _cutter(self) -> Cutter | None:
        return self._make_cutter("stretches")

    def _make_cutter(self, use: str) -> Cutter | None:
        if not self._cuts:
            return None
        classes, masks = self._cuts[use]
        return Cutter(self.tables.arrays[classes], masks, **self.tables.settings["edges"])


class Encoders(Walkers):
    """Encoders that share one memo."""

    @cached_property
    def memo(self) -> Memo:
        return Memo()

    def make(self) -> Encoder:
        tables = self.tables
        return Encoder(
            self.stages(),
            make_model(tables, allow_special=self.allow_special),
            self.memo,
            id_size=id_size(tables.settings["size"]),
            markers=tuple(tables.settings["markers"]),
            find_break=partial(_find_break, tables) if tables.settings["divides_words"] else None,
        )


class OffsetEncoders(Walkers):
    """Encoders that also tell which characters each token came from."""

    def make(self) -> "OffsetEncoder":
        from textembed.engine.encoding._offsets import OffsetEncoder

        tables, settings = self.tables, self.tables.settings
        return OffsetEncoder(
            (self._added, None, None, make_pretokenizer(tables, allow_special=self.allow_special, track=True)),
            make_model(tables, allow_special=self.allow_special),
            Memo(),
            id_size=id_size(settings["size"]),
            markers=tuple(settings["markers"]),
            **settings["offsets"],
        )

    def encode(self, text: str, template: bool, skip_unknown: bool) -> tuple[list[int], list[tuple[int, int]]]:
        encoder: OffsetEncoder = self.take()
        encoded = encoder.encode_with_offsets(plain(text), template, skip_unknown)
        # Tracking each byte's origin takes about eight times the scratch that encoding does.
        self.give_back(encoder, 8 * len(text))
        return encoded


def _find_break(tables: Tables, sample: bytes) -> int:
    from textembed.engine.cuts.word_breaks import find_break

    return find_break(tables, sample)


def id_size(vocabulary_size: int) -> int:
    return 2 if vocabulary_size <= 1 << 16 else 4

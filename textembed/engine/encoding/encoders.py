"""Put a vocabulary's kernels together, and lend each thread its own."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from textembed.engine.cuts._cutter import Cutter
from textembed.engine.encoding._encoder import Encoder, Pool
from textembed.engine.encoding._memo import Memo
from textembed.engine.normalizers.loading import find_break
from textembed.engine.pretokenizers._added_tokens import AddedTokens
from textembed.engine.pretokenizers._pretokenizer import Pretokenizer
from textembed.engine.tables import Cuts, Tables, TextTables
from textembed.support.scalars import plain

if TYPE_CHECKING:
    from textembed.engine.encoding._offsets import OffsetEncoder


class Walkers(Pool):
    """A pool of kernels that walk text. What they share is made when the first of them is."""

    def __init__(self, tables: TextTables, *, allow_special: bool) -> None:
        super().__init__()
        self.tables = tables
        self.allow_special = allow_special
        self._cuts = tables.cuts[allow_special]

    def stages(self) -> tuple[AddedTokens | None, Cutter | None, Pretokenizer | None, Pretokenizer]:
        """What a new Walker is made of."""
        pretokenizer = self.tables.pretokenizer
        if self._cuts and self._cuts.normalizes_first:
            return self._added, self._cutter, *pretokenizer.make_halves(allow_special=self.allow_special)
        return self._added, self._cutter, None, pretokenizer.make(allow_special=self.allow_special)

    @cached_property
    def cut(self) -> Callable[[memoryview], int]:
        """Finds where a long document may be divided without changing its IDs."""
        return self._last_of(self._cuts)

    def _last_of(self, cuts: Cuts | None) -> Callable[[memoryview], int]:
        from textembed.engine.cuts._cutter import BlockCutter

        if not cuts:
            return lambda window: 0
        # Also those that would not match: they hide tokens inside them, and beside a cut they might match.
        added = self._added and self.tables.pretokenizer.raw_tokens.make_for_spellings()
        return BlockCutter(cuts.make(cuts.blocks), added, self.tables.pretokenizer.longest_added)

    @cached_property
    def memo(self) -> Memo:
        return Memo()

    @cached_property
    def _added(self) -> AddedTokens | None:
        return self.tables.pretokenizer.raw_tokens.make(allow_special=self.allow_special)

    @cached_property
    def _cutter(self) -> Cutter | None:
        return self._cuts.make(self._cuts.stretches) if self._cuts and self._cuts.stretches else None


class Encoders(Walkers):
    """Encoders that share one memo."""

    tables: Tables

    @cached_property
    def cut(self) -> Callable[[memoryview], int]:
        tables, safe = self.tables, self._last_of(self._cuts)
        if not (quiet := tables.quiet_places[self.allow_special]):
            return safe
        from textembed.engine.cuts.phrases import PhraseCutter

        return PhraseCutter(safe, self._last_of(quiet), tables.tokens, normalizes=bool(tables.pretokenizer.normalizers))

    def make(self) -> Encoder:
        tables, pretokenizer = self.tables, self.tables.pretokenizer
        return Encoder(
            self.stages(),
            tables.model.make(tables.tokens, allow_special=self.allow_special),
            self.memo,
            id_size=id_size(tables.size),
            markers=(*tables.markers,),
            find_break=partial(find_break, pretokenizer.normalizers) if pretokenizer.divides_words else None,
        )


class OffsetEncoders(Walkers):
    """Encoders that also tell which characters each token came from."""

    tables: Tables

    def make(self) -> "OffsetEncoder":
        from textembed.engine.encoding._offsets import OffsetEncoder

        tables = self.tables
        # Cuts in normalized text are no places in the document.
        cutter = self._cutter if self._cuts and not self._cuts.normalizes_first else None
        return OffsetEncoder(
            (self._added, cutter, None, tables.pretokenizer.make(allow_special=self.allow_special, track=True)),
            tables.model.make(tables.tokens, allow_special=self.allow_special),
            self.memo,
            id_size=id_size(tables.size),
            markers=(*tables.markers,),
            trims=tables.trims_offsets,
            keeps_prefix=tables.offsets_keep_prefix,
        )

    def encode(self, text: str, template: bool, skip_unknown: bool) -> tuple[list[int], list[tuple[int, int]]]:
        encoder: OffsetEncoder = self.take()
        encoded = encoder.encode_with_offsets(plain(text), template, skip_unknown)
        # Tracking each byte's origin takes about eight times the scratch that encoding does.
        self.give_back(encoder, 8 * len(text))
        return encoded


def id_size(vocabulary_size: int) -> int:
    return 2 if vocabulary_size <= 1 << 16 else 4

"""Lend each thread a kernel that walks text, and find where a long document may be divided."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from textembed.engine.cuts._cutter import Cutter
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

Kernel = TypeVar("Kernel")
Stages = tuple[AddedTokens | None, Cutter | None, Pretokenizer | None, Pretokenizer]


class Walkers(ABC, Generic[Kernel]):
    """A thread pops a kernel from `idle`, or makes one, and puts it back when it is done.

    That needs no lock, so a fork cannot leave one held.
    """

    def __init__(self, tables: Tables, *, allow_special: bool) -> None:
        self.tables = tables
        self.allow_special = allow_special
        self.idle: list[Kernel] = []
        self.added = make_added_tokens(tables, allow_special=allow_special)
        self._cuts = tables.settings["cuts"][allow_special]
        self.cutter = self._make_cutter("stretches")

    @abstractmethod
    def make(self) -> Kernel: ...

    def stages(self) -> Stages:
        """What a new Walker is made of."""
        if self.cutter and self._cuts["normalizes_first"]:
            return self.added, self.cutter, *make_halves(self.tables, allow_special=self.allow_special)
        return self.added, self.cutter, None, make_pretokenizer(self.tables, allow_special=self.allow_special)

    def take(self) -> Kernel:
        try:
            return self.idle.pop()
        except IndexError:
            return self.make()

    @cached_property
    def cut(self) -> Callable[[memoryview], int]:
        from textembed.engine.cuts._block_cutter import BlockCutter

        cutter = self._make_cutter("blocks")
        if cutter is None:
            return lambda window: 0
        # Also those that would not match: they hide tokens inside them, and beside a cut they might match.
        added = self.added and make_spelling_finder(self.tables)
        return BlockCutter(cutter, added, self.tables.settings["longest_added"])

    def _make_cutter(self, use: str) -> Cutter | None:
        if not self._cuts:
            return None
        classes, masks = self._cuts[use]
        return Cutter(self.tables.arrays[classes], masks, **self.tables.settings["edges"])

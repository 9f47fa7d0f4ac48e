"""Lend each thread a kernel that walks text, and find where a long document may be divided."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from textembed.engine.pretokenizing import make_added_tokens, make_spelling_finder
from textembed.engine.tables import Tables
from textembed.kernels.cutter import Cutter
from textembed.lazy import cached_property

Kernel = TypeVar("Kernel")


class Walkers(ABC, Generic[Kernel]):
    """A thread pops a kernel from `idle`, or makes one, and puts it back when it is done.

    That needs no lock, so a fork cannot leave one held.
    """

    def __init__(self, tables: Tables, *, allow_special: bool) -> None:
        self.tables = tables
        self.allow_special = allow_special
        self.idle: list[Kernel] = []
        self.added = make_added_tokens(tables, allow_special=allow_special)
        self.cutter = self._make_cutter("stretches")

    @abstractmethod
    def make(self) -> Kernel: ...

    def take(self) -> Kernel:
        try:
            return self.idle.pop()
        except IndexError:
            return self.make()

    @cached_property
    def cut(self) -> Callable[[memoryview], int]:
        from textembed.kernels.block_cutter import BlockCutter

        cutter = self._make_cutter("blocks")
        if cutter is None:
            return lambda window: 0
        # Also those that would not match: they hide tokens inside them, and beside a cut they might match.
        added = self.added and make_spelling_finder(self.tables)
        return BlockCutter(cutter, added, self.tables.settings["longest_added"])

    def _make_cutter(self, use: str) -> Cutter | None:
        cuts = self.tables.settings["cuts"][self.allow_special]
        if not cuts or not cuts[use]:
            return None
        return Cutter(self.tables.arrays[cuts["classes"]], cuts[use], **self.tables.settings["edges"])

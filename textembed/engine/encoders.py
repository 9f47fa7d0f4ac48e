"""Put a vocabulary's kernels together, and lend them to threads."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from textembed.engine.models import make_model
from textembed.engine.pretokenizing import make_added_tokens, make_pretokenizer, make_spelling_finder
from textembed.engine.tables import Tables
from textembed.errors import InputError
from textembed.kernels.cutter import Cutter
from textembed.kernels.encoder import Encoder, UnrepresentableError
from textembed.kernels.memo import Memo

if TYPE_CHECKING:
    from textembed.corpus.block import Block
    from textembed.kernels.buffers import Buffer


class Encoders:
    """Encoders that share one memo. A thread pops one from `idle`, or makes one, and puts it back when it is done.

    That needs no lock, so a fork cannot leave one held.
    """

    def __init__(self, tables: Tables, *, allow_special: bool) -> None:
        self.tables = tables
        self.allow_special = allow_special
        self.memo = Memo()
        self.idle: list[Encoder] = []
        self.added = make_added_tokens(tables, allow_special=allow_special)
        self.cutter = self._make_cutter("stretches")

    def _make_cutter(self, use: str) -> Cutter | None:
        cuts = self.tables.settings["cuts"][self.allow_special]
        return Cutter(self.tables.arrays[cuts["classes"]], cuts[use]) if cuts and cuts[use] else None

    def make(self) -> Encoder:
        settings = self.tables.settings
        model = make_model(self.tables, allow_special=self.allow_special)
        return self.assemble(model, id_size=id_size(settings["size"]), markers=tuple(settings["markers"]))

    def assemble(self, model: Any, **options: Any) -> Encoder:
        pretokenizer = make_pretokenizer(self.tables, allow_special=self.allow_special)
        return Encoder(self.added, self.cutter, self.memo, pretokenizer, model, **options)

    def take(self) -> Encoder:
        try:
            return self.idle.pop()
        except IndexError:
            return self.make()

    def encode_block(self, block: "Block", template: bool, skip_unknown: bool) -> "tuple[Buffer, Buffer, int]":
        encoder = self.take()
        try:
            encoded = encoder.encode_block(block.text, block.ends, block.continued, template, skip_unknown)
        except UnrepresentableError as error:
            raise unrepresentable(error, f"{block.locate(error.args[1])}: ") from None
        self.idle.append(encoder)
        return encoded

    def cut(self) -> Callable[[memoryview], int]:
        from textembed.kernels.block_cutter import BlockCutter

        cutter = self._make_cutter("blocks")
        if cutter is None:
            return lambda window: 0
        # Also those that would not match: they hide tokens inside them, and beside a cut they might match.
        added = self.added and make_spelling_finder(self.tables)
        return BlockCutter(cutter, added, self.tables.settings["longest_added"])


def id_size(vocabulary_size: int) -> int:
    return 2 if vocabulary_size <= 1 << 16 else 4


def unrepresentable(error: UnrepresentableError, place: str = "") -> InputError:
    missing: bytes = error.args[0]
    try:
        text = missing.decode()
        shown = repr(text) if len(text) <= 60 else f"{text[:60]!r}..."
    except UnicodeDecodeError:
        shown = f"the byte 0x{missing[0]:02X}"
    return InputError(
        f"{place}the vocabulary has no token for {shown}, and no unknown token; pass --unknown skip to drop such text"
    )

"""Put a vocabulary's kernels together as encoders."""

from typing import TYPE_CHECKING

from textembed.engine.models import make_model
from textembed.engine.pretokenizing import make_pretokenizer
from textembed.engine.tables import Tables
from textembed.engine.walkers import Walkers
from textembed.errors import InputError
from textembed.kernels.encoder import Encoder, UnrepresentableError
from textembed.kernels.memo import Memo

if TYPE_CHECKING:
    from textembed.corpus.block import Block
    from textembed.kernels.buffers import Buffer


class Encoders(Walkers[Encoder]):
    """Encoders that share one memo."""

    def __init__(self, tables: Tables, *, allow_special: bool) -> None:
        super().__init__(tables, allow_special=allow_special)
        self.memo = Memo()

    def make(self) -> Encoder:
        tables = self.tables
        return Encoder(
            self.added,
            self.cutter,
            make_pretokenizer(tables, allow_special=self.allow_special),
            make_model(tables, allow_special=self.allow_special),
            self.memo,
            id_size=id_size(tables.settings["size"]),
            markers=tuple(tables.settings["markers"]),
        )

    def encode_block(self, block: "Block", template: bool, skip_unknown: bool) -> "tuple[Buffer, Buffer, int]":
        encoder = self.take()
        try:
            encoded = encoder.encode_block(block.text, block.ends, block.continued, template, skip_unknown)
        except UnrepresentableError as error:
            raise unrepresentable(error, f"{block.locate(error.args[1])}: ") from None
        self.idle.append(encoder)
        return encoded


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

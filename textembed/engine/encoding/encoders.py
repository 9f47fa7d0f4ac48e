"""Put a vocabulary's kernels together as encoders."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

from textembed.engine.encoding._encoder import LONGEST_BEFORE_REUSE, Encoder, UnrepresentableError
from textembed.engine.encoding._memo import Memo
from textembed.engine.encoding.walkers import Walkers
from textembed.engine.models.loading import make_model
from textembed.engine.tables import Tables
from textembed.errors import InputError, option

if TYPE_CHECKING:
    from textembed.corpus import Block, Corpus, Progress


class EncodedBlock:
    """The IDs of a `block` of text, with markers in place.

    `ends` has the position in `ids` at which each document that ends here does so. IDs after the last belong to a
    document that goes on. `unknown` counts the unknown tokens, and any text that was dropped.
    """

    def __init__(self, ids: memoryview, ends: memoryview, unknown: int, block: "Block") -> None:
        self.ids = ids
        self.ends = ends
        self.unknown = unknown
        self.block = block


class Encoders(Walkers[Encoder]):
    """Encoders that share one memo."""

    def __init__(self, tables: Tables, *, allow_special: bool) -> None:
        super().__init__(tables, allow_special=allow_special)
        self.memo = Memo()
        self.typecode: Literal["H", "I"] = "H" if id_size(tables.settings["size"]) == 2 else "I"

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

    def encode_corpus(
        self, corpus: "Corpus", template: bool, skip_unknown: bool, threads: int | None, progress: "Progress | None"
    ) -> Iterator[EncodedBlock]:
        self.memo.expect(corpus.rough_size)
        return corpus.map_blocks(
            lambda block: self.encode_block(block, template, skip_unknown),
            cut=self.cut,
            threads=threads,
            progress=progress,
        )

    def encode_block(self, block: "Block", template: bool, skip_unknown: bool) -> EncodedBlock:
        encoder = self.take()
        try:
            ids, ends, lost = encoder.encode_block(block.text, block.ends, block.continued, template, skip_unknown)
        except UnrepresentableError as error:
            raise unrepresentable(error, f"{block.locate(error.args[1])}: ") from None
        if len(block.text) <= LONGEST_BEFORE_REUSE:
            self.idle.append(encoder)
        return EncodedBlock(memoryview(ids).cast(self.typecode), memoryview(ends).cast("q"), lost, block)


def _find_break(tables: Tables, sample: bytes) -> int:
    from textembed.engine.cuts.word_breaks import find_break

    return find_break(tables, sample)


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
        f"{place}the vocabulary has no token for {shown}, and no unknown token; "
        f"pass {option('unknown', 'skip')} to drop such text"
    )

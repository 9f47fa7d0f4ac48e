"""The record formats. A new one is a module here that reads it, and an entry in `FORMATS`."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from textembed.corpus.block import Cut
    from textembed.corpus.parts import Part
    from textembed.corpus.settings import Settings
    from textembed.corpus.sources import Source

# Gives each part of a file, with how far into the stored bytes it reaches.
Read = Callable[["Source", "Settings", "Cut | None"], Iterator[tuple["Part", int]]]


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    # Imports the format's reader. Text and JSON have none: `Reader` copies their bytes, and any thread parses them.
    reader: Callable[[], Read] | None = None
    # Whether the reader finds the records of any range of bytes by itself, through an index in the file.
    is_indexed: bool = False
    # How a file of a binary format may start.
    signatures: tuple[bytes, ...] = ()


def _delimited() -> Read:
    from textembed.corpus.formats.delimited import csv_parts

    return csv_parts


def _parquet() -> Read:
    from textembed.corpus.formats.parquet import parquet_parts

    return parquet_parts


def _arrow() -> Read:
    from textembed.corpus.formats.arrow import arrow_parts

    return arrow_parts


FORMATS = {
    "text": Format((".txt",)),
    "jsonl": Format((".jsonl", ".ndjson")),
    "json": Format((".json",)),
    "csv": Format((".csv",), _delimited),
    "tsv": Format((".tsv",), _delimited),
    "parquet": Format((".parquet", ".pq"), _parquet, is_indexed=True, signatures=(b"PAR1",)),
    "arrow": Format((".arrow", ".arrows", ".feather"), _arrow, signatures=(b"ARROW1",)),
}
FORMAT_BY_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}

"""Stream E, P, X or the documents' means as text. Each number reads back as the same float32.

plain    a line of numbers for each position, and an empty line after each document but the last
json     {"shape": [B, T, C], "ids": [[...]], "X": [[[...]]]}; `ids` has no padding, and X has
jsonl    {"ids": [...], "tokens": [...], "X": [[...]]} for each document, with no padding
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal, get_args

from textembed.corpus.provenance import beside
from textembed.embedding.embedded import Embedded, PartName, Tile
from textembed.embedding.pooling import Pooled
from textembed.embedding.tables import Floats
from textembed.errors import UsageError, option
from textembed.native._decimals import print_rows
from textembed.support.workers import ordered_map

Style = Literal["plain", "json", "jsonl"]
Write = Callable[[bytes], object]


def print_embedding(
    result: Embedded | Pooled, write: Write, *, parts: Sequence[PartName] = ("X",), style: Style = "plain"
) -> None:
    """Pass the text to `write` in pieces. Means are a line, or a JSON list, for each document.

    With kept fields, each is a JSON record that has them and its `vector`.
    """
    if style not in get_args(Style):
        raise UsageError(f"unknown style {style!r}; choose from {', '.join(get_args(Style))}")
    if isinstance(result, Pooled):
        _print_means(result, write, style)
    elif style == "plain":
        _print_plain(result, write, parts)
    elif style == "json" or not result.has_tokens:
        _print_json(result, write, parts)
    else:
        _print_jsonl(result, write, parts)


def _print_means(means: Pooled, write: Write, style: Style) -> None:
    if means.keep:
        _print_records(means, write, style)
        return
    if style == "json":
        _print_lists(means, write)
        write(b"\n")
        return
    for rows in means:
        write(_lines(rows) if style == "plain" else b"[" + _json_rows(rows, b"]\n[")[:-1])


def _print_records(means: Pooled, write: Write, style: Style) -> None:
    if style == "plain":
        raise UsageError(f"{option('keep')} gives records, which are printed as json or jsonl")
    encode = json.JSONEncoder(ensure_ascii=False).encode
    opening, separator, closing = (b"[", b",\n ", b"]\n") if style == "json" else (b"", b"\n", b"\n")
    write(opening)
    for number, vectors in enumerate(means._vectors()):
        kept = (encode(beside(("vector",), fields)).encode("utf-8", "backslashreplace") for fields in vectors.fields())
        records = zip(kept, _json_rows(vectors.rows, b"\n").splitlines(), strict=True)
        text = separator.join([b'%b, "vector": [%b]}' % (fields[:-1], vector) for fields, vector in records])
        write(separator + text if number else text)
    write(closing if opening or means.shape[0] else b"")


def _print_plain(embedded: Embedded, write: Write, parts: Sequence[PartName]) -> None:
    def spell(job: tuple[PartName, Tile]) -> bytes:
        part, (documents, positions) = job
        heading = f"# {part}\n" * (len(parts) > 1 and documents.start == positions.start == 0)
        gap = b"\n" * (documents.start > 0 and positions.start == 0)
        return heading.encode() + gap + b"\n".join(map(_lines, embedded.compute(part, (documents, positions))))

    for text in ordered_map(spell, ((part, tile) for part in parts for tile in embedded.tiles()), embedded.threads):
        write(text)


def _print_json(embedded: Embedded, write: Write, parts: Sequence[PartName]) -> None:
    documents = range(embedded.shape[0])
    ids = {"ids": [embedded.document(number).tolist() for number in documents]} if embedded.has_tokens else {}
    write(json.dumps({"shape": embedded.shape, **ids}).encode()[:-1])
    for part in parts:
        write(f', "{part}": ['.encode())
        for number in documents:
            write(b"," * (number > 0))
            _print_document(embedded, write, part, number, embedded.shape[1])
        write(b"]")
    write(b"}\n")


def _print_jsonl(embedded: Embedded, write: Write, parts: Sequence[PartName]) -> None:
    @cache
    def quoted(token_id: int) -> str:
        return json.dumps(embedded.model.tokenizer.token_bytes(token_id).decode(errors="replace"), ensure_ascii=False)

    for number in range(embedded.shape[0]):
        ids = embedded.document(number).tolist()
        write(f'{{"ids": {ids}, "tokens": [{", ".join(map(quoted, ids))}]'.encode())
        for part in parts:
            write(f', "{part}": '.encode())
            _print_document(embedded, write, part, number, len(ids))
        write(b"}\n")


def _print_document(embedded: Embedded, write: Write, part: PartName, number: int, length: int) -> None:
    _print_lists((embedded.compute(part, tile) for tile in embedded.tiles(range(number, number + 1), length)), write)


def _print_lists(blocks: Iterable[Floats], write: Write) -> None:
    """All the blocks' rows, as one JSON list of lists."""
    write(b"[")
    for number, rows in enumerate(blocks):
        write((b",[" if number else b"[") + _json_rows(rows, b"],[")[:-2])
    write(b"]")


def _json_rows(rows: Floats, row_end: bytes) -> bytes:
    """JSON has no NaN and no infinity, so they become null."""
    text = print_rows(rows, rows.shape[-1], b",", row_end)
    return re.sub(rb"NaN|-?Infinity", b"null", text) if b"N" in text or b"I" in text else text


def _lines(rows: Floats) -> bytes:
    return print_rows(rows, rows.shape[-1], b" ", b"\n")

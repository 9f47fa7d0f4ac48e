"""Tables as people type them, or as spreadsheets, pandas, NumPy and torch write them.

0.1 0.2          [[0.1, 0.2],          token;d0;d1
0.3 0.4           [0.3, 0.4]]          ring;0,1;0,2
"""

import csv
import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from textembed.corpus import Corpus
from textembed.embedding.tables import Floats, Stored
from textembed.errors import InputError, ModelError
from textembed.support.files import StrPath, map_npy
from textembed.tokenizer import Tokenizer

# A line's number and its cells.
Row = tuple[int, list[str]]
NUMBER = re.compile(r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,3})?")
# A title and a header stand within this many rows of the top.
HEADING_ROWS = 5

# Lists of numbers, perhaps after words such as `tensor(`.
_PRINTED = re.compile(r"[^\[\]]{0,80}\[[\s\[]*+[-+−.\d]")
_ROW_NUMBERS = ("", "id", "index", "row", "pos", "position")
_TOKENS = ("token", "word")


def read_whole(path: StrPath, encoding: str | None = None) -> str:
    return "".join(Corpus(path, input_format="text", encoding=encoding).documents())


def split_rows(text: str, path: StrPath, comment: str) -> Iterator[Row]:
    """The rows that hold anything, with cells parted by tabs, semicolons, commas or spaces. `comment` is a regex."""
    lines = enumerate(re.split(r"\r\n?|\n", text), 1)
    kept = [(number, line) for number, line in lines if line.strip(' \t,;"') and not re.match(comment, line)]
    delimiter = next((mark for mark in "\t;," if 2 * sum(mark in line for _, line in kept) >= len(kept)), None)
    # In `cat dog 7,5` the comma is part of a number.
    if delimiter == "," and all(
        " " in line and ", " not in line and NUMBER.fullmatch(line.split()[-1]) for _, line in kept
    ):
        delimiter = None
    for number, line in kept:
        if delimiter is None or delimiter not in line:
            yield number, line.split()
            continue
        try:
            cells = next(csv.reader([line.rstrip().rstrip(delimiter)], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path}:{number}: {error}") from None
        yield number, [cell.strip() for cell in cells]


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


def read_table(path: StrPath, tokenizer: Tokenizer | None = None) -> Stored:
    """A `.npy` file's table, or a text file's. Where its rows start with tokens of `tokenizer`, they go by those."""
    if _is_npy(path):
        return map_npy(path, ModelError)
    try:
        text = read_whole(path)
        rows = _bracketed(text) if _PRINTED.match(text) else split_rows(text, path, r'\s*"?#(?:\s|$)')
        return _table(rows, os.fspath(path), tokenizer)
    except InputError as error:
        raise ModelError(str(error)) from None


def _is_npy(path: StrPath) -> bool:
    if os.fspath(path).lower().endswith(".npy"):
        return True
    # A pipe can be read only once, and `read_whole` says why a file cannot be read at all.
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(np.lib.format.MAGIC_LEN).startswith(np.lib.format.MAGIC_PREFIX)


def _bracketed(text: str) -> Iterator[Row]:
    line, counted = 1, 0
    for row in re.finditer(r"\[([^\[\]]*)\]", text):
        line, counted = line + text.count("\n", counted, row.start()), row.start()
        yield line, row[1].replace(",", " ").split()


def _table(rows: Iterator[Row], name: str, tokenizer: Tokenizer | None) -> Floats:
    top = list(islice(rows, HEADING_ROWS + 1))
    first = next((n for n, (_, cells) in enumerate(top) if _is_data(cells, len(top[-1][1]))), None)
    if first is None:
        raise ModelError(f"{name} is not a .npy file, nor text with a row of numbers on each line")
    header, opening = [cell.lower() for cell in top[first - 1][1]] if first else [], top[first][1]
    # R leaves out the heading of the column that numbers the rows.
    header = ["", *header] if len(header) == len(opening) - 1 > 0 and opening[0] == "1" else header
    header = header if len(header) == len(opening) else []
    named = next((column for column, heading in enumerate(header) if heading in _TOKENS), None)
    has_labels = (header and header[0] in _ROW_NUMBERS) or not NUMBER.fullmatch(opening[0])
    labelled = {named, 0 if has_labels else None} - {None}
    labels, values, width = [], [], len(opening)
    for number, cells in chain(top[first:], rows):
        if len(cells) != width:
            raise ModelError(f"{name}:{number}: expected {width:,} cells, as in the first row, not {len(cells):,}")
        labels.append(cells[named or 0])
        numbers = [cell for column, cell in enumerate(cells) if column not in labelled] if labelled else cells
        values.append(_numbers(numbers, f"{name}:{number}"))
    table = np.array(values, np.float32)
    if labelled:
        is_numbered = any(labels == [str(start + n) for n in range(len(labels))] for start in (0, 1))
        return table if is_numbered and named is None else table[_order(labels, name, tokenizer)]
    # pandas heads the columns with their numbers.
    if width > 1 and opening == [str(n) for n in range(width)]:
        if tokenizer and len(table) == tokenizer.size + 1:
            return table[1:]
        if not tokenizer and width > 2 and (table % 1).any():
            raise ModelError(f"{name}:{top[first][0]}: this may be a header; delete it, or write 0.0 if it is a row")
    return table


def _is_data(cells: list[str], width: int) -> bool:
    """A header may number its columns and a title may end in a number, but a row with a slip in it is still a row."""
    if cells[0].lower() in (*_ROW_NUMBERS, *_TOKENS) and cells[1:] == [str(n) for n in range(len(cells) - 1)]:
        return False
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    return numbers == len(cells) or (2 * numbers >= len(cells) and len(cells) >= width)


def _numbers(cells: list[str], place: str) -> Floats:
    with np.errstate(over="ignore"):
        try:
            row = np.array(cells, np.float32)
        except ValueError:
            row = np.array([as_number(cell) if NUMBER.fullmatch(cell) else np.nan for cell in cells], np.float32)
    if not (is_finite := np.isfinite(row)).all():
        raise ModelError(f"{place}: expected a finite number, not {cells[is_finite.argmin()][:40]!r}")
    return row


def _order(labels: list[str], name: str, tokenizer: Tokenizer | None) -> list[int]:
    """For each ID, the row that starts with its token."""
    if tokenizer is None:
        raise ModelError(f"{name}: its first column neither counts the rows nor holds numbers; delete that column")
    rows: dict[int, int] = {}
    for row, label in enumerate(labels):
        # An accent is the same whether it is composed or not.
        spellings = map(tokenizer.token_id, (label, unicodedata.normalize("NFC", label)))
        token_id = next((each for each in spellings if each is not None), None)
        if token_id is None or rows.setdefault(token_id, row) != row:
            fault = f"is no token of {tokenizer.name}" if token_id is None else "has two rows"
            raise ModelError(f"{name}: its rows seem to be named by tokens, but {label[:40]!r} {fault}")
    if missing := set(range(max(rows) + 1)) - rows.keys():
        raise ModelError(f"{name} has no row for the token {tokenizer.token(min(missing))!r} (ID {min(missing)})")
    return [rows[token_id] for token_id in sorted(rows)]

"""The usual files for scoring word vectors. The content tells which kind a file is.

    : family                       # Word 1   Word 2   Score
    boy girl brother sister        tiger      cat      7.35

Columns are parted by tabs, semicolons, commas or spaces. A pair's score is the first number after its words.
"""

import csv
import os
import re
from dataclasses import dataclass

from textembed.corpus import Corpus
from textembed.errors import InputError
from textembed.support.files import StrPath

_SCORE = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
_SECTION = re.compile(r":\s*(\S.*)")
_HEADING_ROWS = 5

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Analogies:
    """By section, the questions `a b c d`: a is to b as c is to d."""

    sections: dict[str, list[list[str]]]


@dataclass(frozen=True)
class WordPairs:
    pairs: list[tuple[str, str]]
    scores: list[float]


def read_evaluation_set(path: StrPath, encoding: str | None = None) -> Analogies | WordPairs:
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name each file of analogies or word pairs in it")
    text = "".join(Corpus(path, input_format="text", encoding=encoding).documents())
    lines = enumerate(re.split(r"\r\n?|\n", text), 1)
    kept = [(number, line) for number, line in lines if line.strip(' \t,;"') and not re.match(r'\s*"?#', line)]
    if not kept:
        raise InputError(f"{path} holds no analogies and no word pairs")
    delimiter = next((mark for mark in "\t;," if 2 * sum(mark in line for _, line in kept) >= len(kept)), None)
    if delimiter == "," and all(_SCORE.fullmatch(line.split()[-1]) and " " in line for _, line in kept):
        delimiter = None
    rows = [(number, _fields(line, delimiter, f"{path}:{number}")) for number, line in kept]
    if 2 * sum(map(_has_score, rows)) >= len(rows) and not _section(rows[0]):
        return _pairs(rows, path)
    return _analogies(rows, path)


def _fields(line: str, delimiter: str | None, place: str) -> list[str]:
    if delimiter is None or delimiter not in line:
        return line.split()
    try:
        fields = next(csv.reader([line.rstrip().rstrip(delimiter)], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{place}: {error}") from None
    return [field.strip() for field in fields]


def _section(row: Row) -> str | None:
    match = _SECTION.fullmatch(" ".join(row[1]))
    return match and match[1]


def _analogies(rows: list[Row], path: StrPath) -> Analogies:
    sections: dict[str, list[list[str]]] = {}
    section = ""
    for row in rows:
        if name := _section(row):
            section = name
        elif len(row[1]) == 4:
            sections.setdefault(section, []).append(row[1])
        else:
            raise _bad_line(path, row, "four words, ': section', or two words and a score")
    return Analogies(sections)


def _pairs(rows: list[Row], path: StrPath) -> WordPairs:
    # A title may stand above the header.
    heading = next((n + 1 for n, row in enumerate(rows[:_HEADING_ROWS]) if _is_header(row[1])), 0)
    data = rows[heading or (0 if _has_score(rows[0]) else 1) :]
    if not data:
        raise InputError(f"{path} holds a header and no word pairs")
    # A table saved from pandas numbers its rows.
    first = int(all(len(fields) > 3 and fields[0].isdecimal() for _, fields in data))
    column = next((i for i, field in enumerate(data[0][1]) if i >= first + 2 and _SCORE.fullmatch(field)), 0)
    for row in data:
        if not 0 < column < len(row[1]) or not _SCORE.fullmatch(row[1][column]):
            raise _bad_line(path, row, "two words and a score")
    return WordPairs(
        [(fields[first], fields[first + 1]) for _, fields in data],
        [float(fields[column].replace(",", ".")) for _, fields in data],
    )


def _has_score(row: Row) -> bool:
    return any(map(_SCORE.fullmatch, row[1][2:]))


def _is_header(fields: list[str]) -> bool:
    """WordSim-353's own files number the columns of their raters."""
    return [field.lower().replace(" ", "") for field in fields[:2]] == ["word1", "word2"]


def _bad_line(path: StrPath, row: Row, expected: str) -> InputError:
    return InputError(f"{path}:{row[0]}: expected {expected}, not {' '.join(row[1])[:60]!r}; # starts a comment")

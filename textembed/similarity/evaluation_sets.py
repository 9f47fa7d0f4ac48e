"""The usual files for scoring word vectors. The content tells which kind a file is.

    : family                       # Word 1   Word 2   Score
    boy girl brother sister        tiger      cat      7.35

Columns are parted by tabs, semicolons, commas or spaces. They are found by their headings where there are any; else a
pair's score is the first number after its words.
"""

import os
import re
from dataclasses import dataclass

from textembed.embedding.formats.text_table import HEADING_ROWS, NUMBER, Row, as_number, read_whole, split_rows
from textembed.errors import InputError
from textembed.support.files import StrPath

_SECTION = re.compile(r":\s*(\S.*)")
# Headings, in lowercase and with only their letters and digits. The words' are in the order of the words.
_WORD_HEADINGS = [
    re.compile(rf"(?:word|w|term|concept)[{number}{letter}]|{ordinal}(?:word)?{others}")
    for number, letter, ordinal, others in [
        (1, "a", "first", ""),
        (2, "b", "second", ""),
        (3, "c", "third", ""),
        (4, "d", "fourth", "|target|answer|expected|solution"),
    ]
]
_SCORE_HEADING = re.compile(r"(?:human|gold|mean|avg|average)*(?:sim\w*|score|rating|relatedness|mean|gold|human)")
_SECTION_HEADING = re.compile("section|category|type|relation")
_INDEX_HEADING = re.compile("|unnamed0|id|index|row|no|n|pairid")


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
    rows = list(split_rows(read_whole(path, encoding), path, r'\s*"?#(?![,;\t])'))
    # A table that numbers its rows also numbers its empty ones.
    rows = [row for row in rows if len(row[1]) > 1 or not row[1][0].isdecimal()]
    if not rows:
        raise InputError(f"{path} holds no analogies and no word pairs")
    for n, (_, cells) in enumerate(rows[:HEADING_ROWS]):
        headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        if words := _word_columns(headings, is_first=n == 0 and len(rows) > 1):
            return _by_headings(headings, words, rows[n + 1 :], path)
    if 2 * sum(map(_has_score, rows)) >= len(rows) and not _section(rows[0]):
        return _unheaded_pairs(rows, path)
    first = next((n for n, row in enumerate(rows[:HEADING_ROWS]) if _section(row)), 0)
    # What stands above the first section is a title, unless it is several questions.
    is_title = sum(len(cells) == 4 for _, cells in rows[:first]) < 2
    return _analogies(rows[first if is_title else 0 :], path)


def _word_columns(headings: list[str], is_first: bool) -> list[int]:
    """The columns of a pair's two words or of a question's four; none if this row is no header."""
    found = [_column(pattern, headings) for pattern in _WORD_HEADINGS]
    # Bare letters could be words, so they are headings only at the very top.
    if is_first and {"a", "b", "c", "d"} <= set(headings):
        found = [headings.index(letter) for letter in "abcd"]
    columns = [column for column in found if column is not None]
    return columns if len(columns) == 4 else columns[:2] if None not in found[:2] else []


def _column(pattern: re.Pattern[str], headings: list[str]) -> int | None:
    return next((column for column, heading in enumerate(headings) if pattern.fullmatch(heading)), None)


def _by_headings(headings: list[str], words: list[int], rows: list[Row], path: StrPath) -> Analogies | WordPairs:
    if not rows:
        raise InputError(f"{path} holds a header and no {'analogies' if len(words) == 4 else 'word pairs'}")
    # R gives its row numbers no heading.
    if all(len(cells) == len(headings) + 1 and cells[0].isdecimal() for _, cells in rows):
        rows = [(number, cells[1:]) for number, cells in rows]
    if len(words) == 4:
        return _analogies(rows, path, words, _column(_SECTION_HEADING, headings))
    numeric = [column for column, cell in enumerate(rows[0][1]) if column not in words and NUMBER.fullmatch(cell)]
    named = [column for column in numeric if column >= len(headings) or not _INDEX_HEADING.fullmatch(headings[column])]
    score = _column(_SCORE_HEADING, headings)
    return _pairs(rows, path, words, next(iter(named), None) if score is None else score)


def _section(row: Row) -> str | None:
    match = _SECTION.fullmatch(" ".join(row[1]))
    return match and match[1]


def _analogies(rows: list[Row], path: StrPath, words: list[int] | None = None, kind: int | None = None) -> Analogies:
    """`words` and `kind` are the columns of the words and of the section, where a header names them."""
    sections: dict[str, list[list[str]]] = {}
    section = ""
    for row in rows:
        cells = row[1]
        question = [cells[column] for column in words if column < len(cells)] if words else cells
        if name := _section(row):
            section = name
        elif len(question) == 4 and all(question):
            sections.setdefault(section if kind is None else "".join(cells[kind : kind + 1]), []).append(question)
        else:
            raise _bad_line(path, row, "four words, ': section', or two words and a score")
    return Analogies(sections)


def _unheaded_pairs(rows: list[Row], path: StrPath) -> WordPairs:
    """Any title, or header in words that we do not know, is passed over."""
    top = next((n for n, row in enumerate(rows[:HEADING_ROWS]) if _has_score(row)), 0)
    # Only the last of the rows above can be a header; any other that is as wide is a pair that lacks its score.
    data = rows[top if all(len(cells) != len(rows[top][1]) for _, cells in rows[: max(top - 1, 0)]) else 0 :]
    # A table saved from pandas numbers its rows.
    first = int(all(len(cells) > 3 and cells[0].isdecimal() for _, cells in data))
    score = next((i for i, cell in enumerate(data[0][1]) if i >= first + 2 and NUMBER.fullmatch(cell)), None)
    return _pairs(data, path, [first, first + 1], score)


def _pairs(rows: list[Row], path: StrPath, words: list[int], score: int | None) -> WordPairs:
    pairs = WordPairs([], [])
    for row in rows:
        cells = row[1]
        if score is None or len(cells) <= max(score, *words) or not NUMBER.fullmatch(cells[score]):
            raise _bad_line(path, row, "two words and a score")
        pairs.pairs.append((cells[words[0]], cells[words[1]]))
        pairs.scores.append(as_number(cells[score]))
    return pairs


def _has_score(row: Row) -> bool:
    return any(map(NUMBER.fullmatch, row[1][2:]))


def _bad_line(path: StrPath, row: Row, expected: str) -> InputError:
    return InputError(f"{path}:{row[0]}: expected {expected}, not {' '.join(row[1])[:60]!r}; # starts a comment")

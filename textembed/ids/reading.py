"""Read IDs from wherever a user has them: text as people type and paste it, a `.npy` file or a pack."""

import os
import re
from array import array
from collections.abc import Iterator
from typing import TYPE_CHECKING

from textembed.corpus import Corpus
from textembed.corpus.limits import BLOCK_SIZE
from textembed.corpus.parts import int64s
from textembed.corpus.sources.opening import open_text
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, UsageError, option
from textembed.ids._text import IdParser
from textembed.ids.block import IdBlock, as_ids, no_such_document
from textembed.native._buffers import Buffer
from textembed.support.files import StrPath

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

# More than any ID takes, so that a number which stops the parser this far from a window's end is a bad one.
_LONGEST_WORD = 40
# How torch and NumPy print an array.
_PRINTED_ARRAY = rb"\s*(?:tensor|array)\((\[[^=]*\])(?:,\s*\w+=[^=]*)*\)\s*"


def is_id_file(path: StrPath) -> bool:
    """Whether `path` names an array or a pack, and not text."""
    return os.path.isdir(path) or os.fspath(path).lower().endswith((".npy", ".bin", ".ds"))


def read_ids(
    path: StrPath,
    tokenizer: "Tokenizer | None" = None,
    *,
    encoding: str | None = None,
    split: str | None = None,
    document: int | None = None,
) -> Iterator[IdBlock]:
    """The IDs in a text file, "-", a `.npy` file or a pack; or only those of one `document`, counted from 0."""
    if is_id_file(path):
        from textembed.ids.id_file import IdFile

        return IdFile.open(path, tokenizer, split=split).blocks(document)
    if split is not None:
        raise UsageError(f"{option('split')} chooses from a pack, and {path} is not one")
    blocks = _parse_file(path, encoding)
    return blocks if document is None else only_document(document, blocks, path)


def only_document(number: int, blocks: Iterator[IdBlock], name: StrPath) -> Iterator[IdBlock]:
    seen, continued = 0, False
    for block in blocks:
        for ids, ends_here in block.segments():
            if seen == number:
                ends = memoryview(array("q", [len(ids)] * ends_here))
                yield IdBlock(ids, ends, continued=continued, unfinished=not ends_here)
                if ends_here:
                    return
                continued = True
            seen += ends_here
    raise no_such_document(name, number, seen)


def parse_ids(text: str) -> Iterator[IdBlock]:
    """IDs written as `1 2`, `1,2` or `[1, 2]`. Each line is a document, or each innermost list."""
    return _parse(Stream.of_chunks(iter([text.encode(errors="replace")]), "the arguments"), numbered="\n" in text)


def _parse_file(path: StrPath, encoding: str | None) -> Iterator[IdBlock]:
    """As `parse_ids`, for a file of any size or for "-"."""
    for source in Corpus(path, input_format="text").sources:
        with open_text(source, encoding) as (stream, _):
            if stream.peek(6) == b"\x93NUMPY":
                raise InputError(
                    f"{source.name} holds a NumPy array; give it to {option('read_ids')} as a file that ends in .npy"
                )
            yield from _parse(stream, numbered=True)


def _parse(stream: Stream, *, numbered: bool) -> Iterator[IdBlock]:
    if stream.peek(_LONGEST_WORD).lstrip()[:1].isalpha():
        text = stream.read(BLOCK_SIZE)
        printed = re.fullmatch(_PRINTED_ARRAY, text)
        stream.unread(printed[1] if printed else text)
    parser, more = IdParser(), True
    while more:
        window, continued = Buffer(BLOCK_SIZE), parser.unfinished
        more = stream.fill(window, BLOCK_SIZE)
        ids, ends, at = parser.parse(window, not more)
        place = f"{stream.name}:{parser.line}" if numbered else stream.name
        if len(window) - at > (_LONGEST_WORD if more else 0):
            raise InputError(f"{place}: {_fault(bytes(memoryview(window)[at : at + _LONGEST_WORD]))}")
        if not more and parser.depth:
            raise InputError(f"{place}: a list of IDs has no closing bracket; it may have been cut off")
        stream.give_back(window, at)
        yield IdBlock(as_ids(ids, 4), int64s(ends), continued=continued, unfinished=parser.unfinished)


def _fault(rest: bytes) -> str:
    """What is wrong with the text that the parser stopped at."""
    text = rest.decode(errors="replace")
    word = re.split(r"[\s,\[\]()]", text)[0]
    if not word:
        return f"unexpected {text[0]!r}; write each document as 1 2, 1,2 or [1, 2]"
    if not re.fullmatch("[0-9]+", word):
        return f"{word!r} is not an ID: IDs are whole numbers from 0, between spaces or commas"
    if word != str(int(word)):
        return f"{word!r} starts with a zero; write IDs without leading zeros or thousands separators"
    if int(word) >> 32:
        return f"{word} is too large to be an ID"
    return f"the ID {word} stands beside a list, not in it; write each document as 1 2, 1,2 or [1, 2]"

"""Read IDs from wherever a user has them: a text file, a `.npy` file or a pack."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from textembed.errors import UsageError, option
from textembed.ids.block import IdBlock, no_such_document
from textembed.ids.parsing import parse_file
from textembed.support.files import StrPath

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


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
    blocks = parse_file(path, encoding)
    return blocks if document is None else only_document(document, blocks, path)


def only_document(number: int, blocks: Iterator[IdBlock], name: StrPath) -> Iterator[IdBlock]:
    from array import array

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

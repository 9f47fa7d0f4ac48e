"""Find a file that a corpus holds twice, which would put validation documents into training too."""

import os
import sys
from collections.abc import Iterable

from textembed.corpus.names import is_url
from textembed.corpus.sources import STDIN, Source
from textembed.errors import UsageError


def refuse_repeats(sources: Iterable[Source]) -> None:
    """Any spelling of a path, a link and a folder that holds the file all count."""
    seen: dict[object, Source] = {}
    for source in sources:
        if source.size != 0 and (first := seen.setdefault(_identity(source), source)) is not source:
            cause = "is given twice" if first.name == source.name else f"is the same file as {first.name}"
            raise UsageError(f"{source.name} {cause}, so validation text would be trained on too; give it once")


def _identity(source: Source) -> object:
    path = source.path.removeprefix("file://").removeprefix("local://")
    if is_url(path):
        return path
    try:
        status = os.fstat(sys.stdin.fileno()) if path == STDIN else os.stat(path)
    except (OSError, AttributeError):
        # The reader will say what is wrong with it.
        return path
    # Some network file systems give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)

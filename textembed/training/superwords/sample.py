"""A seeded sample of a corpus, drawn in one pass, which does not depend on how the corpus was divided into blocks.

The documents are laid end to end, with a byte after each that UTF-8 never uses, and cut into passages of one size.
Reservoir sampling gives each passage the same chance. Those that were neighbours are joined again, so a corpus that
fits comes back whole.
"""

import random
from collections.abc import Iterator
from itertools import pairwise

from textembed.corpus import Block

PASSAGE_SIZE = 1 << 13
DOCUMENT_END = b"\xff"


def laid_out(block: Block) -> bytes:
    text = memoryview(block.text)
    return DOCUMENT_END.join([text[start:end] for start, end in pairwise([0, *block.ends, len(text)])])


class Sample:
    """At most `size` bytes of the text that `add` is given, block by block."""

    def __init__(self, size: int, seed: int) -> None:
        self._room = size // PASSAGE_SIZE
        self._random = random.Random(seed)
        self._passages: list[tuple[int, bytes]] = []
        self._seen = 0
        self._rest = b""

    def add(self, text: bytes) -> None:
        text = self._rest + text
        whole = len(text) - len(text) % PASSAGE_SIZE
        for start in range(0, whole, PASSAGE_SIZE):
            self._offer(text[start : start + PASSAGE_SIZE])
        self._rest = text[whole:]

    def finish(self) -> None:
        if self._rest:
            self._offer(self._rest)
        self._passages.sort()

    @property
    def size(self) -> int:
        return sum(len(passage) for _, passage in self._passages)

    def __iter__(self) -> Iterator[str]:
        """The documents, and the parts of documents. A character that a passage's edge has cut is left out."""
        parts: list[bytes] = []
        following = 0
        for number, passage in self._passages:
            first, *others = (passage if number == following else DOCUMENT_END + passage).split(DOCUMENT_END)
            parts.append(first)
            for other in others:
                yield b"".join(parts).decode(errors="ignore")
                parts = [other]
            following = number + 1
        yield b"".join(parts).decode(errors="ignore")

    def _offer(self, passage: bytes) -> None:
        if self._seen < self._room:
            self._passages.append((self._seen, passage))
        # Of the module's methods, only `random` gives the same numbers in every version of Python.
        elif (place := int(self._random.random() * (self._seen + 1))) < self._room:
            self._passages[place] = self._seen, passage
        self._seen += 1

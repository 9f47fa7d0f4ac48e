"""Let a pipe be read twice: once to build the vocabulary, and once to encode."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from textembed.corpus import Corpus
from textembed.support.drafts import scratch_folder
from textembed.support.files import StrPath


@contextmanager
def repeatable(corpus: Corpus, scratch: StrPath | None) -> Iterator[Corpus]:
    """The same documents, from temporary files where they came from a pipe or a generator."""
    if corpus.repeatable:
        yield corpus
        return
    with scratch_folder(Path(scratch or tempfile.gettempdir()).absolute()) as folder:
        if not corpus.sources:
            with Path(folder, "texts.jsonl").open("w", encoding="ascii") as file:
                file.writelines(json.dumps({"text": text}) + "\n" for text in corpus.documents())
            yield Corpus(file.name)
            return
        # The corpus itself is redirected, so that its owner can still ask it what was skipped.
        sources = corpus.sources
        try:
            corpus.sources = [source.rereadable(folder) for source in sources]
            yield corpus
        finally:
            corpus.sources = sources

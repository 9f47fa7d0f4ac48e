"""The one reader behind every command."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from textembed.corpus.block import Block, Cut, Progress
from textembed.corpus.limits import BLOCK_SIZE
from textembed.corpus.parts import Part
from textembed.corpus.settings import Settings, Skipped
from textembed.corpus.sources import Source
from textembed.corpus.texts import refuse_columns, rough_length, string_parts, text_block_size
from textembed.errors import InputError, UsageError, option
from textembed.native._buffers import keep_freed_memory
from textembed.support.files import StrPath
from textembed.support.inputs import one_run
from textembed.support.scalars import plain_arguments
from textembed.support.workers import ordered_map

if TYPE_CHECKING:
    from textembed.corpus.provenance import Provenances


class Corpus:
    """Documents from files, folders, fsspec URLs or "-" (standard input), read as they are needed.

    A text file is one document, or one per line with `lines`, or is split at `separator`. JSONL, JSON, CSV, TSV,
    Parquet and Arrow hold one per record, under `field` (default "text"; "a.b" reaches into a record). With
    `whole_records`, a document is its record's JSON. The extension decides the format, or `input_format`.
    `quoting="none"` reads CSV or TSV whose quotes are text. `on_error="skip"` passes over bad records and counts them.
    A folder or a named archive leaves out hidden and binary files, those that git ignores (unless `no_ignore`), and
    those that the globs of `include` and `exclude` rule out. In `exclude`, a `Path` is no glob, but that path alone.
    A corpus of regular files can be read any number of times; a file that has changed since is an error.
    """

    @plain_arguments
    def __init__(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        field: str | None = None,
        lines: bool = False,
        separator: str | None = None,
        input_format: str | None = None,
        quoting: str | None = None,
        whole_records: bool = False,
        encoding: str | None = None,
        on_error: str = "stop",
        include: str | Iterable[str] = (),
        exclude: StrPath | Iterable[StrPath] = (),
        no_ignore: bool = False,
        block_size: int = BLOCK_SIZE,
    ) -> None:
        self.settings = Settings(
            field, lines, separator, encoding, on_error, block_size, quoting, whole_records, input_format
        )
        #: How the files are read.
        self.options = {
            "field": field,
            "lines": lines,
            "separator": separator,
            "input_format": input_format,
            "quoting": quoting,
            "encoding": self.settings.encoding,
            "on_error": on_error,
        }
        self.sources: list[Source] = []
        #: How many files and folders were left out, by reason.
        self.left_out: dict[str, int] = {}
        #: How many CSV and JSON files in folders lack the field, and so are read as text.
        self.read_as_text = 0
        if listed := _several(paths):
            from textembed.corpus.selection import Selection
            from textembed.corpus.sources.finding import Filter

            filter = Filter(_several(include), _several(exclude), no_ignore=no_ignore)
            selection = Selection(self.settings, field is not None, filter)
            with one_run() as self._inputs:
                self.sources = selection.sources(listed)
            self.left_out, self.read_as_text = dict(+filter.left_out), selection.read_as_text
        if field is not None and self.sources and all(source.format == "text" for source in self.sources):
            raise UsageError(
                f"{option('field')} needs records, but the input is read as plain text; "
                f"pass {option('input_format', 'jsonl')}"
            )
        self._texts: Iterable[str] | None = None
        self._rough_length = 0
        self._skipped = Skipped()

    @classmethod
    def from_texts(cls, texts: Iterable[str], *, block_size: int | None = None) -> Self:
        """Each string is a document. The corpus can be read again if `texts` can."""
        if isinstance(texts, str | bytes):
            raise UsageError("expected several texts, not one; put it in a list")
        refuse_columns(texts)
        length = rough_length(texts)
        corpus = cls((), block_size=text_block_size(length) if block_size is None else block_size)
        corpus._texts, corpus._rough_length = texts, length
        return corpus

    def subset(self, sources: Sequence[Source]) -> Self:
        """A corpus of some of this one's files, or of ranges of them, read in the same way."""
        corpus = type(self)(())
        corpus.settings, corpus.options, corpus.sources = self.settings, self.options, list(sources)
        return corpus

    @contextmanager
    def rereadable(self, scratch: StrPath | None) -> Iterator["Corpus"]:
        """The same documents, from temporary files in `scratch` where they came from a pipe or a generator."""
        if self.repeatable:
            yield self
            return
        import json
        import tempfile
        from pathlib import Path

        from textembed.support.drafts import scratch_folder
        from textembed.support.outputs import atomic_write

        with scratch_folder(Path(scratch or tempfile.gettempdir()).absolute()) as folder:
            if self._texts is not None:
                with atomic_write(path := folder / "texts.jsonl") as file:
                    file.writelines(json.dumps({"text": text}).encode() + b"\n" for text in self.documents())
                kept = Corpus(path)
                kept.sources[0].name = self.names[0]
                yield kept
                return
            # This corpus itself is redirected, so that its owner can still ask it what was skipped.
            sources = self.sources
            try:
                self.sources = [source.rereadable(folder) for source in sources]
                yield self
            finally:
                self.sources = sources

    def __repr__(self) -> str:
        names = self.names
        return f"Corpus({names[0]!r})" if len(names) == 1 else f"Corpus({len(names):,} files)"

    @property
    def names(self) -> list[str]:
        """The files, in the order in which they are read."""
        return [source.name for source in self.sources] if self._texts is None else ["<text>"]

    @property
    def size(self) -> int | None:
        """The bytes to read, as they are stored; None for a pipe or for texts in memory."""
        if self._texts is not None or any(source.size is None for source in self.sources):
            return None
        return sum(source.length for source in self.sources)

    @property
    def rough_size(self) -> int:
        """About how much text there is, or 0 where that cannot be known beforehand."""
        return self._rough_length or self.size or 0

    @property
    def repeatable(self) -> bool:
        """Whether a second pass gives the documents again, which a pipe or a generator does not."""
        return self.size is not None if self._texts is None else not isinstance(self._texts, Iterator)

    @property
    def skipped(self) -> int:
        """How many bad records the latest pass has skipped."""
        return self._skipped.count

    @property
    def first_skipped(self) -> str | None:
        """Where the first of them was, and what was wrong with it."""
        return self._skipped.first and self._skipped.first[1]

    def documents(self) -> Iterator[str]:
        """Each document, whole."""
        for part in self.parts(None):
            yield from part.block().texts()

    def map_blocks[Result](
        self,
        work: Callable[[Block], Result],
        *,
        cut: Cut | None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Result]:
        """Parse the blocks and run `work` on them, on several threads, and give the results in order.

        `cut` says where a long document may be divided between blocks; None keeps every document whole.
        """
        size = self.size if progress else None
        are_many = self.rough_size > self.settings.block_size
        results = ordered_map(
            lambda part: (work(part.block()), part.done),
            self.parts(cut),
            threads,
            are_many=are_many,
            size_of=lambda part: part.excess,
        )
        for result, done in results:
            if progress:
                progress(done, size)
            yield result

    def map_records[Result](
        self,
        work: Callable[[Block], Result],
        *,
        cut: Cut | None,
        keep: Iterable[str] = (),
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[tuple[Result, "Provenances"]]:
        """Like `map_blocks`, with where each block's documents came from, and the fields of theirs in `keep`."""
        from textembed.corpus.provenance import Tracer

        tracer = Tracer(self, keep)
        blocks = tracer.corpus.map_blocks(
            lambda block: (work(block), block), cut=cut, threads=threads, progress=progress
        )
        for result, block in blocks:
            yield result, tracer.trace(block)
        tracer.finish()

    def parts(self, cut: Cut | None) -> Iterator[Part]:
        """Read without parsing. Each part's `block()` does the rest, on any thread."""
        skipped = self.begin_pass()
        keep_freed_memory(8 * BLOCK_SIZE)
        if self._texts is None:
            from textembed.corpus.reader import Reader

            parts = Reader(self.settings, cut).parts(self.sources)
        else:
            parts = string_parts(self._texts, cut, self.settings.block_size)
        for number, part in enumerate(parts):
            part.number = number
            part.tally = skipped if self.settings.skip else None
            yield part

    def begin_pass(self) -> Skipped:
        """Start counting bad records from zero, for a pass that `parts` or a cluster makes."""
        self._skipped = Skipped()
        return self._skipped


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


CorpusLike = Corpus | StrPath | Iterable[StrPath]


def as_corpus(source: CorpusLike, *, exclude: Iterable[StrPath] = ()) -> Corpus:
    """`source` itself, or the corpus of a path or of several, without `exclude`."""
    from pathlib import Path

    try:
        return source if isinstance(source, Corpus) else Corpus(source, exclude=map(Path, exclude))
    except InputError as error:
        raise InputError(f"{error} (a string is read as a path; for texts, use Corpus.from_texts)") from None

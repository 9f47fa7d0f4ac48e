"""Cut documents into chunks that fit a token budget."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

from textembed.budgeting._ruler import Ruler
from textembed.budgeting._slicer import Slicer
from textembed.budgeting.documents import Document, read_documents
from textembed.corpus.block import Progress
from textembed.corpus.corpus import CorpusLike, as_corpus
from textembed.corpus.provenance import Provenance
from textembed.engine.encoding._encoder import allows_special, skips_unknown
from textembed.engine.encoding.encoders import Encoders
from textembed.errors import UsageError
from textembed.support.scalars import plain_arguments
from textembed.tokenizer import Tokenizer

Keep = Literal["all", "first", "last"]


class Chunk(NamedTuple):
    """`text` is `document[start:end]`, in characters, and encodes to `tokens` IDs.

    Documents count from 0, skipped records too. `line` is that of the chunk's record in `source`, or in a text file
    that of its first character. `fields` are those of the record that were asked for.
    """

    text: str
    start: int
    end: int
    tokens: int
    document: int
    source: str
    line: int
    fields: dict[str, Any]


class Chunker:
    """Cuts text into chunks of at most `size` tokens, markers included, at the best boundary that there is.

    Without `overlap` a document's chunks join to it exactly; with it, each repeats up to that many tokens of the
    one before. The other options are those of `Tokenizer.encode`.
    """

    @plain_arguments
    def __init__(
        self,
        tokenizer: Tokenizer,
        size: int,
        *,
        overlap: int = 0,
        allow_special: bool = False,
        template: bool = True,
        unknown: Literal["token", "skip"] = "token",
    ) -> None:
        self._tokenizer = tokenizer
        self._remake = partial(
            Chunker, tokenizer, size, overlap=overlap, allow_special=allow_special, template=template, unknown=unknown
        )
        self._encoders = Encoders(tokenizer._tables, allow_special=allows_special(allow_special))
        self._skips = skips_unknown(unknown)
        self._markers = sum(map(len, tokenizer.markers)) if template else 0
        self._room = size - self._markers
        self._overlap = overlap
        beside = f" beside the {self._markers} markers" if self._markers else ""
        if self._room < 1:
            raise UsageError(f"a size of {size} leaves no room for text{beside}")
        if not 0 <= overlap < self._room:
            raise UsageError(
                f"the overlap must be from 0 to {self._room - 1} at a size of {size}{beside}, not {overlap}"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()

    def split(self, text: str) -> list[Chunk]:
        """The chunks of one document. An empty one has none."""
        return list(self._chunks([Document(text, Provenance("<text>", 1, 0, {}))], "all"))

    def split_corpus(
        self,
        corpus: CorpusLike,
        *,
        keep: Keep = "all",
        fields: Iterable[str] = (),
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Chunk]:
        """The chunks of every document, or its first or last one that has text. A long document is never held whole.

        With `keep`, every document gives one chunk, so an empty one gives an empty chunk. `threads` read ahead.
        """
        if keep not in ("all", "first", "last"):
            raise UsageError(f"keep must be 'all', 'first' or 'last', not {keep!r}")
        corpus = as_corpus(corpus)
        self._encoders.memo.expect(corpus.rough_size)
        yield from self._chunks(read_documents(corpus, fields, threads, progress), keep)

    def _chunks(self, documents: Iterable[Document], keep: Keep) -> Iterator[Chunk]:
        encoder = self._encoders.take()
        slicer = Slicer(self._tokenizer, Ruler(encoder, self._skips), Chunk, self._room, self._overlap, self._markers)
        for document in documents:
            if keep == "all":
                yield from slicer.chunks(document)
                continue
            source, line, number, fields = document.provenance
            chosen = Chunk("", 0, 0, self._markers, number, source, line, fields)
            for chunk in slicer.chunks(document):
                if not chosen.text or not chunk.text.isspace():
                    chosen = chunk
                if keep == "first" and not chosen.text.isspace():
                    break
            yield chosen
        self._encoders.give_back(encoder)

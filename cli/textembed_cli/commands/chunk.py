from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Literal

from textembed.corpus.provenance import beside
from textembed.errors import UsageError
from textembed.ids._text import escaped
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import (
    EncodingOptions,
    FormatOption,
    KeptFields,
    TextInput,
    Threads,
    VocabularyOrModel,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.streams import only_printing

if TYPE_CHECKING:
    from textembed import Chunk

RECORD = b'{"text": "%b", "start": %d, "end": %d, "tokens": %d, "document": %d, "source": %b, "line": %d%b}'


def chunk(
    *,
    source: TextInput,
    size: Annotated[int, Option("--size", min=1, metavar="N", help="The most tokens in a chunk, markers included.")],
    overlap: Annotated[
        int, Option("--overlap", min=0, metavar="K", help="Repeat up to K tokens of the chunk before.")
    ] = 0,
    first: Annotated[bool, Option("--first", help="Print only the text of each document's first chunk.")] = False,
    last: Annotated[bool, Option("--last", help="Print only the text of each document's last chunk.")] = False,
    fields: KeptFields = None,
    vocabulary: VocabularyOrModel,
    encoding: EncodingOptions,
    format: FormatOption = None,
    threads: Threads = None,
) -> None:
    """Cut text into chunks that fit a token budget.

    A chunk is a slice of the text that ends before a heading, or at a paragraph, a sentence, a line or a word, where
    it can. Piped, each is a line of JSON: text, start and end (in characters), tokens, document (from 0), source and
    line. It needs a vocabulary, and never assumes the built-in one.

    Examples:
      textembed chunk -i book.txt --size 512 -v gpt2 > chunks.jsonl
      textembed chunk -i docs/ --size 256 --overlap 32 -v gpt-4o
      textembed chunk -i posts.jsonl --size 256 --keep url -v gpt2
      textembed chunk -i prompt.txt --size 4000 --first -v gpt2
    """
    from textembed.budgeting.chunking import Chunker

    if first and last:
        raise UsageError("give --first or --last, not both")
    corpus = source.open()
    tokenizer = vocabulary.load(must_be_named=True)
    chunker = Chunker(tokenizer, size, overlap=overlap, **encoding.keywords)
    chosen = output.choose_format(format)
    keep: Literal["all", "first", "last"] = "first" if first else "last" if last else "all"
    with only_printing(), ProgressBar("Chunking", beside_output=chosen != "table") as progress:
        chunks = chunker.split_corpus(corpus, keep=keep, fields=fields or (), threads=threads, progress=progress)
        if chosen == "table":
            from textembed_cli.views.counts import chunk_table

            table = chunk_table(chunks, title=f"Chunks of up to {output.plural(size, 'token')} · {tokenizer.name}")
        elif chosen == "plain" and keep != "all" and not fields:
            _print_texts(chunks)
        else:
            output.write_encoded(map(_as_json, chunks), chosen)
    if chosen == "table":
        from textembed_cli.views import screen

        screen.show(table)
    output.report_losses(corpus)


def _as_json(chunk: "Chunk") -> bytes:
    """The json module would take a third of a run."""
    text, start, end, tokens, document, source, line, fields = chunk
    kept = _kept_keys(*fields) % tuple(map(output.as_json, fields.values())) if fields else b""
    return RECORD % (escaped(text.encode()), start, end, tokens, document, _source_as_json(source), line, kept)


@lru_cache(1)
def _kept_keys(*names: str) -> bytes:
    """A format with a place for the value of each."""
    from textembed import Chunk

    keys = map(output.as_json, beside(Chunk._fields[:-1], dict.fromkeys(names)))
    return b"".join(b", " + key.replace(b"%", b"%%") + b": %b" for key in keys)


_source_as_json = lru_cache(1)(output.as_json)


def _print_texts(chunks: Iterator["Chunk"]) -> None:
    """One text is printed exactly, and several end in a newline each."""
    number = 0
    for number, chunk in enumerate(chunks):
        output.write("\n" + chunk.text if number else chunk.text)
    if number:
        output.write("\n")

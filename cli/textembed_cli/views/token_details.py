"""`encode --offsets` and `--pair`: IDs with a further value for each token."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from textembed.budgeting.counting import count_tokens
from textembed.corpus import Corpus
from textembed.ids.stream import IdCounts
from textembed.tokenizer import Tokenizer
from textembed_cli import output

if TYPE_CHECKING:
    from textembed.spec import Side

# "ids", and "offsets" or "type_ids".
Details = dict[str, list[Any]]


def print_details(
    tokenizer: Tokenizer, corpus: Corpus, seconds: list[str], format: output.Format, **options: Any
) -> IdCounts:
    """With `seconds`, the second text of each document's pair; without, offsets."""
    counts = IdCounts()
    if seconds:
        documents = _pairs(tokenizer, corpus, seconds, counts, **options)
    else:
        documents = _offsets(tokenizer, corpus, counts, **options)
    if format == "table":
        from textembed_cli.views.documents import show_details

        show_details(tokenizer, documents)
    elif format == "plain":
        for number, details in enumerate(documents):
            if seconds:
                output.write(" ".join(map(str, details["ids"])) + "\n")
            else:
                tokens = zip(details["ids"], details["offsets"], strict=True)
                output.write("".join(f"{number}\t{id}\t{start}\t{end}\n" for id, (start, end) in tokens))
    else:
        output.write_records(documents, format)
    return counts


def _pairs(
    tokenizer: Tokenizer, corpus: Corpus, seconds: list[str], counts: IdCounts, **options: Any
) -> Iterator[Details]:
    batch = tokenizer.encode_batch(corpus.documents(), pairs=seconds, **options)
    counts.unknown, counts.truncated = batch.unknown, batch.truncated
    for ids, types in zip(batch, batch.type_ids or (), strict=True):
        yield {"ids": ids.tolist(), "type_ids": types.tolist()}


def _offsets(
    tokenizer: Tokenizer,
    corpus: Corpus,
    counts: IdCounts,
    *,
    max_len: int | None,
    truncate: bool,
    truncate_side: "Side | None",
    **options: Any,
) -> Iterator[Details]:
    limit = tokenizer._length_limit(options["template"], max_len, truncate, truncate_side)
    for number, text in enumerate(corpus.documents()):
        ids, offsets = tokenizer.encode_with_offsets(text, **options)
        if limit:
            kept = limit.apply_to_list(range(len(ids)), f"document {number + 1}")
            ids, offsets = [ids[at] for at in kept], [offsets[at] for at in kept]
            counts.truncated = limit.truncated
        counts.unknown += sum(id == tokenizer.unknown_id for id in ids)
        if options["unknown"] == "skip" and tokenizer.unknown_id is None:
            # Dropped text leaves no ID to count.
            counts.unknown += count_tokens(tokenizer, Corpus.from_texts([text]), **options).unknown
        yield {"ids": ids, "offsets": offsets}

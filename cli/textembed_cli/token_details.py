"""`encode --offsets` and `--pair`: IDs with a further value for each token."""

from array import array
from collections.abc import Iterator
from typing import Any

from textembed.budgeting.counting import count_tokens
from textembed.corpus import Corpus
from textembed.errors import InputError, UsageError
from textembed.ids.block import IdBlock
from textembed.ids.length_limit import LengthLimit, length_limit
from textembed.ids.stream import IdCounts
from textembed.tokenizer import Tokenizer
from textembed_cli import output

# "ids", and "offsets" or "type_ids".
Details = dict[str, list[Any]]


def print_details(
    tokenizer: Tokenizer, corpus: Corpus, seconds: list[str], format: output.Format, **options: Any
) -> IdCounts:
    """With `seconds`, the second text of each document's pair; without, offsets."""
    counts = IdCounts()
    documents = _encode(tokenizer, corpus, seconds, counts, **options)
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


def _encode(
    tokenizer: Tokenizer,
    corpus: Corpus,
    seconds: list[str],
    counts: IdCounts,
    *,
    max_len: int | None,
    truncate: bool,
    **options: Any,
) -> Iterator[Details]:
    limit = length_limit(tokenizer, max_len, truncate, options["template"])
    texts = list(corpus.documents()) if seconds else corpus.documents()
    if isinstance(texts, list) and len(texts) != len(seconds):
        raise UsageError(f"give one --pair for each document: there are {len(seconds)} for {len(texts)}")
    for number, text in enumerate(texts):
        details: Details = {}
        if seconds:
            details["ids"], details["type_ids"] = tokenizer.encode_pair(text, seconds[number], **options)
        else:
            details["ids"], details["offsets"] = tokenizer.encode_with_offsets(text, **options)
        if max_len and seconds and len(details["ids"]) > max_len:
            raise InputError(
                f"pair {number + 1} has {len(details['ids']):,} tokens, more than --max-len {max_len}; "
                "shorten one of its texts, with chunk --first for example"
            )
        if limit:
            kept = _positions_within(limit, len(details["ids"]), f"document {number + 1}")
            details = {name: [values[at] for at in kept] for name, values in details.items()}
            counts.truncated = limit.truncated
        counts.unknown += details["ids"].count(tokenizer.unknown_id)
        if options["unknown"] == "skip" and tokenizer.unknown_id is None:
            # Dropped text leaves no ID to count.
            both = Corpus.from_texts([text, *seconds[number : number + 1]])
            counts.unknown += count_tokens(tokenizer, both, **options).unknown
        yield details


def _positions_within(limit: LengthLimit, length: int, place: str) -> memoryview:
    positions = IdBlock(memoryview(array("I", range(length))), memoryview(array("q", [length])))
    return limit.apply(positions, lambda _: place).ids

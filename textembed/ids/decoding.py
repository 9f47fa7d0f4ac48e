"""Decode a stream of documents, and print them as text or JSON."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

from textembed.errors import InputError, UsageError
from textembed.ids.block import IdBlock
from textembed.native._json_string import escaped

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

# The punctuation in: start open text close between open text close end.
_STYLES = {
    "plain": (b"", b"", b"", b"\n", b""),
    "jsonl": (b"", b'{"text": "', b'"}\n', b"", b""),
    "json": (b"[", b'"', b'"', b",\n ", b"]\n"),
}


def print_texts(
    tokenizer: "Tokenizer",
    blocks: Iterable[IdBlock],
    write: Callable[[bytes], object],
    *,
    style: Literal["plain", "jsonl", "json"] = "plain",
    skip_special: bool = False,
) -> int:
    """Hand `write` the text of the documents that `read_ids` or `parse_ids` gives, and return their number.

    In plain style one document is its exact bytes, and several end in a newline each. jsonl gives `{"text": ...}`
    lines and json a list of strings; both have U+FFFD where the IDs hold only part of a character.
    """
    if style not in _STYLES:
        raise UsageError(f"unknown style {style!r}; choose from {', '.join(_STYLES)}")
    start, opening, closing, between, end = _STYLES[style]
    stream = tokenizer.decode_stream(skip_special=skip_special)
    spell = str.encode if style == "plain" else lambda text: escaped(text.encode())
    step = stream.step_bytes if style == "plain" else lambda ids: spell(stream.step(ids))
    documents, is_open = 0, False
    parts = [start]
    for block in blocks:
        try:
            for ids, ends_here in block.segments():
                if not is_open:
                    parts.append(between + opening if documents else opening)
                parts.append(step(ids))
                if ends_here:
                    parts.append(spell(stream.finish()) + closing)
                    documents += 1
                is_open = not ends_here
        except InputError as error:
            raise InputError(f"document {documents + 1}: {error}") if documents else error from None
        write(b"".join(parts))
        parts.clear()
    write(b"".join([*parts, between if style == "plain" and documents > 1 else end]))
    return documents

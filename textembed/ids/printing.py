"""Print a corpus's IDs, or the text that IDs decode to, in plain style or as JSON."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, Unpack

from textembed.corpus import CorpusLike
from textembed.errors import InputError, UsageError
from textembed.ids._text import escaped, print_documents
from textembed.ids.block import IdBlock
from textembed.ids.stream import EncodeOptions, IdCounts, IdStream

if TYPE_CHECKING:
    from textembed.spec import Side
    from textembed.tokenizer import Tokenizer

Write = Callable[[bytes | memoryview], object]


class _Style:
    """The punctuation in: start open ID separator ID close between open ... close end."""

    def __init__(self, start: bytes, open: bytes, separator: bytes, close: bytes, between: bytes, end: bytes) -> None:
        self.start, self.end = start, end
        self.open, self.separator = open, separator
        self.reopen = between + open
        self.boundary = close + self.reopen

    def body(self, block: IdBlock) -> memoryview:
        """The block from its first ID to its last, and the closing bracket if a document ends there."""
        text = memoryview(print_documents(block.ids, block.ends, self.separator, self.boundary))
        return text[: len(text) - len(self.reopen)] if block.ends and not block.unfinished else text

    def join(self, bodies: Iterable[tuple[IdBlock, memoryview]], write: Write) -> None:
        begun, earlier = False, 0
        for block, body in bodies:
            if not block.ends and not block.unfinished:
                continue
            if not block.continued:
                write(self.reopen if begun else self.start + self.open)
            elif earlier and (block.ends[0] if block.ends else len(block.ids)):
                write(self.separator)
            write(body)
            begun, earlier = True, block.carried(earlier)
        write(self.end if begun else self.start + self.end)


class _MaskedStyle(_Style):
    """Each conversation is an object with its IDs and its mask."""

    def body(self, block: IdBlock) -> memoryview:
        bodies = []
        for ids, mask in block.masked():
            flags = bytearray(b"0, ") * len(mask)
            flags[::3] = bytes(mask).translate(_DIGITS)
            numbers = print_documents(ids, block.ends[:0], self.separator, b"")
            bodies.append(b"".join((numbers, b'], "loss_mask": [', flags[:-2], self.boundary)))
        return memoryview(b"".join(bodies))[: -len(self.reopen)]


_DIGITS = bytes.maketrans(b"\0\1", b"01")
_MASKED_STYLES = {
    "jsonl": _MaskedStyle(b"", b'{"ids": [', b", ", b"]}\n", b"", b""),
    "json": _MaskedStyle(b"[", b'{"ids": [', b", ", b"]}", b",\n ", b"]\n"),
}
_STYLES = {
    "plain": _Style(b"", b"", b" ", b"\n", b"", b""),
    "jsonl": _Style(b"", b"[", b", ", b"]\n", b"", b""),
    "json": _Style(b"[", b"[", b", ", b"]", b",\n ", b"]\n"),
}
# The punctuation in: start open text close between open text close end.
_TEXT_STYLES = {
    "plain": (b"", b"", b"", b"\n", b""),
    "jsonl": (b"", b'{"text": "', b'"}\n', b"", b""),
    "json": (b"[", b'"', b'"', b",\n ", b"]\n"),
}


def _check_style(style: str) -> None:
    if style not in _STYLES:
        raise UsageError(f"unknown style {style!r}; choose from {', '.join(_STYLES)}")


def print_ids(
    tokenizer: "Tokenizer",
    corpus: CorpusLike,
    write: Write,
    *,
    style: Literal["plain", "jsonl", "json"] = "plain",
    pad: bool = False,
    pad_id: int | None = None,
    pad_side: "Side | None" = None,
    **options: Unpack[EncodeOptions],
) -> IdCounts:
    """Hand `write` a line for each document: `1 2` (plain), `[1, 2]` (jsonl), or such lists in one list (json).

    In JSON, a conversation is `{"ids": [1, 2], "loss_mask": [0, 1]}`.
    """
    _check_style(style)
    stream, chosen = IdStream(tokenizer, corpus, masks=style != "plain", **options), _STYLES[style]
    if options.get("chat") and style != "plain":
        chosen = _MASKED_STYLES[style]
    if pad or pad_side or pad_id is not None:
        from textembed.ids.padding import Padded, padding_for, refuse_conversations

        refuse_conversations(options.get("chat"))
        with Padded(stream, padding_for(tokenizer, pad, pad_id, pad_side)) as rows:
            chosen.join(((block, chosen.body(block)) for block, _ in rows), write)
    else:
        chosen.join(stream.map(chosen.body), write)
    return stream.counts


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
    _check_style(style)
    start, opening, closing, between, end = _TEXT_STYLES[style]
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

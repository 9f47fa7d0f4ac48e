"""Tell JSONL, JSON and plain text apart by how they start, and divide a JSON file into its records."""

from collections.abc import Iterator

from textembed.corpus.limits import BLOCK_SIZE
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source
from textembed.corpus.sources.streams import Stream
from textembed.errors import InputError, UsageError, option
from textembed.native._buffers import Buffer

# Most files show in their first bytes that they are not JSON. The first record is checked as far as the second size.
_GLANCE, _HEAD = 64, 1 << 16


def settle_format(source: Source, stream: Stream, settings: Settings) -> None:
    """Correct `source.format` if the text starts with a JSON record. Files are often named for the other layout."""
    is_open = source.is_doubtful or source.format in ("json", "jsonl")
    if not is_open or settings.input_format or source.stop is not None:
        return
    if stream.peek(_GLANCE).lstrip()[:1] not in b"[{" or not (found := _layout(stream.peek(_HEAD))):
        return
    if source.format == "text" and (source.suffix == ".txt" or settings.separator):
        raise UsageError(
            f"{source.name} may be {found.upper()} or plain text; "
            f"pass {option('input_format', found)} for its records, or {option('input_format', 'text')}"
        )
    source.format = found


def _layout(head: bytes) -> str | None:
    from textembed.corpus.formats._json_record import first_record_end

    text = head.lstrip()
    is_array = text.startswith(b"[")
    text = text.removeprefix(b"[").lstrip()
    window = Buffer()
    window.extend(text)
    end = text.startswith(b"{") and first_record_end(window, len(head) < _HEAD)
    record, rest = text[:end].rstrip(), text[end:]
    # A template's `{}` opens no record, and neither does an object that prose follows on the same line.
    is_cut = len(head) == _HEAD and len(rest) < len("-Infinity")
    ends_well = rest[:1] in b",]" if is_array else rest[:1] in b",{" or b"\n" in text[len(record) : end]
    if b'"' not in record or not (ends_well or is_cut):
        return None
    is_crowded = rest.startswith(b"{") and b"\n" not in text[len(record) : end]
    return "json" if is_array or is_crowded or b"\n" in record else "jsonl"


def divided(stream: Stream) -> Stream:
    """The same JSON, with a mark after each record and without the array around them."""
    from textembed.corpus.formats._json_record import Divider

    def chunks() -> Iterator[memoryview]:
        divider, more = Divider(), True
        while more:
            chunk = Buffer(BLOCK_SIZE // 4)
            more = stream.fill(chunk, BLOCK_SIZE // 4)
            yield memoryview(divider.divide(chunk))
        if divider.is_inside:
            raise InputError(
                f"{stream.name} ends before its JSON does: it is cut off, or has a stray quote or bracket "
                f"(for plain text, pass {option('input_format', 'text')})"
            )

    return Stream.of_chunks(chunks(), stream.name, stream.offset)

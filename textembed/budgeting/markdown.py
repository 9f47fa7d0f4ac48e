"""Find the parts of Markdown that a chunk should not end in, as the text streams by.

    ## Heading⏎⏎|The       a heading is tied to the first character after it
    ```⏎ ... ```⏎          a code fence
    | a | b |⏎             a row of a table

The tests hold this to markdown-it-py. That parser needs a whole document, and takes longer than all of chunking does.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from textembed.budgeting.boundaries import LOOKAHEAD, chunk_ends, line_ends

# Files that may hold Markdown. In any other, `#` and `|` mean something else.
SUFFIXES = {".md", ".markdown", ".mdx", ".qmd", ".rmd", ".txt", ""}
# A longer line is ordinary text.
LONGEST_LINE = 1 << 12
ENDLESS = 1 << 62

# Quotes and list items may hold each of these.
_INDENT = r"[ \t>]*+"
_OPENING = re.compile(
    rf"""\n(?={_INDENT}[-`~#|=:*+\d])(?:
        {_INDENT}(?:(?:[-*+]|\d{{1,9}}[.)])[ ]++)?(?P<fence>`{{3,}}+(?![^\n]*`)|~{{3,}}+)
      | [ >]{{0,3}}+(?P<level>\#{{1,6}})(?=\s)
      | [ ]{{0,3}}+(?P<underline>=++|--++)[ \t\r]*+(?=\n)
      | {_INDENT}(?P<table>(?=[^\n]*\|)\|?[ \t]*+:?-++:?[ \t]*+(?:\|[ \t]*+:?-++:?[ \t]*+)*+\|?[ \t\r]*+(?=\n))
    )""",
    re.VERBOSE,
)
_ROW = re.compile(rf"\n{_INDENT}(?!\#{{1,6}}\s|```|~~~)[^\s][^\n]*+(?=\n)")
_BLANK = re.compile(r"\s*")


class Span(NamedTuple):
    """A chunk should not end after `start` and before `stop`. Only a heading has a `level`."""

    start: int
    stop: int
    level: int = 0


class Outline:
    """The spans of one document, in order, counted from its first character."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        # The last whole line and the unfinished one, after a newline that stands at `_origin`.
        self._text, self._origin, self._scanned = "\n", -1, 0
        # What the text at `_scanned` is part of.
        self._closing: re.Pattern[str] | None = None
        self._in_table = self._after_heading = False

    @property
    def is_in_fence(self) -> bool:
        return self._closing is not None

    def read(self, part: str) -> None:
        """The document's next part. After the last comes a newline."""
        text = self._text + part
        end = text.rfind("\n")
        self._scan(text, end)
        kept = max(text.rfind("\n", 0, end), end - LONGEST_LINE, 0)
        if len(text) - end > LONGEST_LINE:
            kept = end = len(text)
        self._text, self._origin, self._scanned = text[kept:], self._origin + kept, max(end - kept, 0)

    def _scan(self, text: str, end: int) -> None:
        """Each line is matched from the newline before it, and `end` is the newline after the last."""
        at, origin, spans = self._scanned, self._origin, self.spans
        while at < end:
            if self._after_heading:
                content = _BLANK.match(text, at, end + 1).end()  # type: ignore[union-attr]
                self._after_heading = content > end
                spans[-1] = Span(spans[-1].start, origin + content + 1, spans[-1].level)
            if self._closing:
                if not (match := self._closing.search(text, at, end + 1)):
                    return
                at, self._closing = match.end(), None
                spans[-1] = Span(spans[-1].start, origin + at + 1)
            elif self._in_table and (match := _ROW.match(text, at, end + 1)):
                spans.append(Span(origin + at + 1, origin + match.end() + 1))
                at = match.end()
            else:
                self._in_table = False
                if not (match := _OPENING.search(text, at, end + 1)):
                    return
                at = text.index("\n", match.end())
                self._open(match, text, at)

    def _open(self, match: re.Match[str], text: str, line_end: int) -> None:
        start, stop, spans = self._origin + match.start() + 1, self._origin + line_end + 1, self.spans
        if fence := match["fence"]:
            self._closing = re.compile(rf"\n{_INDENT}{fence}{fence[0]}*+[ \t\r]*+(?=\n)")
            spans.append(Span(start, ENDLESS))
        elif match["level"]:
            self._after_heading = True
            spans.append(Span(start, stop + 1, len(match["level"])))
        else:
            # The line before is the heading's text, or the table's first row, unless it belongs to something else.
            before = text.rfind("\n", 0, match.start()) + 1
            is_taken = spans and spans[-1].stop >= start
            if not before or text[before : match.start() + 1].isspace() or is_taken:
                return
            self._in_table, self._after_heading = bool(match["table"]), not match["table"]
            level = 0 if match["table"] else 1 + match["underline"].startswith("-")
            spans.append(Span(self._origin + before, stop + bool(level), level))

    def forget(self, end: int) -> None:
        """No chunk will start before `end` again."""
        del self.spans[: max(bisect_left(self.spans, (end,)) - 1, 0)]

    def chunk_ends(
        self, text: str, origin: int, start: int, limit: int, fits: Callable[[str], bool]
    ) -> Iterator[int] | None:
        """As `boundaries.chunk_ends`, for `text` that starts at `origin`. None where it has no Markdown."""
        spans = self.spans
        first, last = bisect_right(spans, (origin + start,)), bisect_left(spans, (origin + limit + LOOKAHEAD,))
        if first and spans[first - 1].stop > origin + start:
            first -= 1
        return _ends(text, origin, start, limit, spans[first:last], fits) if first < last else None


def _ends(
    text: str, origin: int, start: int, limit: int, spans: list[Span], fits: Callable[[str], bool]
) -> Iterator[int]:
    """`spans` count from the document's start, and all else from `origin`."""

    def around(end: int) -> Span | None:
        before = bisect_left(spans, (origin + end,)) - 1
        return spans[before] if before >= 0 and origin + end < spans[before].stop else None

    third = (2 * start + limit) // 3
    if headings := [span for span in spans if span.level and third < span.start - origin <= limit]:
        headings.sort(key=lambda span: (span.level, -span.start))
        yield from filterfalse(around, (span.start - origin for span in headings))
    if not (full := around(limit)):
        yield from filterfalse(around, chunk_ends(text, start, limit))
    else:
        # What does not fit goes to the next chunk, with the headings above it.
        end = begins = full.start - origin
        while heading := around(end):
            end = heading.start - origin
        # To leave a chunk very short is worth it only for what then stays whole.
        stop = full.stop - origin
        moves = end > third or full.level or (begins > start and stop <= len(text) and fits(text[begins:stop]))
        if moves and end > start:
            yield end
            yield from filterfalse(around, chunk_ends(text, start, end - 1))
        elif moves and not full.level:
            yield begins
        yield from (end for end in line_ends(text, start, limit) if end > begins + 1)
    yield from chunk_ends(text, start, limit)

"""The places where a chunk may end, from the best to the worst.

    Dear Ada,⏎⏎|The ring fell.| It rolled⏎|under| the door-|mat
      paragraph       sentence        line  word  punctuation

Line breaks stay with the text before them. A space goes with the word after it, as it does in a token.
"""

import re
import unicodedata
from collections.abc import Iterator

# A word of up to this many characters is split only where it cannot fit a chunk of its own.
LONGEST_WORD = 64


def _last(boundary: str) -> re.Pattern[str]:
    """Matches up to the last such boundary that some character follows."""
    return re.compile(rf".*(?:{boundary})(?=.)", re.DOTALL)


_CLOSERS = r"""["'”’»)\]」』）]{0,3}+"""
_LINE_END = r"[ \t\r]{0,8}\n"
_PARAGRAPH = _last(rf"\n{_LINE_END}")
# Full-width marks need no space after them.
_SENTENCE = _last(
    rf"[.!?…؟।。！？](?:{_CLOSERS}(?:{_LINE_END}|(?=\s)(?!{_LINE_END}))|(?<=[。！？]){_CLOSERS}(?![\s。！？]))"
)
# A full stop after one of these ends no sentence: a title, an initial, the last letter of "e.g.", or a list's number.
_SHORTENED = (
    "Mr|Mrs|Ms|Mx|Dr|Prof|Rev|Hon|Fr|St|Mt|Sr|Sra|Jr|Gen|Col|Capt|Lt|Sgt|Gov|Sen|Rep|Mme|Mlle|Hr|Nr|No|Vol|"
    "[Ff]igs?|[Ee]qs?|[Cc]h|[Ss]ec|[Aa]pprox|vs|cf|pp|ca|al|bzw|vgl"
)
_ABBREVIATION = re.compile(rf"(?:(?<![\w'’])(?:{_SHORTENED}|[A-HJ-Za-zÀ-ӿ])|(?<![^\n]) {{0,8}}\d+)\.\Z")
_LINE = _last(r"\n")
_WORD = _last(r"\S(?=\s)|[，、；：]")
_PUNCTUATION = _last(r"[ \t!-/:-@\[-`{-~]")
_LINE_ENDS = re.compile(rf"(?:{_LINE_END}){{1,4}}")
_WORD_START = re.compile(r"(?<=\n)|(?<=\S)(?=[ \t])|(?<=[，、；：。！？])")
_JOINER = "\u200d"
# A reader sees one character where there may be this many code points: a family emoji, say.
_LONGEST_CLUSTER = 16

# How far past `limit` the text must be at hand.
LOOKAHEAD = 48


def chunk_ends(text: str, start: int, limit: int) -> Iterator[int]:
    """Ends to try, best first, for a chunk that adds text from `start` on and is full at `limit`.

    A boundary is worth up to half of the chunk, and keeping a sentence whole up to two thirds. Line breaks just
    past `limit` are tried too, because they may cost nothing. The last end is `limit` itself.
    """
    limit = min(limit, len(text) - 1)
    if limit <= start:
        return
    half = (start + limit) // 2
    near = max(start, min(half, limit - LONGEST_WORD))
    breaks = _LINE_ENDS.match(text, limit)
    reach = breaks.end() if breaks else limit
    for boundary, first, last in (
        (_PARAGRAPH, half, reach),
        (_SENTENCE, (2 * start + limit) // 3, reach),
        (_LINE, half, reach),
        (_WORD, near, limit),
        (_PUNCTUATION, half, limit),
    ):
        while match := boundary.match(text, first, last + 1):
            last = match.end() - 1
            if text[last] != "." or not _goes_on(text, start, last + 1, is_sentence=boundary is _SENTENCE):
                yield last + 1
    for end in range(limit, max(start, limit - _LONGEST_CLUSTER), -1):
        if not _joins(text[end - 1], text[end]):
            yield end
    yield limit


def _goes_on(text: str, start: int, end: int, *, is_sentence: bool) -> bool:
    """Whether the full stop before `end` only shortens a word. Where text has capitals, a sentence starts with one."""
    if _ABBREVIATION.search(text, max(end - 12, 0), end):
        return True
    return is_sentence and text[end + 1 : end + 2].islower() and not text[start:end].islower()


def line_ends(text: str, start: int, limit: int) -> Iterator[int]:
    """Ends to try inside code, where a full stop means nothing: after an empty line, or else after any."""
    for boundary, first in (_PARAGRAPH, (start + limit) // 2), (_LINE, start):
        last = limit
        while match := boundary.match(text, first, last + 1):
            yield match.end()
            last = match.end() - 1


def _joins(before: str, after: str) -> bool:
    is_skin_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    return (
        unicodedata.category(after).startswith("M")
        or is_skin_tone
        or _JOINER in (before, after)
        or before + after == "\r\n"
    )


def overlap_starts(text: str, earliest: int) -> Iterator[int]:
    """Starts to try, best first, for the part of a chunk to repeat: those of words, or any where there are none."""
    end = len(text)
    starts = (match.start() for match in _WORD_START.finditer(text, earliest) if match.start() < end)
    first = next(starts, None)
    if first is not None and first - earliest <= LONGEST_WORD:
        yield first
        yield from starts
    else:
        yield from (start for start in range(earliest, end) if not _joins(text[start - 1], text[start]))

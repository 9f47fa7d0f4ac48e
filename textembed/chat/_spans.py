"""Find the spans that are trained on in a rendering, given the shape of its template's turns. See masks.py."""

import re
from typing import Any

import cython
from cython.cimports.libc.string import memchr, memcmp
from cython.cimports.textembed.chat._traced import ASSISTANT_TURN, CALLING_TURN, GENERATED, GIVEN, TEMPLATE, USER_TURN
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._utf8 import skip_white_space

from textembed.errors import InputError

TAG = re.compile(rb"<[^<>\s]+>|\[[^\[\]\s]+\]")
ADD_TAGS = "use a template that has {% generation %} and {% endgeneration %} around it"


class UncertainMaskError(InputError):
    """Its arguments are the reason, and the remedy if that is not to add tags."""

    def __str__(self) -> str:
        reason, remedy = (*self.args, ADD_TAGS)[:2]
        return f"cannot tell for certain what the assistant generates: {reason}; {remedy}"


@cython.final
@cython.cclass
class Spans:
    rendering: Any
    # These two point into the rendering.
    text: Bytes
    sources: Bytes
    size: Size

    def __init__(self, rendering: Any) -> None:
        text: bytes = rendering.text
        sources: bytes = rendering.sources
        self.rendering, self.text, self.sources, self.size = rendering, text, sources, len(text)

    def find(self, shape: Any) -> list[Any]:
        turns: list[Any] = self.rendering.turns
        spans: list[Any] = []
        follows_user: cython.bint = False
        mark: cython.int
        start: Size
        end: Size
        number: Size
        for number in range(len(turns)):
            mark, start, end, inner = turns[number]
            if mark < ASSISTANT_TURN:
                follows_user = mark == USER_TURN
            # A loop that only looks through the messages may still leak its indentation.
            elif not self.is_blank(start, end) or self.has(GENERATED, start, end):
                # Some templates leave the header out for tool calls, and for turns that continue another.
                start = self.after_header(shape, start, end, follows_user and mark != CALLING_TURN)
                start = self.around_results(inner, start, spans)
                if number + 1 == len(turns):
                    end = self.end_of_last(shape, start, end)
                elif shape.is_open and turns[number + 1][0] < ASSISTANT_TURN:
                    end = self.after_tag(end)
                end = self.without(shape.trailer, start, end)
                while end > start and self.sources[end - 1] == TEMPLATE and self.text[end - 1] in b" \t\r\n":
                    end -= 1
                if end > start:
                    spans.append((start, end))
                follows_user = False
        return spans

    def check(self, spans: list[Any]) -> None:
        done: Size = 0
        start: Size
        end: Size
        for start, end in spans:
            if self.has(GIVEN, start, end):
                raise UncertainMaskError("the template writes another's words inside the assistant's turn")
            if self.has(GENERATED, done, start):
                break
            done = end
        if self.has(GENERATED, done, self.size):
            raise UncertainMaskError("the template writes the assistant's words outside its turn")

    @cython.cfunc
    def after_header(self, shape: Any, start: Size, end: Size, is_needed: cython.bint) -> Size:
        for header in shape.headers:
            if self.writes(header, start, end):
                return start + len(header)
        if shape.opening and (is_needed or self.writes(shape.opening, start, end)):
            raise UncertainMaskError("a reply does not begin as the template's generation prompt does")
        return start

    @cython.cfunc
    def around_results(self, inner: list[Any], start: Size, spans: list[Any]) -> Size:
        """Some templates write tools' results in the middle of the turn. Where it goes on after the last."""
        for mark, inner_start, inner_end, _ in inner:
            if mark < ASSISTANT_TURN and inner_start >= start and not self.is_blank(inner_start, inner_end):
                if inner_start > start:
                    spans.append((start, self.after_tag(inner_start)))
                start = inner_end
        return start

    @cython.cfunc
    def end_of_last(self, shape: Any, start: Size, end: Size) -> Size:
        """The generation prompt may be written in the loop's last round, and the end token after the loop."""
        stop: Size = self.without(shape.prompt, start, self.size)
        if stop <= end:
            return stop
        if shape.is_open:
            return min(self.after_tag(end), stop)
        is_ended = self.writes(shape.eos, end, stop) and self.is_blank(end + len(shape.eos), stop)
        return end + len(shape.eos) if is_ended else end

    @cython.cfunc
    def after_tag(self, position: Size) -> Size:
        tag = TAG.match(self.rendering.text, position)
        return tag.end() if tag and self.writes(tag[0], position, self.size) else position

    @cython.cfunc
    def without(self, ending: bytes, start: Size, end: Size) -> Size:
        before: Size = end - len(ending)
        return before if before >= start and self.writes(ending, before, end) else end

    @cython.cfunc
    def writes(self, words: bytes, start: Size, end: Size) -> cython.bint:
        """Whether the template itself wrote these words at `start`."""
        if start + len(words) > end or memcmp(self.text + start, cython.cast(cython.p_char, words), len(words)):
            return False
        at: Size
        for at in range(start, start + len(words)):  # noqa: SIM110
            if self.sources[at] != TEMPLATE:
                return False
        return True

    @cython.cfunc
    def has(self, source: cython.int, start: Size, end: Size) -> cython.bint:
        return start < end and memchr(self.sources + start, source, end - start) != cython.NULL

    @cython.cfunc
    def is_blank(self, start: Size, end: Size) -> cython.bint:
        return skip_white_space(self.text, start, end) >= end

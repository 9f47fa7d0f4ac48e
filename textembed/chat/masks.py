"""Find the text that the assistant generates, in the output of a template that has no generation tags.

    <|im_start|>assistant\\n Hello<|im_end|> \\n
    |------- header ------| |-- trained --|
    |---- one round of the loop over messages --|

The round gives a turn's extent. The header is what the generation prompt would have written there, which is learned
from a few sample conversations. The result is then checked against who wrote each byte, and is refused if any of the
assistant's words lie outside it, or anyone else's inside.
"""

import re
from collections.abc import Callable
from typing import Any

from textembed.chat._layout import Rendering
from textembed.chat._traced import ASSISTANT_TURN, CALLING_TURN, GENERATED, GIVEN, TEMPLATE, USER_TURN  # type: ignore[attr-defined]
from textembed.errors import InputError

Span = tuple[int, int]
Messages = list[dict[str, Any]]
# Renders messages, with or without a generation prompt. None if the template rejects them.
Render = Callable[[Messages, bool], Rendering | None]

_TAG = re.compile(rb"<[^<>\s]+>|\[[^\[\]\s]+\]")
# A header is never compared in smaller units than these, so <think> and </think> have nothing in common.
_UNITS = re.compile(_TAG.pattern + rb"|[\w\x80-\xff]+|.", re.DOTALL)


class UncertainMaskError(InputError):
    """Its arguments are the reason, and the remedy if that is not to add tags."""

    def __str__(self) -> str:
        reason, remedy, *_ = *self.args, "use a template that has {% generation %} and {% endgeneration %} around it"
        return f"cannot tell for certain what the assistant generates: {reason}; {remedy}"


class TurnShape:
    """How a template, with given variables, begins and ends the assistant's turns."""

    def __init__(self, render: Render, eos: bytes) -> None:
        self.eos = eos
        # What a turn may begin with that the assistant does not generate, the longest first.
        self.headers: list[bytes] = []
        # The first word or tag of the header of a reply to the user, if it has one.
        self.opening = b""
        # Whether a turn has no end of its own, so that the next turn's first token stops the model.
        self.is_open = False
        self.prompt = b""
        self.fault: str | None = "the template does not write a reply in a loop over the messages"
        for content in (str, lambda text: [{"type": "text", "text": text}]):
            if self.fault:
                self._learn(render, content)

    def _learn(self, render: Render, content: Callable[[str], Any]) -> None:
        def says(role: str, text: str, **more: Any) -> dict[str, Any]:
            return {"role": role, "content": content(text), **more}

        def calls(arguments: Any) -> dict[str, Any]:
            function = {"name": "look_up", "arguments": arguments}
            return says("assistant", "", tool_calls=[{"type": "function", "id": "call00001", "function": function}])

        question, answer = says("user", "#Question"), says("assistant", "Answer")
        sample = render([question, answer, question], False) or render([question, answer], False)
        if not sample or not (turn := _first_turn_after(sample, 0)) or GENERATED not in sample.sources[slice(*turn)]:
            return
        self.fault = None
        self.is_open = not sample.text[sample.sources.rfind(GENERATED) + 1 : turn[1]].strip()
        self.prompt = _generation_prompt(render, [question])
        variants = [
            answer | {"reasoning_content": "Thought"},
            says("assistant", "<think>\nThought\n</think>\nAnswer"),
            {"role": "assistant", "content": [{"type": "text", "text": "Answer"}]},
            calls({}),
            calls("{}"),
        ]
        replies = [[answer], [answer, question], *([variant] for variant in variants)]
        headers = _headers(render, [question], b"#Question", replies)
        if not self.prompt and not any(headers):
            # The template has no generation prompt, so the header is all that it puts before a plain reply.
            headers = {sample.text[turn[0] : sample.sources.find(GENERATED)].rstrip(b" ")}
        self.opening = (_UNITS.findall(min(headers, key=len, default=b"").strip()) or [b""])[0]
        result = says("tool", "#Result", name="look_up", tool_call_id="call00001")
        for call in (calls({}), calls("{}")):
            headers |= _headers(render, [question, call, result], b"#Result", replies)
        self.headers = sorted(filter(None, headers), key=len, reverse=True)

    def spans(self, rendering: Rendering) -> list[Span]:
        if self.fault:
            raise UncertainMaskError(self.fault)
        text, turns = rendering.text, rendering.turns
        spans: list[Span] = []
        previous = None
        for number, (mark, start, end, inner) in enumerate(turns):
            if mark < ASSISTANT_TURN:
                previous = mark
                continue
            if (
                text[start : start + 1].isspace()
                and text[start:end].isspace()
                and GENERATED not in rendering.sources[start:end]
            ):
                continue  # a loop that only looks through the messages, and leaks its indentation
            header = self._header_size(rendering, start, end)
            # Some templates leave the header out for tool calls, and for turns that continue another.
            needs_header = previous == USER_TURN and mark != CALLING_TURN
            if not header and self.opening and (needs_header or self._opens(rendering, start)):
                raise UncertainMaskError("a reply does not begin as the template's generation prompt does")
            start, previous = start + header, mark
            # Some templates write tools' results in the middle of the assistant's turn.
            for inner_mark, inner_start, inner_end, _ in inner:
                if inner_mark < ASSISTANT_TURN and inner_start >= start and text[inner_start:inner_end].strip():
                    if inner_start > start:
                        spans.append((start, _after_tag(rendering, inner_start)))
                    start = inner_end
            is_last = number + 1 == len(turns)
            if is_last and self.prompt and end == len(text):
                end = self._before_prompt(rendering, start, end)
            if is_last and self.eos and text[end:] == self.eos:
                end = len(text)
            elif self.is_open and not is_last and turns[number + 1][0] < ASSISTANT_TURN:
                end = _after_tag(rendering, end)
            while end > start and text[end - 1] in b" \t\r\n" and rendering.sources[end - 1] == TEMPLATE:
                end -= 1
            if end > start:
                spans.append((start, end))
        return spans

    def _header_size(self, rendering: Rendering, start: int, end: int) -> int:
        for header in self.headers:
            if rendering.text.startswith(header, start, end) and _is_own(rendering, start, start + len(header)):
                return len(header)
        return 0

    def _opens(self, rendering: Rendering, start: int) -> bool:
        return rendering.text.startswith(self.opening, start) and _is_own(rendering, start, start + len(self.opening))

    def _before_prompt(self, rendering: Rendering, start: int, end: int) -> int:
        """Some templates write the generation prompt in the last round of their loop."""
        before = end - len(self.prompt)
        return before if rendering.text.endswith(self.prompt, start) and _is_own(rendering, before, end) else end


def check(rendering: Rendering, spans: list[Span]) -> None:
    find, done = rendering.sources.find, 0
    for start, end in spans:
        if find(GIVEN, start, end) >= 0:
            raise UncertainMaskError("the template writes another's words inside the assistant's turn")
        if find(GENERATED, done, start) >= 0:
            break
        done = end
    if find(GENERATED, done) >= 0:
        raise UncertainMaskError("the template writes the assistant's words outside its turn")


def _is_own(rendering: Rendering, start: int, end: int) -> bool:
    return bool(rendering.sources.count(TEMPLATE, start, end) == end - start)


def _after_tag(rendering: Rendering, position: int) -> int:
    tag = _TAG.match(rendering.text, position)
    return tag.end() if tag and _is_own(rendering, position, tag.end()) else position


def _first_turn_after(rendering: Rendering, position: int) -> Span | None:
    turns = (turn for turn in rendering.turns if turn[0] >= ASSISTANT_TURN and turn[1] >= position)
    return next(((start, end) for _, start, end, _ in turns if rendering.text[start:end].strip()), None)


def _shared(first: bytes, second: bytes) -> bytes:
    """The whole units that both begin with."""
    units = []
    for one, other in zip(_UNITS.findall(first), _UNITS.findall(second), strict=False):
        if one != other:
            break
        units.append(one)
    return b"".join(units)


def _generation_prompt(render: Render, messages: Messages) -> bytes:
    without, prompted = render(messages, False), render(messages, True)
    return prompted.text[len(_shared(without.text, prompted.text)) :] if without and prompted else b""


def _headers(render: Render, before: Messages, last_words: bytes, replies: list[Messages]) -> set[bytes]:
    """Two headers for a turn that follows `before`: all of the prompt that falls in it, and what every reply shares.

    They differ where the prompt also starts the reply off, as with "<think>".
    """
    # Earlier text may change once there is a reply, so places are counted from the last message's words.
    prompted = render(before, True)
    if not prompted or not (anchor := _end_of(last_words, prompted)):
        return set()
    tail = prompted.text[anchor:]
    prompts, shared = set(), []
    for reply in replies:
        sample = render(before + reply, False)
        if sample and (anchor := _end_of(last_words, sample)) and (turn := _first_turn_after(sample, anchor)):
            between = sample.text[anchor : turn[0]]
            prompt = tail[len(between) :] if tail.startswith(between) else _generation_prompt(render, before)
            own_size = len(sources := sample.sources[slice(*turn)]) - len(sources.lstrip(bytes([TEMPLATE])))
            prompts.add(prompt)
            shared.append(_shared(prompt, sample.text[turn[0] : turn[0] + own_size]))
    return prompts | {min(shared, key=len)} if shared else set()


def _end_of(words: bytes, rendering: Rendering) -> int:
    found = rendering.text.find(words)
    return found + len(words) if found >= 0 else 0

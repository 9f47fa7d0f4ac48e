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
from itertools import takewhile
from typing import Any

from textembed.chat._layout import Rendering
from textembed.chat._spans import TAG
from textembed.chat._traced import ASSISTANT_TURN, GENERATED, TEMPLATE  # type: ignore[attr-defined]

Span = tuple[int, int]
Messages = list[dict[str, Any]]
# Renders messages, with or without a generation prompt. None if the template rejects them.
Render = Callable[[Messages, bool], Rendering | None]

# A header is never compared in smaller units than these, so <think> and </think> have nothing in common.
_UNITS = re.compile(TAG.pattern + rb"|[\w\x80-\xff]+|.", re.DOTALL)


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
        # The start of the user's next turn, where that is written at the end of the assistant's round.
        self.trailer = b""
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
        self.trailer = _trailer(sample, turn[1])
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


def _first_turn_after(rendering: Rendering, position: int) -> Span | None:
    turns = (turn for turn in rendering.turns if turn[0] >= ASSISTANT_TURN and turn[1] >= position)
    return next(((start, end) for _, start, end, _ in turns if rendering.text[start:end].strip()), None)


def _trailer(sample: Rendering, end: int) -> bytes:
    """The part of the second question's header that the reply's round wrote, found by comparing with the first's."""
    first, second = sample.text.find(b"#Question"), sample.text.find(b"#Question", end)
    if second < 0 or sample.text[end:second].strip():
        return b""
    # The first unit is the turn's end token, even if it also starts the conversation.
    ending = _UNITS.findall(sample.text[sample.sources.rfind(GENERATED) + 1 : second].lstrip())[1:]
    pairs = zip(reversed(ending), reversed(_UNITS.findall(sample.text[:first])), strict=False)
    shared = b"".join(reversed([one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]))
    return shared[: len(shared) - (second - end)]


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

"""What goes into a template, and what comes out of it."""

from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.unicode import PyUnicode_GET_LENGTH
from cython.cimports.libc.string import memset
from cython.cimports.textembed.chat._traced import (
    DATA,
    GENERATED,
    GENERATION_END,
    GENERATION_START,
    GIVEN,
    LOOP_END,
    LOOP_START,
    NO_TURN,
    TEMPLATE,
    source_of,
    traced,
)
from cython.cimports.textembed.native._buffers import Buffer, Size
from cython.cimports.textembed.native._strings import write_utf8

from textembed.chat.limits import DEEPEST
from textembed.errors import InputError

# Some templates spell a special token with the role, so these count as the template's text. Any other role does not.
ROLES = cython.declare(
    dict,
    {
        role: traced(role, TEMPLATE)
        for role in ("system", "developer", "user", "assistant", "tool", "ipython", "function")
    },
)
REASONING = cython.declare(tuple, ("reasoning_content", "thinking", "reasoning"))


@cython.final
@cython.cclass
class Intake:
    """Copies values for a template to see, as JSON's types alone. `convert` is given whatever is of another type."""

    convert: Any
    # Characters so far, and the identities of tool results that stand inside an assistant's message.
    size = cython.declare(cython.Py_ssize_t, visibility="readonly")
    results = cython.declare(set, visibility="readonly")

    def __init__(self, convert: Any) -> None:
        self.convert, self.results = convert, set()

    @cython.ccall
    def value(self, value: Any, source: cython.int = DATA, depth: cython.int = 0) -> Any:
        self.size += 8
        if type(value) is str:
            self.size += PyUnicode_GET_LENGTH(value)
            return value if source == DATA else traced(value, source)
        if value is None or type(value) is int or type(value) is bool or type(value) is float:
            return value
        if depth > DEEPEST:
            raise InputError(f"the conversation is nested more deeply than the limit of {DEEPEST} levels")
        if type(value) is dict:
            # In a list of parts, "type" and the like say what the content is, and are not part of it.
            return {
                self.value(key): self.value(each, source if key == "text" else DATA, depth + 1)
                for key, each in cython.cast(dict, value).items()
            }
        if type(value) is list:
            return [self.value(each, source, depth + 1) for each in cython.cast(list, value)]
        if type(value) is tuple:
            return tuple([self.value(each, source, depth + 1) for each in cython.cast(tuple, value)])
        return self.value(self.convert(value), source, depth + 1)

    def messages(self, messages: Any, first_trained: Size) -> list[dict[str, Any]]:
        copies: list[Any] = []
        for message in messages:
            copies.append(self.message(message, len(copies) + 1, len(copies) >= first_trained))
        return copies

    @cython.cfunc
    def message(self, message: Any, number: Size, is_trained: cython.bint) -> Any:
        """As in transformers, fields that are None are left out, and reasoning goes by all of its names."""
        if type(message) is not dict and not isinstance(message, (str, int, float, list, type(None))):
            message = self.convert(message)
        if type(message) is not dict or not isinstance(message.get("role"), str):
            raise InputError(
                f'message {number} is not an object with a "role", such as {{"role": "user", "content": "Hi"}}'
            )
        role = self.value(message["role"])
        source: cython.int = GENERATED if is_trained and role == "assistant" else GIVEN
        copy: dict[Any, Any] = {}
        for key, each in cython.cast(dict, message).items():
            if each is not None:
                copy[self.value(key)] = self.value(each, source if key == "content" or key in REASONING else DATA)
        copy["role"] = ROLES.get(role, role)
        if len(copy) == 2 and "content" in copy:
            return copy
        if role == "assistant" and type(copy.get("tool_responses")) is list:
            self.results.update(map(id, copy["tool_responses"]))
        for key in REASONING:
            if key in copy:
                return {"thinking": copy[key], **copy, "reasoning_content": copy[key]}
        if "content" not in message and "tool_calls" not in copy and "tool_responses" not in copy:
            raise InputError(f'message {number} has no "content"')
        return copy


@cython.final
@cython.cclass
class Rendering:
    """A template's output as UTF-8, and for each byte who wrote it.

    `turns` has (mark, start, end, inner) for each round of a loop over messages that wrote something. `inner` has the
    same for such loops within that round. `tagged` has the (start, end) of each pair of generation tags.
    """

    text = cython.declare(bytes, visibility="readonly")
    sources = cython.declare(bytes, visibility="readonly")
    turns = cython.declare(list, visibility="readonly")
    tagged = cython.declare(list, visibility="readonly")

    def __init__(self, leaves: list[Any]) -> None:
        text: Buffer = Buffer(4096)
        sources: Buffer = Buffer(4096)
        scratch: Buffer = Buffer()
        self.turns, self.tagged = [], []
        # The round that each loop is in, as (mark, start, the turns that it belongs to).
        rounds: list[Any] = []
        turns: list[Any] = self.turns
        tag_depth: Size = 0
        tag_start: Size = 0
        leaf: Any
        for leaf in leaves:
            source: cython.int = source_of(leaf)
            if source < LOOP_START:
                write_utf8(scratch, leaf)
                text.append(scratch.data, scratch.size)
                memset(sources.reserve(scratch.size), source, scratch.size)
                sources.size = text.size
            elif source == GENERATION_START:
                tag_start, tag_depth = tag_start if tag_depth else text.size, tag_depth + 1
            elif source == GENERATION_END:
                tag_depth -= tag_depth > 0
                if not tag_depth and text.size > tag_start:
                    self.tagged.append((tag_start, text.size))
            elif source == LOOP_START:
                rounds.append(None)
            elif rounds:
                ended = rounds.pop()
                if ended is not None:
                    inner, turns = turns, ended[2]
                    if text.size > ended[1]:
                        turns.append((ended[0], ended[1], text.size, inner))
                if source == NO_TURN:
                    rounds.append(None)
                elif source != LOOP_END:
                    rounds.append((source, text.size, turns))
                    turns = []
        self.text = PyBytes_FromStringAndSize(cython.cast(cython.p_char, text.data), text.size)
        self.sources = PyBytes_FromStringAndSize(cython.cast(cython.p_char, sources.data), sources.size)

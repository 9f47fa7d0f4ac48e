"""A chat template, applied to conversations."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from jinja2 import TemplateError

from textembed.chat import limits
from textembed.chat._layout import Intake, Rendering
from textembed.chat._spans import Spans, UncertainMaskError
from textembed.chat._traced import DATA, TEMPLATE  # type: ignore[attr-defined]
from textembed.chat.compiler import compile_template
from textembed.chat.masks import Messages, Span, TurnShape
from textembed.chat.sandbox import Sandbox
from textembed.engine.encoding._encoder import Pool
from textembed.errors import InputError, TextembedError
from textembed.support.scalars import plain

# Records may each bring variables of their own, so only so many shapes are kept.
MOST_SHAPES = 64
# What some data sets call the assistant.
_OTHER_NAMES = {"gpt", "model", "bot", "ai", "chatbot", "assistant"}


class Conversation(NamedTuple):
    messages: Sequence[Any]
    tools: Any
    # None adds one unless the last message is the assistant's.
    generation_prompt: bool | None
    variables: dict[str, Any]
    # How many of the messages are a prompt, and so are not trained on even if they are the assistant's.
    prompt_size: int = 0
    # Whether it came as two plain texts, which need no template.
    is_text: bool = False


class ChatTemplate(Pool):
    """Threads may share it. `roles` are the vocabulary's `bos_token` and the like."""

    def __init__(self, source: str, roles: dict[str, str]) -> None:
        super().__init__()
        self._program = compile_template(source)
        self._roles = roles
        self._defaults = {"documents": None} | _take_variables(Intake(as_json_type), roles)
        self._shapes: dict[str, TurnShape] = {}

    @cached_property
    def variables(self) -> frozenset[str]:
        """The names that it reads and does not always set itself."""
        return self._program.names_read.difference(self.make().globals)

    def make(self) -> Sandbox:
        return Sandbox(self._program)

    def render(self, conversation: Conversation) -> Rendering:
        given, tools, generation_prompt, variables, prompt_size, _ = conversation
        intake = Intake(as_json_type)
        messages = intake.messages(given, prompt_size)
        if not messages:
            raise InputError("the conversation has no messages")
        if generation_prompt is None:
            generation_prompt = messages[-1]["role"] != "assistant"
        names = self._defaults | _take_variables(intake, variables) if variables else self._defaults.copy()
        names["messages"], names["add_generation_prompt"] = messages, generation_prompt
        names["tools"] = tools if tools is None else _take_tools(intake, tools)
        sandbox: Sandbox = self.take()
        largest, allowance = limits.largest_value(intake.size), limits.allowance(intake.size, len(messages))
        try:
            return Rendering(sandbox.render(names, largest, allowance, intake.results))
        except TextembedError:
            raise
        except UnicodeEncodeError as error:
            code = ord(error.object[error.start])
            raise InputError(f"the conversation has a lone surrogate, U+{code:04X}: half of a character") from None
        except RecursionError:
            raise limits.LimitError("calls itself too deeply") from None
        except Exception as error:
            reason = " ".join(str(error).replace("textembed.chat._traced.Traced", "str").split())[:300]
            verb = "rejects" if type(error) is TemplateError else "fails on"
            raise InputError(f"the chat template {verb} the conversation: {reason}{_odd_content(messages)}") from None
        finally:
            self.give_back(sandbox)

    def trained_spans(self, conversation: Conversation, rendering: Rendering) -> list[Span]:
        """Where in the rendering's bytes the assistant generates. A template's own generation tags are believed."""
        spans = self._spans(conversation.variables, rendering)
        self._check_content(conversation, rendering)
        prompt = conversation.messages[: conversation.prompt_size]
        has_earlier_turns = prompt and "assistant" in _roles_of(prompt)
        if not spans and (misnamed := set(filter(_is_misnamed, _roles_of(conversation.messages)))):
            raise UncertainMaskError('no reply has the role "assistant"', f'rename "{min(misnamed)}" to that')
        if has_earlier_turns:
            earlier = self.render(conversation._replace(messages=prompt, generation_prompt=True))
            spans = spans[len(self._spans(conversation.variables, earlier)) :]
        if has_earlier_turns or not self._program.has_generation_tags:
            Spans(rendering).check(spans)
        return spans

    def _check_content(self, conversation: Conversation, rendering: Rendering) -> None:
        """A template that expects text may write nothing for other content, or write it in Python's syntax."""
        checked = set()
        for number, given in enumerate(conversation.messages):
            message = given if type(given) is dict else as_json_type(given)
            if type(content := message.get("content")) is str or content is None:
                continue
            # A template treats each role in one way, and a tool's result may well be data.
            if (role := message["role"]) in checked or role not in ("system", "user", "assistant"):
                continue
            content = Intake(as_json_type).value(content)
            if not (words := _last_text(content)):
                continue
            checked.add(role)
            if isinstance(content, list) and words.encode() in rendering.text:
                is_lost = repr(content).encode() in rendering.text
            else:
                messages = list(conversation.messages)
                messages[number] = message | {"content": words}
                try:
                    as_text = self.render(conversation._replace(messages=messages)).text
                except InputError:
                    continue
                is_lost = as_text.count(words.encode()) > rendering.text.count(words.encode())
            if is_lost:
                cause = f'the template takes "content" only as text, and message {number + 1} has {_kind(content)}'
                raise UncertainMaskError(cause, "make it a string")

    def _spans(self, variables: dict[str, Any], rendering: Rendering) -> list[Span]:
        if self._program.has_generation_tags:
            return list(rendering.tagged)
        key = repr(variables) if variables else ""
        shape = self._shapes.get(key)
        if shape is None:
            if len(self._shapes) >= MOST_SHAPES:
                self._shapes.clear()
            shape = self._shapes[key] = self._learn_shape(variables)
        if shape.fault:
            raise UncertainMaskError(shape.fault)
        return Spans(rendering).find(shape)

    def _learn_shape(self, variables: dict[str, Any]) -> TurnShape:
        def render(messages: Messages, generation_prompt: bool) -> Rendering | None:
            try:
                return self.render(Conversation(messages, None, generation_prompt, variables))
            except InputError:
                return None

        return TurnShape(render, str((self._roles | variables).get("eos_token", "")).encode())


def _last_text(content: Any) -> str:
    """Of a number, or of a list of parts."""
    if not isinstance(content, list):
        return str(content) if isinstance(content, int | float) else ""
    texts = (part.get("text") for part in reversed(content) if isinstance(part, dict))
    return next((text.strip() for text in texts if isinstance(text, str)), "")


def _kind(content: Any) -> str:
    kinds = {type(None): "null", list: "a list of parts", dict: "an object", bool: "true or false"}
    return kinds.get(type(content), "a number")


def _odd_content(messages: Messages) -> str:
    """The usual reason why a template fails, which Jinja's own words seldom show."""
    for number, message in enumerate(messages, 1):
        content = message.get("content")
        if not isinstance(content, str) and (content is not None or "tool_calls" not in message):
            return f'; the "content" of message {number} is {_kind(content)}, where the template may need text'
    return ""


def _is_misnamed(role: str) -> bool:
    return role != "assistant" and role.strip().lower() in _OTHER_NAMES


def _roles_of(messages: Sequence[Any]) -> set[str]:
    return {message["role"] for message in Intake(as_json_type).messages(messages, 0)}


def _take_variables(intake: Intake, variables: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: intake.value(value, TEMPLATE if name.endswith("_token") else DATA) for name, value in variables.items()
    }


def _take_tools(intake: Intake, tools: Any) -> list[Any]:
    copies = intake.value(tools)
    if not isinstance(copies, list | tuple) or not all(isinstance(tool, dict) for tool in copies):
        raise InputError('"tools" is not a list of JSON schemas')
    return list(copies)


def as_json_type(value: Any) -> Any:
    """A template never sees a caller's object, whose methods could do anything."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # pandas and pyarrow give lists as arrays of objects.
    if type(value).__module__ == "numpy" and value.ndim == 1:
        return value.tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    # Such as an image, of which a template only asks whether it is there.
    return f"<{type(value).__name__}>" if plain(value) is value else plain(value)

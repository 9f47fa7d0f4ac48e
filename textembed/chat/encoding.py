"""Encode conversations: one, many, or a corpus's blocks of records."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from textembed.chat._layout import Rendering
from textembed.chat._spans import UncertainMaskError
from textembed.chat.encoders import RenderingEncoders
from textembed.chat.masks import Span
from textembed.chat.options import ChatOptions
from textembed.chat.records import RESERVED, as_conversation
from textembed.chat.template import ChatTemplate, Conversation
from textembed.engine.encoding._encoder import UnrepresentableError, allows_special, skips_unknown
from textembed.errors import InputError, UsageError, option
from textembed.ids.block import IdBlock
from textembed.support.workers import ordered_map

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

# Conversations that a thread takes at once.
GROUP = 128
# Options of `encode` and of transformers. As variables of a template they would be passed over without a word.
_OTHER_OPTIONS = frozenset(
    ("max_len", "truncate", "pad", "max_length", "truncation", "padding", "continue_final_message")
)
_LIBRARY = os.path.dirname(os.path.dirname(__file__)) + os.sep
# For a model that has no template: a prompt and its completion as one text, and the end token.
_JOINING = (
    "{{ markers_token }}{{ messages[0].content }}"
    "{% generation %}{{ messages[1].content }}{{ eos_token }}{% endgeneration %}"
)


class EncodedChat:
    """A conversation's `text`, its `ids`, and for each ID in `loss_mask` whether the assistant generates it."""

    def __init__(self, text: bytes, ids: memoryview, mask: memoryview | UncertainMaskError) -> None:
        self._text, self._ids, self._mask = text, ids, mask

    @cached_property
    def text(self) -> str:
        return self._text.decode()

    @cached_property
    def ids(self) -> list[int]:
        return self._ids.tolist()

    @cached_property
    def loss_mask(self) -> list[bool]:
        """It is an InputError to ask for this if it cannot be found with certainty."""
        if isinstance(self._mask, UncertainMaskError):
            raise UncertainMaskError(*self._mask.args)
        return self._mask.cast("?").tolist()  # type: ignore[return-value]

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"<EncodedChat of {len(self):,} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        mask = self._mask if isinstance(self._mask, UncertainMaskError) else bytes(self._mask)
        return _restore, (self._text, bytes(self._ids), self._ids.format, mask)


def _restore(text: bytes, ids: bytes, typecode: Any, mask: bytes | UncertainMaskError) -> EncodedChat:
    return EncodedChat(text, memoryview(ids).cast(typecode), memoryview(mask) if isinstance(mask, bytes) else mask)


class Chats:
    """What a tokenizer keeps from one conversation to the next."""

    def __init__(self, tokenizer: "Tokenizer") -> None:
        self.tokenizer = tokenizer
        self.named = tokenizer.chat_templates
        self.template = lru_cache(16)(lambda source: ChatTemplate(source, tokenizer.roles))
        self.encoders = lru_cache(2)(lambda allow_special: RenderingEncoders(tokenizer, allow_special))

    def encoder(
        self, template: str | None, variables: dict[str, Any], prompt: bool | None, *options: Any
    ) -> ChatEncoder:
        if misplaced := _OTHER_OPTIONS.intersection(variables):
            raise UsageError(f"a conversation is encoded whole and unpadded, so `{min(misplaced)}` would do nothing")
        return ChatEncoder(self, ChatOptions(template, variables, prompt), *options)

    @cached_property
    def joining(self) -> ChatTemplate:
        tokenizer = self.tokenizer
        if tokenizer.end_id is None:
            raise UsageError(f"{tokenizer.name} has neither a chat template nor an end token to follow a completion")
        before = "".join(tokenizer.token(id) or "" for id in tokenizer.markers[0])
        return ChatTemplate(_JOINING, {"markers_token": before, "eos_token": tokenizer.token(tokenizer.end_id) or ""})


class ChatEncoder:
    """Encodes conversations with one set of options. Threads may share it."""

    def __init__(
        self, chats: Chats, options: ChatOptions, allow_special: bool, unknown: str, tools: Any = None
    ) -> None:
        if reserved := RESERVED.intersection(options.variables):
            name = min(reserved)
            remedy = f"; use {option('generation_prompt')}" if name == "add_generation_prompt" else ""
            raise UsageError(f"{name} cannot be set as a template's variable{remedy}")
        self._chats, self._skip_unknown = chats, skips_unknown(unknown)
        self._defaults = Conversation((), tools, options.generation_prompt, dict(options.variables))
        self.encoders = chats.encoders(allows_special(allow_special))
        if not isinstance(options.template, str | None):
            raise UsageError(f"a chat template is given as its text, not as a {type(options.template).__name__}")
        self._source = source = chats.named.get(options.template, options.template) if options.template else None
        if source is not None and "{" not in source:
            names = f"; its own are named {', '.join(chats.named)}" if chats.named else ""
            raise UsageError(f"{source!r:.60} is not the text of a chat template for {chats.tokenizer.name}{names}")
        if options.variables:
            self._warn_of_unread(options.variables)

    def _warn_of_unread(self, variables: Iterable[str]) -> None:
        """It is no error, because a script may pass `enable_thinking` to every model, as it can in transformers."""
        chats = self._chats
        sources = [self._source] if self._source else filter(None, map(chats.named.get, ("default", "tool_use")))
        read = frozenset[str]().union(*(chats.template(source).variables for source in sources))
        # The end token also tells where a turn ends.
        if unread := sorted(set(variables) - read - {"eos_token"}):
            known = ", ".join(sorted(read - RESERVED))
            others = f"the variables that it reads are {known}" if known else "it takes no variables"
            warnings.warn(
                f"the chat template never reads {', '.join(map(repr, unread))}; {others}",
                skip_file_prefixes=(_LIBRARY,),
            )

    def encode(self, record: Any) -> EncodedChat:
        return self._encode_group([record], lambda number: "")[0]

    def encode_all(self, records: Iterable[Any], threads: int | None) -> list[EncodedChat]:
        def groups() -> Iterator[tuple[int, list[Any]]]:
            remaining, first = iter(records), 0
            while group := list(islice(remaining, GROUP)):
                yield first, group
                first += GROUP

        def encode(group: tuple[int, list[Any]]) -> list[EncodedChat]:
            return self._encode_group(group[1], lambda number: f"conversation {group[0] + number + 1}: ")

        return list(chain.from_iterable(ordered_map(encode, groups(), threads)))

    def _encode_group(self, records: list[Any], place: Callable[[int], str]) -> list[EncodedChat]:
        renderings: list[Rendering] = []
        spans: list[list[Span]] = []
        doubts: dict[int, UncertainMaskError] = {}
        for number, record in enumerate(records):
            try:
                template, conversation, rendering = self.render(record)
                renderings.append(rendering)
                spans.append(template.trained_spans(conversation, rendering))
            except UncertainMaskError as doubt:
                doubts[number] = doubt.with_traceback(None)
                spans.append([])
            except InputError as error:
                raise InputError(f"{place(number)}{error}") from None
        encoded = self.encode_renderings(renderings, spans, place).masked()
        return [
            EncodedChat(renderings[number].text, ids, doubts.get(number) or mask)
            for number, (ids, mask) in enumerate(encoded)
        ]

    def render(self, record: Any) -> tuple[ChatTemplate, Conversation, Rendering]:
        conversation = as_conversation(record, self._defaults)
        template = self._template(conversation)
        rendering = template.render(conversation)
        self.encoders.check(rendering)
        return template, conversation, rendering

    def _template(self, conversation: Conversation) -> ChatTemplate:
        """As transformers chooses it."""
        named = self._chats.named
        source = self._source or (conversation.tools is not None and named.get("tool_use")) or named.get("default")
        if source:
            return self._chats.template(source)
        if conversation.is_text:
            return self._chats.joining
        has = f"has no default among its chat templates, {', '.join(named)}" if named else "has no chat template"
        raise UsageError(f"{self._chats.tokenizer.name} {has}; give one with {option('chat_template')}")

    def encode_renderings(
        self, renderings: list[Rendering], spans: list[list[Span]], place: Callable[[int], str]
    ) -> IdBlock:
        try:
            return self.encoders.encode(renderings, spans, self._skip_unknown)
        except UnrepresentableError as error:
            raise error.explained(place(error.args[1])) from None

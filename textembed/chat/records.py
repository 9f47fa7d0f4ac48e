"""The kinds of record that hold a conversation."""

from collections.abc import Mapping
from typing import Any

from jiter import from_json

from textembed.chat.template import Conversation, as_json_type
from textembed.errors import InputError

RESERVED = frozenset(("messages", "tools", "add_generation_prompt"))


def parse(data: bytes, what: str) -> Any:
    try:
        return from_json(data, cache_mode="keys")
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {str(error).replace('line 1 column', 'its byte')}") from None


def as_conversation(record: Any, defaults: Conversation) -> Conversation:
    """`record` is a list of messages, or has them under "messages", or has a "prompt" and a "completion"."""
    _, tools, generation_prompt, variables, _, _ = defaults
    if type(record) is not dict and not isinstance(record, Mapping):
        if isinstance(messages := as_json_type(record), list):
            return Conversation(messages, tools, generation_prompt, variables)
        raise InputError(f'a conversation is a list of messages or an object with "messages", not {record!r:.60}')
    if record.get("tools") is not None:
        tools = _structure(record, "tools")
    if own := record.get("chat_template_kwargs"):
        if not isinstance(own, Mapping) or not all(isinstance(name, str) for name in own):
            raise InputError('"chat_template_kwargs" is not an object')
        # Special tokens are not a record's to set, and null is a table's gap.
        usable = (
            name for name in own if name not in RESERVED and not name.endswith("_token") and own[name] is not None
        )
        variables = variables | {name: own[name] for name in usable}
    if record.get("messages") is not None:
        if not isinstance(messages := _structure(record, "messages"), list):
            raise InputError('"messages" is not a list')
        return Conversation(messages, tools, generation_prompt, variables)
    if record.get("prompt") is None or record.get("completion") is None:
        if "role" in record:
            raise InputError('this is one message, and not a conversation; put a list of them under "messages"')
        fields = ", ".join(f"{name!r:.40}" for name in list(record)[:8]) or "none"
        raise InputError(f'the record has neither "messages" nor "prompt" and "completion"; its fields are {fields}')
    prompt, completion = _messages(record, "prompt", "user"), _messages(record, "completion", "assistant")
    is_text = isinstance(record["prompt"], str) and isinstance(record["completion"], str)
    return Conversation([*prompt, *completion], tools, generation_prompt, variables, len(prompt), is_text)


def _structure(record: Mapping[str, Any], field: str) -> Any:
    """Tables may hold it as JSON text, since its shape varies from row to row."""
    if type(value := record[field]) is list:
        return value
    if isinstance(value, str):
        return parse(value.encode(errors="surrogatepass") or b"null", f'"{field}"')
    return as_json_type(value)


def _messages(record: Mapping[str, Any], field: str, role: str) -> list[Any]:
    if not isinstance(value := record[field], str) and not isinstance(value := as_json_type(value), list):
        raise InputError(f'"{field}" is neither text nor a list of messages')
    return [{"role": role, "content": value}] if isinstance(value, str) else value

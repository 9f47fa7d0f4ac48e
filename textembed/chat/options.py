"""How conversations are turned into text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ChatOptions:
    """`template` is the text of a Jinja template, or the name of one of the model's; by default, the model's own.

    `variables` are given to it, such as `enable_thinking`. By default, a generation prompt is added unless the last
    message is the assistant's.
    """

    template: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    generation_prompt: bool | None = None

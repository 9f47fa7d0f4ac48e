"""Reading the values of --chat-template and --template-var."""

import json
from pathlib import Path
from typing import Any

from textembed.chat.options import ChatOptions
from textembed.errors import UsageError
from textembed.support.files import read_text


def chat_options(template: Path | None, variables: list[str], generation_prompt: bool | None) -> ChatOptions:
    return ChatOptions(
        _read_template(template) if template else None, dict(map(_variable, variables)), generation_prompt
    )


def _read_template(path: Path) -> str:
    template = read_text(path)
    if ("{{" not in template and "{%" not in template) or path.suffix == ".json":
        raise UsageError(f"{path} is not a Jinja template; for a model's own template, name its folder with -v")
    return template


def _variable(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals or not name.isidentifier():
        raise UsageError(f"--template-var takes KEY=JSON, such as enable_thinking=false, not {setting!r}")
    try:
        return name, json.loads(value)
    except ValueError, RecursionError:
        # A shell takes the quotes off a word. But as text, False would be true to a template.
        if value.strip().lower() in ("true", "false", "none", "null") or value.lstrip()[:1] in ("[", "{", '"'):
            raise UsageError(
                f"--template-var {setting}: the value is not JSON, which has true, false and null"
            ) from None
        return name, value

"""The options for reading conversations."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from textembed.errors import UsageError
from textembed_cli.options.shared import OptionGroup

if TYPE_CHECKING:
    from textembed.chat.options import ChatOptions


def _option(name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel="Conversations")


class ConversationOptions(OptionGroup):
    """`chat` is None without --chat."""

    def __init__(
        self,
        chat: Annotated[bool, _option("--chat", None, "Records have messages, or a prompt and a completion.")] = False,
        chat_template: Annotated[
            Path | None, _option("--chat-template", "FILE", "A Jinja template. Default: the model's.")
        ] = None,
        variables: Annotated[
            list[str] | None, _option("--template-var", "KEY=JSON", "Such as enable_thinking=false. Repeatable.")
        ] = None,
        prompt: Annotated[
            bool, _option("--generation-prompt", None, "Add it even after the assistant's message.")
        ] = False,
        no_prompt: Annotated[bool, _option("--no-generation-prompt", None, "Never add one.")] = False,
    ) -> None:
        self.chat: ChatOptions | None = None
        if prompt and no_prompt:
            raise UsageError("--generation-prompt and --no-generation-prompt contradict each other; give one of them")
        if chat:
            from textembed.chat import options

            template = _read_template(chat_template) if chat_template else None
            settings = dict(map(_variable, variables or ()))
            self.chat = options.ChatOptions(template, settings, prompt if prompt or no_prompt else None)
        elif chat_template or variables or prompt or no_prompt:
            raise UsageError("--chat-template, --template-var and the generation prompt are for --chat; add it")


def _read_template(path: Path) -> str:
    from textembed.support.files import read_text

    template = read_text(path)
    if ("{{" not in template and "{%" not in template) or path.suffix == ".json":
        raise UsageError(f"{path} is not a Jinja template; for a model's own template, name its folder with -v")
    return template


def _variable(setting: str) -> tuple[str, Any]:
    import json

    name, equals, value = setting.partition("=")
    if not equals or not name.isidentifier():
        raise UsageError(f"--template-var takes KEY=JSON, such as enable_thinking=false, not {setting!r}")
    try:
        return name, json.loads(value)
    except (ValueError, RecursionError):
        # A shell takes the quotes off a word. But as text, False would be true to a template.
        if value.strip().lower() in ("true", "false", "none", "null") or value.lstrip()[:1] in ("[", "{", '"'):
            raise UsageError(
                f"--template-var {setting}: the value is not JSON, which has true, false and null"
            ) from None
        return name, value

"""The exceptions. Each message is a line or two with the cause and the remedy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# None, except inside `as_flags`. It belongs to the process, so that worker threads see it too.
flags: Mapping[str, str] | None = None


class TextembedError(Exception):
    """The base of every error that textembed raises on purpose."""


class UsageError(TextembedError, ValueError):
    """Options or arguments that are out of range or do not fit together."""


class InputError(TextembedError, ValueError):
    """Text, records or IDs that cannot be read or encoded."""


class VocabularyError(TextembedError, ValueError):
    """A vocabulary that is missing or damaged, or has a component that textembed lacks."""


class ModelError(TextembedError, ValueError):
    """A table or model that is missing or damaged, or does not fit its vocabulary."""


class OutputError(TextembedError):
    """A file that could not be written, or may not be replaced."""


def option(name: str, value: object = None) -> str:
    """How a message names a keyword or a call: `truncate=True` in Python, and --truncate on the command line.

    The spelling is chosen as the message is made, so a message is a plain string that nothing rewrites later.
    """
    keyword = name if value is None else f"{name}={value!r}".replace("'", '"')
    if flags is None:
        return f"`{keyword}`"
    if keyword in flags:
        return flags[keyword]
    flag = flags.get(name, "--" + name.replace("_", "-"))
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def as_flags(irregular: Mapping[str, str]) -> Iterator[None]:
    """Have `option` give flags. `irregular` has those that are not simply the keyword with dashes."""
    global flags
    outer, flags = flags, {**(flags or {}), **irregular}
    try:
        yield
    finally:
        flags = outer


def lone_surrogate(place: str, character: str, position: int) -> InputError:
    return InputError(
        f"{place} has a lone surrogate, U+{ord(character):04X}, at character {position}; "
        "it is half of a character or an undecoded byte, so decode the text's source with its right encoding"
    )

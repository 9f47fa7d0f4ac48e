"""The JSON files that say which vocabulary wrote some IDs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textembed.errors import InputError, UsageError
from textembed.support.files import read_text

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


def describe(tokenizer: "Tokenizer") -> dict[str, Any]:
    """What saved IDs record about their vocabulary."""
    return {"name": tokenizer.name, "size": tokenizer.size, "fingerprint": tokenizer.fingerprint}


def as_json(description: object) -> bytes:
    return json.dumps(description, indent=2).encode() + b"\n"


def read_description(path: Path, version: int) -> dict[str, Any]:
    """A JSON file that has this format version, and a vocabulary."""
    try:
        description: dict[str, Any] = json.loads(read_text(path))
        found = description["format_version"]
        kinds = [type(description["vocabulary"][key]) for key in ("name", "size", "fingerprint") if found == version]
    except UsageError:
        raise
    except ValueError, LookupError, TypeError, RecursionError:
        raise damaged(path) from None
    if found != version:
        raise InputError(f"{path} has format version {found!r}, and this textembed reads {version}; update it")
    if kinds != [str, int, str]:
        raise damaged(path)
    return description


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or unreadable, or was not written by textembed")

"""Typed access to a JSON object from a file, with errors that say where the file is wrong."""

import json
from collections.abc import Iterator
from typing import Any

from textembed.errors import VocabularyError
from textembed.vocab._entries import read_number
from textembed.vocab.checks import check_text, shown

REQUIRED: Any = object()
# Counts and IDs must fit the kernels' 32-bit integers.
LARGEST_NUMBER = 2**31 - 1
_KINDS = {str: "text", bool: "true or false", int: "a whole number from 0", list: "a list", dict: "an object"}


class Fields:
    def __init__(self, value: object, where: str = "") -> None:
        if not isinstance(value, dict):
            raise VocabularyError(f"{where or 'the file'} should be an object, not {shown(value)}")
        self.raw: dict[str, Any] = value
        self.where = where

    def get[T](self, key: str, kind: type[T], default: Any = REQUIRED) -> T:
        """The value under `key`; `default` where it is absent or null."""
        value = self.raw.get(key)
        if value is None:
            if default is REQUIRED:
                raise VocabularyError(f"{self.path(key)} is missing")
            return default  # type: ignore[no-any-return]
        if type(value) is not kind or (isinstance(value, int) and not 0 <= value <= LARGEST_NUMBER):
            raise self.wrong(key, _KINDS[kind])
        if isinstance(value, str):
            check_text(value)
        return value

    def choice(self, key: str, choices: tuple[str, ...], default: Any = REQUIRED) -> Any:
        value = self.get(key, str, default)
        if value not in choices:
            raise self.wrong(key, f"one of {', '.join(choices)}")
        return value

    def child(self, key: str) -> Fields:
        return Fields(self.get(key, dict), self.path(key))

    def children(self, key: str) -> Iterator["Fields"]:
        for index, value in enumerate(self.get(key, list, [])):
            yield Fields(value, f"{self.path(key)}[{index}]")

    def has(self, key: str) -> bool:
        return self.raw.get(key) is not None

    def path(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def wrong(self, key: str, expected: str) -> VocabularyError:
        return VocabularyError(f"{self.path(key)} should be {expected}, not {shown(self.raw.get(key))}")


def parse_json(text: str) -> Any:
    """Numbers with a fraction are rounded as `tokenizers` rounds them."""
    try:
        return json.loads(text, parse_float=read_number)
    except json.JSONDecodeError as error:
        raise VocabularyError(f"its JSON is damaged or cut off at line {error.lineno}, column {error.colno}") from None
    except RecursionError, ValueError:
        raise VocabularyError("its JSON is nested too deeply, or has a number that is too long") from None

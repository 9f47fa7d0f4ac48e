"""Vocabularies that people write themselves: a token per line, a JSON list, or a JSON map from token to ID."""

import json
import re
from collections.abc import Sequence
from typing import Any

from textembed.errors import VocabularyError, option
from textembed.vocab.checks import first_repeated, shown

# A list of lines may well start with "[PAD]" or "[", but not with a bracket and then a quotation mark.
_JSON_START = re.compile(r"""\s*(?:[\[{]\s*["'“‘]|\[\s*\]\s*\Z|\{\s*\}\s*\Z)""")
_NUMBERED = re.compile(r"\S.*[ \t,;:=]\d+|\d+[.):]?[ \t,;].*")
_QUOTED = re.compile(r"""(?:".+"|'.+'|“.+”),?""")


def parse_token_list(text: str, *, is_json: bool = False) -> dict[str, Any]:
    """Each token with the ID that the text gives it. The IDs of a map are not checked yet."""
    if not is_json and not _JSON_START.match(text):
        return number_tokens(_lines(text))
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except VocabularyError:
        raise
    except (ValueError, RecursionError) as error:
        raise VocabularyError(f"it is not valid JSON: {error}") from None
    if isinstance(value, list):
        return number_tokens(value)
    if not isinstance(value, dict) or isinstance(value.get("model"), dict):
        raise VocabularyError(
            "it is neither a list of tokens nor a map from token to ID; "
            f"{option('Tokenizer.load')} takes a tokenizer.json"
        )
    return value


def number_tokens(tokens: Sequence[Any]) -> dict[str, Any]:
    for id, token in enumerate(tokens):
        if not isinstance(token, str):
            raise VocabularyError(f"entry {id}, {shown(token)}, is not text; put it in quotation marks")
    return _without_repeats(list(zip(tokens, range(len(tokens)), strict=True)))


def _without_repeats(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    vocab = dict(entries)
    if len(vocab) < len(entries):
        raise VocabularyError(f"it lists {shown(first_repeated(token for token, _ in entries))} twice; remove one")
    return vocab


def _lines(text: str) -> list[str]:
    lines = [line.strip() for line in re.split(r"\r\n|\r|\n", text)]
    while lines and not lines[-1]:
        lines.pop()
    if "" in lines:
        raise VocabularyError(
            f"line {lines.index('') + 1} is blank, so the IDs after it are unclear; "
            "remove it, or use a JSON list, where whitespace can be a token"
        )
    if len(lines) == 1 and re.search(r"[\s,;].", lines[0]):
        raise VocabularyError("it has only one line; put each token on a line of its own")
    if len(lines) > 1 and all(map(_QUOTED.fullmatch, lines)):
        raise VocabularyError(
            f"its lines are in quotation marks, as in {shown(lines[0])}; give the tokens alone, or a JSON list"
        )
    # Skipping the first line lets a table have a heading.
    if len(lines) > 1 and all(map(_NUMBERED.fullmatch, lines[1:])):
        raise VocabularyError(
            f"its lines have a number beside the token, as in {shown(lines[1])}; "
            "give the tokens alone, or a JSON list, or a JSON map from token to ID"
        )
    return lines

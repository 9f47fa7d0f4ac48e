"""BPE merges, as files spell them."""

from itertools import chain, repeat
from typing import Any

from textembed.errors import VocabularyError
from textembed.formats.checks import shown


def read_merges(entries: list[Any]) -> list[tuple[str, str]]:
    """Read merges that are all lines ("a b") or all pairs (["a", "b"])."""
    kinds = set(map(type, entries))
    if kinds == {str}:
        entries = entries[1:] if entries[0].startswith("#version") else entries
        if set(map(str.count, entries, repeat(" "))) <= {1}:
            parts = iter(" ".join(entries).split(" "))
            return list(zip(parts, parts, strict=False))
        wrong = next(line for line in entries if line.count(" ") != 1)
    elif kinds <= {list} and set(map(len, entries)) <= {2} and set(map(type, chain.from_iterable(entries))) <= {str}:
        return list(map(tuple, entries))
    else:
        wrong = next(pair for pair in entries if type(pair) is not list or list(map(type, pair)) != [str, str])
    raise VocabularyError(f"the merge {shown(wrong)} is not a pair of tokens")

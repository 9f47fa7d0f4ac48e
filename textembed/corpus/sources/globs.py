"""Patterns as a `.gitignore` has them, for git's ignore rules and for `include` and `exclude`.

pathspec is not used: it lacks `[[:digit:]]`, lets a negated folder bring back the files in it, and tries each pattern
in turn. Here plain names and endings are looked up, and a file's other patterns become a few regular expressions,
matched against a path. A NUL ends a folder's path.
"""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

_ANY = r"[^/\x00]"
# Most patterns are a name, or a star and an ending. Compiling those would take longer than listing their folder.
_PLAIN = re.compile(r"([*/]?)([^*?[\\/\x00]+)(/?)")
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|.", re.DOTALL)
_IN_BRACKETS = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x01-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class Patterns:
    """The last pattern that matches a path decides, and one that starts with `!` decides against."""

    def __init__(self, patterns: Iterable[str], *, ignore_case: bool = False) -> None:
        by_verdict = groupby(patterns, lambda pattern: not pattern.startswith("!"))
        self._groups = [_Group(group, verdict, ignore_case) for verdict, group in by_verdict][::-1]

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        path = path + "\0" if is_folder else path
        name = path.rpartition("/")[2]
        for group in self._groups:
            if name in group.names or name.endswith(group.endings) or path in group.paths:
                return group.verdict
            if group.regex and group.regex.fullmatch(path):
                return group.verdict
        return None

    def covers(self, path: str) -> bool:
        """Whether a file is matched, or else the nearest folder above it that any pattern speaks of."""
        verdict = self.verdict(path, False)
        while verdict is None and (path := path.rpartition("/")[0]):
            verdict = self.verdict(path, True)
        return bool(verdict)


class _Group:
    """Neighbouring patterns that give the same verdict."""

    def __init__(self, patterns: Iterable[str], verdict: bool, ignore_case: bool) -> None:
        self.verdict = verdict
        # By what comes before the plain text.
        plain: dict[str, set[str]] = {"": set(), "*": set(), "/": set()}
        names: list[str] = []
        paths: list[str] = []
        for pattern in patterns if verdict else (pattern[1:] for pattern in patterns):
            if not ignore_case and (match := _PLAIN.fullmatch(pattern)):
                start, text, slash = match.groups()
                plain[start] |= {text + "\0"} if slash else {text, text + "\0"}
            else:
                (paths if "/" in pattern.removesuffix("/") else names).append(_path_regex(pattern))
        self.names, self.endings, self.paths = plain[""], tuple(plain["*"]), plain["/"]
        regex = "|".join([f"(?:.*/)?+(?:{'|'.join(names)})", *paths] if names else paths)
        self.regex = re.compile(regex, re.DOTALL | re.IGNORECASE * ignore_case) if regex else None


@lru_cache(1024)  # The ignore files of one repository repeat each other.
def _path_regex(pattern: str) -> str:
    *folders, last = pattern.removesuffix("/").removeprefix("/").split("/")
    regex = "".join(f"(?:{_ANY}+/)*" if re.fullmatch(r"\*\*+", name) else f"{_name_regex(name)}/" for name in folders)
    regex += r"[^\x00]+" if re.fullmatch(r"\*\*+", last) else _name_regex(last)
    return regex + (r"\x00" if pattern.endswith("/") else r"\x00?")


def _name_regex(name: str) -> str:
    between_stars = [""]
    for token in _TOKEN.findall(name):
        if token == "*":
            between_stars.append("")
        elif token in ("[", "\\"):
            return "(?!)"  # An unfinished pattern matches nothing.
        else:
            between_stars[-1] += _ANY if token == "?" else _bracket(token) if token[0] == "[" else re.escape(token[-1])
    first, *others = between_stars
    # Each inner star takes as little as it can, for good, so that no pattern needs more than linear time.
    return first + "".join(f"(?>{_ANY}*?{each})" for each in others[:-1]) + (f"{_ANY}*{others[-1]}" if others else "")


def _bracket(token: str) -> str:
    is_negated, members = token[1] in "!^", ""
    for name, low, high in _IN_BRACKETS.findall(token[1 + is_negated : -1]):
        members += _CLASSES.get(name, "") + re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
    return f"(?={_ANY})[{'^' * is_negated}{members}]" if members else "(?!)"


def typed_patterns(globs: Iterable[str], folder: str) -> Patterns:
    """Globs as people type them: with `{a,b}`, and from the current folder as well as from `folder`."""
    patterns, waiting = [], [*globs]
    while waiting:
        glob = waiting.pop(0)
        if choice := re.fullmatch(r"(.*)(?<!\\)\{([^{}]*,[^{}]*)\}(.*)", glob):
            waiting[:0] = [choice[1] + each + choice[3] for each in choice[2].split(",")]
            continue
        patterns.append(re.sub(r"^\./", "/", glob))
        if (path := os.path.normpath(glob)).startswith(prefix := os.path.join(os.path.normpath(folder), "")):
            patterns.append("/" + path.removeprefix(prefix))
    return Patterns(patterns)

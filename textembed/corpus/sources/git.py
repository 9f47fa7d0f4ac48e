"""Which files of a work tree git ignores. git itself is not run: it may be absent, or distrust the folder's owner."""

import os
import re
from contextlib import suppress
from functools import cached_property

from textembed.corpus.sources.globs import Patterns


class _WorkTree:
    def __init__(self, root: str) -> None:
        # In a submodule or a linked work tree, `.git` is a file that says where the folder is.
        link = _read(os.path.join(root, ".git")).removeprefix("gitdir:").strip()
        self.own = os.path.join(root, link or ".git")
        self.shared = os.path.join(self.own, _read(os.path.join(self.own, "commondir")).strip())
        home = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
        users = [f"{home}/config", os.path.expanduser("~/.gitconfig")]
        if "GIT_CONFIG_GLOBAL" in os.environ:
            users = [os.environ["GIT_CONFIG_GLOBAL"]]
        config = "\n".join(map(_read, [*users, os.path.join(self.shared, "config")]))
        self.settings = {key.lower(): value for key, value in re.findall(r'(?m)^\s*(\w+) *= *"?([^"\r\n]*)', config)}
        users_rules = os.path.expanduser(self.settings.get("excludesfile", f"{home}/ignore").strip())
        self.rule_files = os.path.join(root, users_rules), os.path.join(self.shared, "info", "exclude")

    def patterns(self, *files: str) -> Patterns:
        lines = (line.removesuffix("\r") for file in files for line in _read(file).split("\n"))
        rules = (line for line in lines if line.strip() and line[0] != "#")
        patterns = (re.sub(r"(\\.)| +$", r"\1", rule) if rule.endswith(" ") else rule for rule in rules)
        return Patterns(patterns, ignore_case=self.settings.get("ignorecase") == "true")

    @cached_property
    def tracked(self) -> set[str]:
        """The files in git's index, and their folders. The layout is in `man gitformat-index`."""
        paths: set[str] = set()
        with suppress(OSError, ValueError, IndexError), open(os.path.join(self.own, "index"), "rb") as file:
            index, at, name = file.read(), 12, b""
            flags_at = 72 if self.settings.get("objectformat") == "sha256" else 60
            for _ in range(int.from_bytes(index[8:12])):
                has_more_flags = index[at + flags_at] & 0x40
                start, kept = at + flags_at + (4 if has_more_flags else 2), b""
                if is_version_4 := index[7] == 4:
                    # A number, seven bits to a byte, says how much of the name before it is dropped.
                    dropped = index[start] & 0x7F
                    while index[(start := start + 1) - 1] & 0x80:
                        dropped = (dropped + 1) << 7 | index[start] & 0x7F
                    kept = name[: len(name) - dropped]
                end = index.index(0, start)
                name, at = kept + index[start:end], end + 1 if is_version_4 else at + (end - at) // 8 * 8 + 8
                path = os.fsdecode(name)
                while path and path not in paths:
                    paths.add(path)
                    path = path.rpartition("/")[0]
        return paths


class IgnoreRules:
    """What git ignores in one folder of a work tree. A file that it tracks is never ignored."""

    def __init__(self, tree: _WorkTree, prefix: str, files: list[tuple[int, Patterns]], *, is_ignored: bool) -> None:
        self._tree = tree
        # The folder's path from the root, with a final slash.
        self._prefix = prefix
        # The nearest ignore file comes first, with the length of its own folder's prefix.
        self._files = files
        self._is_ignored = is_ignored

    @classmethod
    def at_root(cls, root: str) -> IgnoreRules:
        tree = _WorkTree(root)
        return cls(tree, "", [(0, tree.patterns(*tree.rule_files, os.path.join(root, ".gitignore")))], is_ignored=False)

    @classmethod
    def of_named(cls, folder: str) -> IgnoreRules | None:
        """None outside a work tree. The rules that would ignore the folder itself do not count inside it."""
        root, names = folder, list[str]()
        while not os.path.lexists(os.path.join(root, ".git")):
            root, name = os.path.split(root)
            if not name:
                return None
            names.insert(0, name)
        rules = cls.at_root(root)
        for name in names:
            if rules._matches(name, True):
                rules._files = []
            rules = rules.below(name, root := os.path.join(root, name))
        return rules

    def below(self, name: str, folder: str | None) -> IgnoreRules:
        """Those of the subfolder `name`, whose path is `folder`; or None, if it is known to have no ignore file."""
        prefix, files = f"{self._prefix}{name}/", self._files
        if folder and os.path.exists(own := os.path.join(folder, ".gitignore")):
            files = [(len(prefix), self._tree.patterns(own)), *files]
        return IgnoreRules(self._tree, prefix, files, is_ignored=self._matches(name, True))

    def ignores(self, name: str, is_folder: bool) -> bool:
        return self._matches(name, is_folder) and self._prefix + name not in self._tree.tracked

    def _matches(self, name: str, is_folder: bool) -> bool:
        if self._is_ignored:
            return True
        path = self._prefix + name
        for start, patterns in self._files:
            if (verdict := patterns.verdict(path[start:], is_folder)) is not None:
                return verdict
        return False


def _read(path: str) -> str:
    """Nothing, where git would pass the file over."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        return file.read()

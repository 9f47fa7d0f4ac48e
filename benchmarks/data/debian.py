"""Real text from Debian packages."""

import gzip
import html
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HELP_LANGUAGES = ["zh-cn", "ja", "ko", "ru", "el", "hi", "de", "vi"]
MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^>]*>", re.DOTALL)


def prose() -> Iterator[str]:
    yield from package_texts("dict-gcide", "**/*.dict.dz")
    yield from package_texts("dict-wn", "**/*.dict.dz")
    yield from package_texts("linux-doc-6.1", "**/*.rst.txt")


def multilingual() -> Iterator[str]:
    for language in HELP_LANGUAGES:
        yield from package_texts(f"libreoffice-help-{language}", "**/*.html")
    yield from package_texts("fortunes-zh", "**/chinese")
    yield from package_texts("manpages-ja", "**/man?/*.gz")
    yield from package_texts("manpages-ru", "**/man?/*.gz")


def c_source() -> Iterator[str]:
    return package_texts("linux-source-6.1", "**/*.tar.xz")


def manuals() -> Iterator[str]:
    yield from package_texts("python3.11-doc", "**/*.rst.txt")
    yield from package_texts("postgresql-doc-15", "**/*.html")
    yield from package_texts("perl-doc", "**/*.pod")
    yield from package_texts("dict-foldoc", "**/*.dict.dz")


def markdown() -> Iterator[str]:
    return package_texts("nodejs-doc", "**/api/*.md*")


def go_source() -> Iterator[str]:
    return package_texts("golang-1.19-src", "**/*.go")


def write_repository(path: Path) -> None:
    """Go's source tree of 11,700 files, with its pictures, archives and fixtures, as a git work tree."""
    with _unpacked("golang-1.19-src") as root:
        draft = shutil.move(root / "usr/share/go-1.19", path.with_suffix(".partial"))
    for command in ["init", "-q"], ["add", "-A"]:
        subprocess.run(["git", *command], cwd=draft, check=True)
    Path(draft).rename(path)


def package_texts(package: str, pattern: str) -> Iterator[str]:
    for path in package_files(package, pattern):
        yield from _texts_of(path)


def package_files(package: str, pattern: str) -> Iterator[Path]:
    """The package's files that match, unpacked for as long as the iteration lasts."""
    with _unpacked(package) as root:
        yield from (path for path in sorted(root.glob(pattern)) if path.is_file() and not path.is_symlink())


@contextmanager
def _unpacked(package: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        download = subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, capture_output=True, text=True)
        if download.returncode:
            raise SystemExit(f"could not download {package}; try `apt-get update`\n{download.stderr}")
        subprocess.run(["dpkg", "-x", next(Path(folder).glob("*.deb")), "root"], cwd=folder, check=True)
        yield Path(folder, "root")


def _texts_of(path: Path) -> Iterator[str]:
    if path.name.endswith(".tar.xz"):
        with tarfile.open(path, "r|xz") as archive:
            for member in archive:
                # Headers are left out: the generated lists of registers would flatter any cache.
                if member.name.endswith(".c") and member.isfile() and (file := archive.extractfile(member)):
                    yield file.read().decode(errors="ignore")
        return
    data = path.read_bytes()
    text = (gzip.decompress(data) if path.suffix in (".gz", ".dz") else data).decode(errors="ignore")
    if path.suffix == ".html":
        text = re.sub(r"\n\s*\n\s*", "\n\n", html.unescape(MARKUP.sub("", text)))
    yield text

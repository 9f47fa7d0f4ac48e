"""Collect corpora, vocabularies and chat templates in $TEXTEMBED_DATA (default: .data/). What exists is skipped.

Each corpus is NAME.txt, and the same text as documents of a few KB in NAME.jsonl.
Needs apt-get (after `apt-get update`), dpkg, pip and npm.
"""

import argparse
import json
from collections.abc import Iterable

from benchmarks.data import chat_templates, debian, generated, vocabularies
from benchmarks.harness.places import CHAT_TEMPLATES, CORPORA, VOCABULARIES

DOCUMENT_CHARACTERS = 4000
# Each corpus's texts, and the size in MB at which it is cut off.
RECIPES = {
    "prose": (debian.prose, 200),
    "multi": (debian.multilingual, 200),
    "code": (debian.c_source, 500),
    "manuals": (debian.manuals, 40),
    "go": (debian.go_source, 40),
    "markdown": (debian.markdown, 40),
    "minified": (generated.minified_json, 30),
    "logs": (generated.logs, 30),
    "base64": (generated.base64_text, 20),
    "dna": (generated.dna, 20),
    "chinese": (generated.chinese, 20),
    "thai": (generated.thai, 20),
}


def write_corpus(name: str, texts: Iterable[str], megabytes: int) -> None:
    partial = CORPORA / f"{name}.partial"
    with partial.open("wb") as plain, (CORPORA / f"{name}.jsonl").open("w", encoding="utf-8") as records:
        for text in texts:
            plain.write(text.encode())
            for start in range(0, len(text), DOCUMENT_CHARACTERS):
                print(json.dumps({"text": text[start : start + DOCUMENT_CHARACTERS]}, ensure_ascii=False), file=records)
            if plain.tell() >= megabytes * 10**6:
                break
    partial.rename(CORPORA / f"{name}.txt")


def main() -> None:
    known = [*RECIPES, "repository", *vocabularies.ALL_NAMES, "chat_templates"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.data", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}; or vocabularies")
    asked = parser.parse_args().names or known
    names = [name for each in asked for name in (vocabularies.ALL_NAMES if each == "vocabularies" else [each])]
    if unknown := set(names) - set(known):
        parser.error(f"no such corpus or vocabulary: {', '.join(sorted(unknown))}")
    if "chat_templates" in names:
        names.remove("chat_templates")
        chat_templates.download(CHAT_TEMPLATES)
    for name in names:
        if name == "repository":
            if not (CORPORA / name).exists():
                CORPORA.mkdir(parents=True, exist_ok=True)
                debian.write_repository(CORPORA / name)
            continue
        path = CORPORA / f"{name}.txt" if name in RECIPES else VOCABULARIES / name
        if path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if name in RECIPES:
            texts, megabytes = RECIPES[name]
            write_corpus(name, texts(), megabytes)
        else:
            path.write_bytes(vocabularies.download(name))
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()

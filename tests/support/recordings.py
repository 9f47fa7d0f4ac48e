"""What the references give for large inputs, worked out once in the peers' Python and kept in the data folder.

A recording is keyed by its inputs' content, the references' versions, and the code that calls them.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from support import references

BATCH = 500
# No piece of GPT-2's pattern holds a letter and the whitespace after it.
_GPT2_EDGE = re.compile(r"[a-z](?=\s)")


def record(python, folder, job, *paths, **options):
    """The arrays that `job(*paths, **options)` returns when `python` runs it."""
    parts = [job.__name__, options, _versions(python), *map(_digest, (*paths, __file__, references.__file__))]
    target = folder / f"{Path(paths[0]).stem}-{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]}.npz"
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, "draft.npz")
            command = [python, "-m", "support.recordings", job.__name__, draft, json.dumps(options), *paths]
            subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])})
            draft.replace(target)
    with np.load(target) as arrays:
        return dict(arrays)


def encodings(vocabulary, texts, **options):
    """Each text's IDs, and a checksum of those decoded with and without their special tokens."""
    reference = references.open_reference(vocabulary)
    rows, kept, skipped = [], [], []
    for batch in _batches(json.loads(Path(texts).read_bytes())):
        for ids in reference.encode(batch, **options):
            rows.append(np.array(ids, np.uint32))
            kept.append(checksum(reference.decode(ids, skip_special=False)))
            skipped.append(checksum(reference.decode(ids, skip_special=True)))
    offsets = np.cumsum([0, *map(len, rows)])
    return {"ids": np.concatenate(rows), "offsets": offsets, "kept": kept, "skipped": skipped}


def whole_corpus(vocabulary, corpus):
    """The count and hash of GPT-2's IDs, as uint16, for a JSONL corpus or for a text file as one document."""
    reference = references.open_reference(vocabulary)
    digest, count = hashlib.sha256(), 0
    with open(corpus, encoding="utf-8", newline="") as file:
        texts = (json.loads(line)["text"] for line in file) if corpus.endswith(".jsonl") else _slices(file)
        for batch in _batches(texts):
            ids = np.fromiter(chain.from_iterable(reference.encode(batch)), np.uint16)
            digest.update(ids)
            count += len(ids)
    return {"count": count, "sha256": digest.hexdigest()}


def saved_again(vocabulary):
    """The file as this release of tokenizers saves it."""
    import tokenizers

    return {"saved": np.frombuffer(tokenizers.Tokenizer.from_file(vocabulary).to_str().encode(), np.uint8)}


def checksum(text):
    return zlib.crc32(text.encode())


def _slices(file):
    held = ""
    while text := file.read(1 << 14):
        if edge := _GPT2_EDGE.search(text):
            yield held + text[: edge.end()]
            held = text[edge.end() :]
        else:
            held += text
    yield held


def _batches(items):
    items = iter(items)
    return iter(lambda: list(islice(items, BATCH)), [])


@cache
def _versions(python):
    code = "from importlib.metadata import version; print(*map(version, ['tokenizers', 'tiktoken', 'sentencepiece']))"
    return subprocess.run([python, "-c", code], check=True, capture_output=True, text=True).stdout


@cache
def _digest(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


if __name__ == "__main__":
    name, target, options, *paths = sys.argv[1:]
    np.savez(target, **globals()[name](*paths, **json.loads(options)))

"""Saved IDs with one file damaged give a clear error, or IDs of the vocabulary. A pack that verifies is intact."""

import json
import shutil
from functools import cache

from fuzz.choices import SCRATCH, Choices
from support.texts import STORY
from support.vocabularies import load
from textembed import Corpus, IdFile, TextembedError, pack, verify_pack, write_ids

KINDS = ["flat", "padded", "npy", "nanogpt", "llmc", "megatron", "datatrove"]


@cache
def saved(kind):
    folder, corpus = SCRATCH / f"saved-{kind}", Corpus.from_texts(STORY.splitlines())
    if kind in ("flat", "padded"):
        folder.mkdir()
        write_ids(load("roberta"), corpus, folder / "ids.npy", pad=kind == "padded")
    else:
        pack(load("roberta"), corpus, folder, layout=kind, val=0.3)
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*.*")) if path.is_file()}


def damaged_copy(choices, files):
    name, folder = choices.pick(list(files)), SCRATCH / "damaged"
    if name.endswith(".json") and choices.below(4):
        choices.damage_json(root := json.loads(files[name]))
        content = json.dumps(root).encode()
    else:
        content = choices.damage(files[name])
    shutil.rmtree(folder, ignore_errors=True)
    for each, data in (files | {name: content}).items():
        (folder / each).parent.mkdir(parents=True, exist_ok=True)
        (folder / each).write_bytes(data)
    return folder, name


def documents(folder):
    file = IdFile.open(folder / "ids.npy" if (folder / "ids.npy").exists() else folder, load("roberta"))
    return [ids.tolist() for ids in file.documents()]


def check(data):
    choices = Choices(data)
    kind = choices.pick(KINDS)
    folder, name = damaged_copy(choices, saved(kind))
    try:
        found = documents(folder)
        assert all(0 <= id < load("roberta").size for ids in found for id in ids)
    except TextembedError:
        found = None
    try:
        verify_pack(folder, threads=1)
    except TextembedError:
        return
    assert name.endswith(".json") or found == documents(SCRATCH / f"saved-{kind}")

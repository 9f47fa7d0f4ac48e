"""Read a corpus the way that the engine does, and write one."""

import json


def at_last_space(text):
    return max(bytes(text).rfind(b" "), 0)


def join_blocks(blocks, longest=None):
    documents, unfinished = [], False
    for block in blocks:
        assert block.continued == unfinished
        assert longest is None or len(block.text) <= longest
        texts = list(block.texts())
        if block.continued:
            documents[-1] += texts.pop(0)
        documents += texts
        unfinished = block.unfinished
    assert not unfinished
    return documents


def read_in_blocks(corpus, longest=None):
    """The documents, put together again from blocks that were cut at spaces."""
    return join_blocks(corpus.map_blocks(lambda block: block, cut=at_last_space, threads=2), longest)


def write_jsonl(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def files_in(folder):
    """Every file's bytes, hidden ones too, by its path in the folder."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

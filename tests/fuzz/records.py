"""A JSONL file is read as Python's `json` reads it, wherever blocks end."""

import json

from fuzz.choices import Choices, scratch_file
from support.corpora import read_in_blocks
from textembed import Corpus


def seeds():
    yield b'\5{"text": "a"}\n{"id": -1.5e+3, "text": "\\u00e9 \\ud83c\\udf75\\n\\"", "x": [true, null, {}]}\r\n'
    yield '\xff{"a": {"text": [NaN, "\\\\"]}, "te\\u0078t": "東京 🍵 and more than fits in a vector"}\n\n'.encode()


def text_of(pairs):
    """The text of a record, whose objects are tuples of pairs, in a list; or an empty list for a bad record."""
    try:
        [text] = [value for key, value in pairs if key == "text"] if isinstance(pairs, tuple) else []
        return [str.encode(text).decode()]
    except ValueError, TypeError:
        return []


def python_reads(line):
    try:
        return text_of(json.loads(line.decode(), object_pairs_hook=tuple, parse_int=str.encode))
    except ValueError:
        return []


def check(data):
    choices = Choices(data)
    block_size = choices.pick([*range(1, 64), 1 << 16])
    # The first line keeps the file from being taken for UTF-16 or an archive.
    content = b'{"text": "a first line that is sound"}\n' + choices.rest()
    try:
        documents = read_in_blocks(Corpus(scratch_file("a.jsonl", content), on_error="skip", block_size=block_size))
        expected = [text for line in content.split(b"\n") for text in python_reads(line)]
    except RecursionError:
        return
    assert documents == expected

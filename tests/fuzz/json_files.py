"""A JSON array is read as Python's `json` reads it, wherever blocks end. A broken one is at worst an error."""

import json

from fuzz.choices import Choices, scratch_file
from fuzz.records import text_of
from support.corpora import read_in_blocks
from textembed import Corpus
from textembed.errors import InputError


def seeds():
    yield b'\5{"text": "a ] } \\" \\\\"},\n {"x": [{"text": 1}, "["], "text": "\\ud83c\\udf75"}, null]'
    yield '\xff\r\n {\r\n  "id": -1.5e3,\r\n  "text": "東京 🍵 and more than fits in a vector"\r\n }\r\n]\r\n'.encode()


def check(data):
    choices = Choices(data)
    block_size = choices.pick([*range(1, 64), 1 << 16])
    content = b'[{"text": "a first record that is sound"},' + choices.rest()
    corpus = Corpus(scratch_file("a.json", content), input_format="json", on_error="skip", block_size=block_size)
    try:
        documents = read_in_blocks(corpus)
    except InputError:
        documents = None
    try:
        records = json.loads(content.decode(), object_pairs_hook=tuple, parse_int=str.encode)
    except ValueError, RecursionError:
        return
    assert documents == [text for record in records for text in text_of(record)]

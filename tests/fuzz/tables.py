"""CSV and TSV are read as Python's `csv` reads them, wherever blocks end."""

import csv
import io

from fuzz.choices import Choices, scratch_file
from support.corpora import read_in_blocks
from textembed import Corpus
from textembed.errors import InputError

ROWS = '1,"a ""b""\nc"\r\n2,東京 and more than fits in a vector\r3,x"y,\n,\n4\n5,a,b\n"6",""'.encode()


def seeds():
    return (bytes([kind, kind // 2, 7]) + ROWS.replace(b",", b",\t"[kind % 2 :][:1]) for kind in range(4))


def check(data):
    choices = Choices(data)
    name, delimiter = choices.pick([("a.csv", ","), ("a.tsv", "\t")])
    quoting, rule = choices.pick([("standard", csv.QUOTE_MINIMAL), ("none", csv.QUOTE_NONE)])
    block_size = 1 + choices.below(64)
    # With control characters, the file would be refused as binary.
    body = "".join(filter(lambda each: each >= " " or each in "\t\r\n", choices.rest().decode(errors="replace")))
    path = scratch_file(name, f"id{delimiter}text\n1{delimiter}a\n{body}".encode())
    try:
        rows = list(csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, quoting=rule, strict=True))
        expected = ["a", *(row[1] for row in rows if len(row) > 1 and any(row) and not any(row[2:]))]
    except csv.Error:
        expected = None
    try:
        documents = read_in_blocks(Corpus(path, quoting=quoting, on_error="skip", block_size=block_size))
    except InputError:
        documents = None
    assert documents == expected

"""A corpus file of any format gives a clear error, or the same documents whatever the size of a block."""

import bz2
import gzip
import lzma

from fuzz.choices import Choices, scratch_file
from support.corpora import read_in_blocks
from textembed import Corpus
from textembed.errors import InputError

TEXT = "the ring\r\nfell\n\n東京 🍵\n--\nlast".encode()
TABLE = b'id,text\r\n1,"a ""b""\nc"\r\n2,caf\xc3\xa9\r\n'
RECORDS = b'{"text": "the ring"}\n{"text": "fell \\u00e9"}\n'
KINDS = [
    ("a.txt", {}, TEXT),
    ("a.txt", {"lines": True}, b"\xef\xbb\xbf" + TEXT),
    ("a.txt", {"separator": "\n\n"}, TEXT),
    ("a.txt", {"separator": "--"}, TEXT.decode().encode("utf-16")),
    ("a.txt", {"lines": True, "encoding": "shift_jis"}, "東京\nring".encode("shift_jis")),
    ("a.jsonl", {}, RECORDS),
    ("a.csv", {}, TABLE),
    ("a.tsv", {}, TABLE.replace(b",", b"\t")),
    ("a.txt.gz", {"lines": True}, gzip.compress(TEXT, mtime=0)),
    ("a.jsonl.bz2", {}, bz2.compress(RECORDS)),
    ("a.csv.xz", {}, lzma.compress(TABLE)),
    ("a.tsv", {"quoting": "none"}, b'id\ttext\n1\t"a\n2\tb"\n'),
    ("a.json", {"field": "a.b"}, b'[{"a": {"b": "the ring"}},\n {"a.b": "fell"}]'),
]


def seeds():
    return (bytes([number, number, number]) + content for number, (_, _, content) in enumerate(KINDS))


def outcome(path, **options):
    try:
        return read_in_blocks(corpus := Corpus(path, **options)), corpus.skipped
    except InputError:
        return None


def check(data):
    choices = Choices(data)
    name, options, _ = choices.pick(KINDS)
    on_error, block_size = choices.pick(["stop", "skip"]), 1 + choices.below(64)
    path = scratch_file(name, choices.rest())
    whole = outcome(path, on_error=on_error, **options)
    assert outcome(path, on_error=on_error, block_size=block_size, **options) == whole
    if whole and name == "a.txt" and not options and choices.rest().isascii():
        assert "".join(whole[0]).encode() == choices.rest()

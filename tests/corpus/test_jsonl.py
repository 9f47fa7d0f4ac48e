import json

import pytest
from hypothesis import given, settings, strategies as st

from support.corpora import read_in_blocks
from textembed.corpus import Corpus
from textembed.errors import InputError

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("text") | st.text(), inner, max_size=3),
    max_leaves=6,
)
# Small blocks send even short records down the path for long ones.
BLOCK_SIZES = [3, 1 << 16]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("jsonl") / "a.jsonl"


@given(
    records=st.lists(st.tuples(VALUES, st.text(max_size=80), VALUES, st.booleans()), max_size=4),
    newline=st.sampled_from(["\n", "\r\n", "\n \n"]),
    block_size=st.integers(1, 60),
)
def test_what_python_writes_is_read_back(path, records, newline, block_size):
    lines = [json.dumps({"a": a, "text": text, "z": z}, ensure_ascii=escape) for a, text, z, escape in records]
    path.write_bytes(newline.join(lines).encode("utf-8-sig"))
    assert read_in_blocks(Corpus(path, block_size=block_size)) == [record[1] for record in records]


def python_reads(line):
    try:
        pairs = json.loads(line.decode(), object_pairs_hook=tuple)
        [text] = [value for key, value in pairs if key == "text"]
        return [text.encode().decode()]
    except ValueError, TypeError, AttributeError:
        return []


@settings(max_examples=500)
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 110), st.integers(0, 2), st.sampled_from(b'{}[]",:\\u0d8-+.eE \t\x01\xe6x')),
        min_size=1,
        max_size=2,
    ),
    block_size=st.sampled_from(BLOCK_SIZES),
)
def test_damaged_records_are_judged_as_python_judges_them(path, edits, block_size):
    line = bytearray(
        r'{"a": [-10.5e+3, true, {"text": null}, []], '
        r'"te\u0078t": "é \ud83c\udf75\n\"b\/", "z": {"y": "\u00e9", "x": 0}}'.encode()
    )
    for at, size, byte in edits:
        line[at : at + size] = [byte] * (size < 2)
    path.write_bytes(line + b'\n{"text": "next"}')
    corpus = Corpus(path, on_error="skip", block_size=block_size)
    expected = python_reads(line)
    assert read_in_blocks(corpus) == [*expected, "next"]
    assert corpus.skipped == 1 - len(expected)


@pytest.mark.parametrize("block_size", BLOCK_SIZES)
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"text": "the ring fell",}', "not valid JSON, at byte 26"),
        (b'{"text": "the ring', "JSON"),
        (b'{"text": "a"} {"text": "b"}', "JSON.* at byte 15"),
        (b'["text"]', "not a JSON object"),
        (b'{"body": "the ring fell", "id": 1}', "no field 'text' among 'body', 'id'; .* `field`"),
        (b'{"text": null}', "does not hold a string"),
        (b'{"text": "the ring fell", "text": "b"}', "appears twice"),
        (rb'{"text": "the ring \ud83c fell"}', "lone surrogate .* at byte 20"),
        (b'{"text": "the ring caf\xe9"}', "not valid UTF-8 at byte 37"),
        (b'{"text": "a", "b": ' + b"[" * 2000 + b"]" * 2000 + b"}", "nested over 1024"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_stops_the_run_at_its_line(path, line, message, block_size):
    path.write_bytes(b'{"text": "a"}\n\n' + line + b'\n{"text": "b"}\n')
    with pytest.raises(InputError, match=rf"a\.jsonl:3: .*{message}"):
        read_in_blocks(Corpus(path, block_size=block_size))
    corpus = Corpus(path, on_error="skip", block_size=block_size)
    assert read_in_blocks(corpus) == ["a", "b"]
    assert corpus.skipped == 1


def test_a_long_record_is_spread_over_small_blocks(path):
    path.write_text(json.dumps({"html": "<p>" * 5000, "text": "the ring\n🍵 " * 5000, "id": 7}))
    corpus = Corpus(path, block_size=256)
    assert read_in_blocks(corpus, longest=256) == ["the ring\n🍵 " * 5000]

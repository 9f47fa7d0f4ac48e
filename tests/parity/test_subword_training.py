"""Trained vocabularies of each kind, and the shared options, in both tokenizers and in `AutoTokenizer`."""

import json
import subprocess
from itertools import islice
from pathlib import Path

import pytest

from support.references import open_reference
from support.texts import TRICKY, TRICKY_IN_OLD_UNICODE, unicode_texts
from textembed import Corpus, build_vocab, train_bpe

ENCODE = """
import json, sys
from support.references import open_reference
json.dump(open_reference(sys.argv[1]).encode(json.load(sys.stdin), allow_special=True), sys.stdout)
"""
OPTIONS = {"normalize": "nfkc", "max_token_bytes": 9, "reserve": 3, "markers": "bert", "pad": "<pad>"}
pytestmark = pytest.mark.filterwarnings("ignore:WordPiece reads a word of over")


@pytest.mark.parametrize(
    ("level", "name", "options"),
    [
        *((level, name, {}) for level in ("unigram", "wordpiece") for name in ("prose", "multi", "code", "chinese")),
        *((level, "multi", OPTIONS | {"lowercase": True}) for level in ("unigram", "wordpiece")),
        ("bpe", "multi", OPTIONS),
        *(("bpe", name, {"superword": True}) for name in ("prose", "multi", "code")),
        ("bpe", "chinese", OPTIONS | {"superword": True}),
        ("bpe", "multi", {"pattern": r"\p{Han}+| ?\p{L}++|\p{N}{1,2}+|\s+$|\W"}),
    ],
)
def test_the_ids_are_the_same_everywhere(corpus, peers_python, need, tmp_path, level, name, options):
    documents = [text[:3000] for text in islice(Corpus(corpus(f"{name}.jsonl")).documents(), 600)]
    seen = Corpus.from_texts(documents[100:])
    if level == "bpe":
        tokenizer = train_bpe(seen, vocab_size=8000, **options)
    else:
        tokenizer = build_vocab(seen, level=level, max_size=16_000, **options)
    tokenizer.save_pretrained(tmp_path / "saved")
    path = tmp_path / "saved" / "tokenizer.json"
    texts = [*documents[:100], *TRICKY_IN_OLD_UNICODE, " <0x41>▁<|reserved_1|>"]
    with_new_characters = [*texts, *TRICKY, *unicode_texts(1000, extra=["[UNK]", "<unk>"])]
    is_lossless = level == "unigram" and not options
    # Only then does no stage rest on the older Unicode data of 0.23.
    texts = with_new_characters if is_lossless else texts

    ours = tokenizer.encode_batch(with_new_characters, allow_special=True).tolist()
    newest = subprocess.check_output(
        [peers_python, "-c", ENCODE, path],
        input=json.dumps(with_new_characters).encode(),
        cwd=Path(__file__).parents[1],
    )
    assert json.loads(newest) == ours
    assert open_reference(path).encode(texts, allow_special=True) == ours[: len(texts)]
    auto = need("transformers").AutoTokenizer.from_pretrained(path.parent)
    assert auto(texts).input_ids == ours[: len(texts)]
    if is_lossless:
        assert auto.batch_decode(ours) == tokenizer.decode_batch(ours) == texts

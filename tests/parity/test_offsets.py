"""Offsets for the published `tokenizer.json` files, against tokenizers 0.23."""

import pytest
import tokenizers

from support.pieces import assert_same_offsets
from support.texts import TRICKY, unicode_texts
from textembed import Tokenizer

NAMES = ["gpt2", "roberta", "smollm2", "deepseek", "llama2", "bert-uncased", "bert-multilingual", "t5", "xlm-roberta"]


def samples(path, count=100, size=2000):
    with path.open("rb") as file:
        for index in range(count):
            file.seek(path.stat().st_size // count * index)
            yield file.read(size).decode(errors="ignore")


@pytest.mark.parametrize("name", NAMES)
def test_offsets_are_those_of_tokenizers(name, published, corpus):
    path = published(f"{name}.json")
    ours, theirs = Tokenizer.load(path), tokenizers.Tokenizer.from_file(str(path))
    theirs.no_padding()
    theirs.no_truncation()
    real = [text for kind in ("prose", "multi", "code") for text in samples(corpus(f"{kind}.txt"))]
    assert assert_same_offsets(ours, theirs, real) == 0

    added = [token.content for token in theirs.get_added_tokens_decoder().values()]
    for allowed in (True, False):
        # Where special tokens are not allowed, tokenizers' Unigram model still finds them, and ours does not.
        awkward = [*TRICKY, *unicode_texts(1500, extra=added if allowed else ())]
        left_out = assert_same_offsets(ours, theirs, awkward, allow_special=allowed, template=allowed)
        assert left_out < len(awkward) / 10  # IDs follow release 1.0, which has newer Unicode data

"""What a tokenizer must agree with: itself on other paths, and tokenizers on the same file."""

import copy

from fuzz import referee
from fuzz.choices import scratch_file
from textembed import Corpus, Tokenizer
from textembed.errors import InputError
from textembed.formats.vocabulary import read_spec


def load(*files, pattern=None):
    """Compile a vocabulary, without the cache."""
    tokenizer = Tokenizer.from_spec(read_spec(files, "fuzzed", pattern=pattern))
    assert tokenizer.tables
    return tokenizer


def without_cuts(tokenizer):
    """A twin that gives each segment whole to the pre-tokenizer, so that no shortcut of the engine applies."""
    twin = Tokenizer.from_spec(tokenizer.spec)
    twin.tables = copy.copy(tokenizer.tables)
    twin.tables.settings = tokenizer.tables.settings | {"cuts": [None, None]}
    return twin


def check_paths_agree(tokenizer, texts, block_size, **options):
    """Every way to encode gives the same IDs, and they can be decoded. Returns them."""
    options["unknown"] = "skip"
    expected = [tokenizer.encode(text, **options) for text in texts]
    twin = without_cuts(tokenizer)
    for text, ids in zip(texts, expected, strict=True):
        assert ids == twin.encode(text, **options), f"a cut changes {text!a}"
        assert ids == tokenizer.encode(text, **options), f"the memo changes {text!a}"
        assert all(tokenizer.token(id) is not None for id in ids)
        tokenizer.decode(ids)
        same, offsets = tokenizer.encode_with_offsets(text, **options)
        assert same == ids and all(0 <= start <= end <= len(text) for start, end in offsets), (ascii(text), offsets)
    blocks = tokenizer.encode_corpus(Corpus.from_texts(texts, block_size=block_size), threads=1, **options)
    assert [id for block in blocks for id in block.ids] == [id for ids in expected for id in ids], ascii(texts)
    return expected


def check_against_tokenizers(tokenizer, file, texts):
    """The IDs and the decoded text are those of tokenizers, where both can encode the text."""
    for text, answer in zip(texts, referee.ask(scratch_file("tokenizer.json", file.encode()), texts), strict=True):
        if answer is None:
            continue
        try:
            ids = tokenizer.encode(text, allow_special=True)
        except InputError:
            continue
        expected, decoded = answer
        assert ids == expected, f"{text!a} gives {ids}, not {expected}"
        assert decoded in (None, tokenizer.decode(ids)), f"{ids} gives {tokenizer.decode(ids)!a}, not {decoded!a}"

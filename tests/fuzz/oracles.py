"""What a tokenizer must agree with: itself on other paths, and tokenizers on the same file."""

import copy
from itertools import pairwise

from fuzz import referee
from fuzz.choices import scratch_file
from textembed import Corpus, Tokenizer
from textembed.vocab.reading import read_spec


def load(*files, pattern=None):
    """Compile a vocabulary, without the cache."""
    tokenizer = Tokenizer._from_spec(read_spec(files, "fuzzed", pattern=pattern))
    assert tokenizer._tables
    return tokenizer


def without_cuts(tokenizer):
    """A twin that gives each segment whole to the pre-tokenizer, so that no shortcut of the engine applies."""
    twin = Tokenizer._from_spec(tokenizer._spec)
    twin._tables = copy.copy(tokenizer._tables)
    twin._tables.cuts = [None, None]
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
    in_blocks = encode_in_blocks(tokenizer, texts, block_size, **options)
    for text, ids, found in zip(texts, expected, in_blocks, strict=True):
        assert found == ids, f"a block's end changes {text!a}"
    return expected


def encode_in_blocks(tokenizer, texts, block_size, **options):
    ids, ends = [], [0]
    for block in tokenizer.encode_corpus(Corpus.from_texts(texts, block_size=block_size), threads=1, **options):
        ends += [len(ids) + end for end in block.ends]
        ids += block.ids
    return [ids[start:end] for start, end in pairwise(ends)]


def check_against_tokenizers(tokenizer, file, texts):
    """The IDs and the decoded text are those of tokenizers, where it has an answer. Returns for how many it had."""
    answers = referee.ask(scratch_file("tokenizer.json", file.encode()), texts)
    answered = [(text, *answer) for text, answer in zip(texts, answers, strict=True) if answer]
    for text, expected, decoded in answered:
        # Without an unknown token, tokenizers drops what it cannot spell.
        ids = tokenizer.encode(text, allow_special=True, unknown="skip")
        assert ids == expected, f"{text!a} gives {ids}, not {expected}"
        assert decoded in (None, tokenizer.decode(ids)), f"{ids} gives {tokenizer.decode(ids)!a}, not {decoded!a}"
    return len(answered)

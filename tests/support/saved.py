"""A vocabulary as it is saved, opened by the reference."""

import json
import tempfile
from pathlib import Path

import tokenizers

from textembed import Tokenizer
from textembed.engine.unicode import standins

SAMPLES = Path(__file__).parents[2] / "sample_corpora"


def assert_same_ids_when_saved(tokenizer, texts):
    """The file gives these texts the same IDs in tokenizers, and here after loading it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vocab.json")
        tokenizer.save(path)
        loaded, reference = Tokenizer.load(path), tokenizers.Tokenizer.from_file(str(path))
    for text in texts:
        ids = reference.encode(text).ids
        assert tokenizer.encode(text, allow_special=True) == ids, text
        assert loaded.encode(text, allow_special=True) == ids, text


def reference_bpe(documents, vocab_size, regex=None, special=(), min_count=0):
    """The tokens and merges that tokenizers trains."""
    steps = tokenizers.pre_tokenizers
    split = [steps.Split(tokenizers.Regex(regex), "isolated")] if regex else []
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = steps.Sequence([*split, steps.ByteLevel(add_prefix_space=False, use_regex=not regex)])
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=list(special),
        min_frequency=min_count,
        initial_alphabet=list(standins.ALPHABET),
        show_progress=False,
    )
    tokenizer.train_from_iterator(documents, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], list(map(tuple, model["merges"]))

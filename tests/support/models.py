"""Small vocabularies, models and checkpoints for the tests of vectors."""

import json

import numpy as np

from textembed import Model, Tokenizer, spec
from textembed.engine.unicode import standins

WORDS = ["[PAD]", "[UNK]", "the", "ring", "fell", "cat", "sat", "a", "bell"]


def word_tokenizer(words=WORDS, name="words"):
    vocab = words if isinstance(words, dict) else {word: number for number, word in enumerate(words)}
    return Tokenizer._from_spec(
        spec.Spec(
            spec.WordLevel(vocab, "[UNK]" if "[UNK]" in vocab else None),
            added_tokens=tuple(spec.AddedToken(vocab[word], word) for word in ("[PAD]", "[UNK]") if word in vocab),
            pre_tokenizers=(spec.WordSplit("WhitespaceSplit"),),
        ),
        name,
    )


def byte_tokenizer(words):
    """Like GPT-2's: every byte, and then each of `words` as one token."""
    tokens = [*standins.ALPHABET, *(standins.from_bytes(word.encode()) for word in words)]
    model = spec.BPE({token: number for number, token in enumerate(tokens)}, [], ignore_merges=True)
    return Tokenizer._from_spec(spec.Spec(model, pre_tokenizers=(spec.ByteLevel(),), decoders=(spec.ByteLevel(),)))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def word_model(rows, **keywords):
    """From a map of words to their rows."""
    return Model(word_tokenizer(list(rows)), np.array(list(rows.values()), np.float32), **keywords)


def write_safetensors(path, tensors, dtype="F32"):
    """Its header has an odd size, as GPT-2's has, so that no tensor is aligned."""
    header, data = {}, b""
    for name, values in tensors.items():
        stored = {"F32": values, "F16": values.astype("<f2"), "BF16": (values.view("<u4") >> 16).astype("<u2")}[dtype]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data) + stored.nbytes]}
        data += stored.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (1 - len(text) % 2)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_checkpoint(folder, config, tensors, dtype="F32"):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    word_tokenizer().save(folder / "tokenizer.json", force=True)
    if tensors:
        write_safetensors(folder / "model.safetensors", tensors, dtype)
    return folder

"""Any mix of normalizers, pre-tokenizers, added tokens and model gives the IDs of tokenizers, however it is cut."""

import json
import random
import re
from functools import cache

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from fuzz import oracles, referee
from fuzz.choices import Choices
from support.normalizers import CHAINS, as_json, awkward_texts, literal, regex
from support.vocabularies import vocabulary_file
from textembed import patterns, spec
from textembed.errors import VocabularyError

FRAGMENTS = [
    *"      \n\n\r\t\xa0\u3000\x01\u200b''/.!=_-▁aabeAsſéİ´ﬁ½１12中中あカ가\u0301\u0338\u093e\u0600🍵",
    *["'s", "'LL", "the", "ring", "\r\n", "  ", "1234", "<s>", "ab", "``"],
]
NORMALIZERS = [
    *([as_json(step) for step in chain] for name, chain in CHAINS.items() if name != "regex"),
    *([as_json(step)] for step in (spec.Prepend(" "), spec.Strip(left=False), literal(" ", "▁"), literal("-", " - "))),
    *([as_json(step)] for step in (literal("▁", " "), literal("\n", ""), regex(" {2,}", " "), regex(" {2,}", "▁"))),
]
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PATTERNS = [
    *({"Regex": pattern} for pattern in patterns.NAMED.values()),
    *({"Regex": pattern} for pattern in (r"[\s\S]", r"\p{N}{1,3}", r"\s+", r" ?\p{L}+")),
    *({"String": text} for text in (" ", "▁", "ab")),
]
ADDED = ["<s>", "ab", " ", "  ", "\n", "\n\n", "a b", " the", "ring ", "é", "▁", "中", "'", "1", "A"]


def pre_tokenizer(choices):
    kind = choices.pick(["Split", "Split", "Metaspace", "Digits", "Punctuation", "words"])
    if kind == "Split":
        behavior = choices.pick(["Isolated"] * 5 + BEHAVIORS)
        return {"type": kind, "pattern": choices.pick(PATTERNS), "behavior": behavior, "invert": choices.below(4) == 3}
    if kind == "Metaspace":
        scheme = choices.pick(["always", "first", "never"])
        return {"type": kind, "replacement": "▁", "prepend_scheme": scheme, "split": choices.flag()}
    if kind == "Digits":
        return {"type": kind, "individual_digits": choices.flag()}
    if kind == "Punctuation":
        return {"type": kind, "behavior": choices.pick(BEHAVIORS)}
    return {"type": choices.pick(["Whitespace", "WhitespaceSplit", "BertPreTokenizer"])}


@cache
def model(kind):
    """Its tokens join characters of every kind, so that a wrong cut anywhere changes the IDs."""
    if kind == "published":
        return json.loads(vocabulary_file("llama2").read_bytes())["model"]
    texts = [spelled for text in awkward_texts(1500, FRAGMENTS) for spelled in (text, text.replace(" ", "▁"))]
    trained = Tokenizer(models.BPE(unk_token="?", fuse_unk=kind == "BPE"))
    alphabet = pre_tokenizers.ByteLevel.alphabet() if kind == "bytes" else []
    trained.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=False) if alphabet else None
    settings = {"special_tokens": ["?"], "initial_alphabet": alphabet, "show_progress": False}
    trained.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=900, **settings))
    bpe = json.loads(trained.to_str())["model"]
    if kind == "Unigram":
        chance = random.Random(0)
        return {"type": kind, "unk_id": 0, "vocab": [[token, -chance.uniform(1, 9)] for token in bpe["vocab"]]}
    if kind == "WordPiece":
        vocab = bpe["vocab"] | {f"##{token}": id for id, token in enumerate(bpe["vocab"], len(bpe["vocab"]))}
        return json.loads(Tokenizer(models.WordPiece(vocab, unk_token="?", max_input_chars_per_word=20)).to_str())[
            "model"
        ]
    return bpe


def pipeline(choices):
    kind = choices.pick(["bytes", "BPE", "published", "Unigram", "WordPiece"])
    steps = [pre_tokenizer(choices) for _ in range(choices.pick([1, 1, 0, 2, 3]))]
    if kind == "bytes":
        # tokenizers 1.0 forgets a Metaspace that is followed by a prefix space.
        prefix = choices.flag() and all(step["type"] != "Metaspace" for step in steps)
        steps.append(
            {"type": "ByteLevel", "add_prefix_space": prefix, "use_regex": choices.flag(), "trim_offsets": True}
        )
    normalizers = [step for _ in range(choices.pick([0, 1, 1, 2])) for step in choices.pick(NORMALIZERS)]
    vocab = model(kind)["vocab"]
    ids = dict(vocab) if isinstance(vocab, dict) else {token: id for id, (token, _) in enumerate(vocab)}
    flags = ["special", "normalized", "lstrip", "rstrip", "single_word"]
    added = [
        {"id": ids.setdefault(text, len(ids)), "content": text, **{flag: choices.below(3) == 2 for flag in flags}}
        for text in dict.fromkeys(choices.several(ADDED, 2))
    ]
    return {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {"type": "Sequence", "normalizers": normalizers} if normalizers else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps} if steps else None,
        "model": model(kind),
        "decoder": steps[-1] if kind == "bytes" else {"type": "Fuse"},
    }


def check(data):
    choices = Choices(data)
    parts = pipeline(choices)
    file = json.dumps(parts)
    # Compiling takes far longer than encoding, so each pipeline gets many texts.
    texts = ["".join(choices.several(FRAGMENTS, 40)), *awkward_texts(150, FRAGMENTS, choices.below(256))]
    texts.append("".join(texts[:40]))
    try:
        tokenizer = oracles.load(file.encode())
    except VocabularyError:
        return
    try:
        for allow_special in False, True:
            oracles.check_paths_agree(tokenizer, texts, 1 + choices.below(64), allow_special=allow_special)
        if referee.IS_CURRENT:
            oracles.check_against_tokenizers(tokenizer, file, texts)
    except AssertionError as error:
        error.add_note(re.sub(r"[\w+/=]{100,}", "...", json.dumps(parts | {"model": parts["model"]["type"]})))
        raise

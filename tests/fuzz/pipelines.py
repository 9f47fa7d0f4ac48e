"""Any mix of normalizers, pre-tokenizers, added tokens and model gives the IDs of tokenizers, however it is cut.

A case is plain data: the steps as `tokenizer.json` spells them, the kind of model, some texts and a block size.
"""

import json
import random
import re
from functools import cache

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from fuzz import lookalikes, oracles
from fuzz.choices import Choices
from support.normalizers import CHAINS, as_json, awkward_texts, charsmap, literal, regex, rules
from support.vocabularies import vocabulary_file
from textembed.engine.normalizers import kinds
from textembed.engine.patterns import published as patterns

FRAGMENTS = [
    *"      \n\n\r\t\xa0\u3000\x01\u200b''/.!=_-▁aabeAsſéİ´ﬁ½１12中中あカ가\u0301\u0338\u093e\u0600🍵",
    *["'s", "'LL", "the", "ring", "\r\n", "  ", "1234", "<s>", "ab", "``", "e\u0301"],
]
# One or two of each class of character, to be replaced by others.
REPLACED = [*"   \t\n▁-.'a1é中", "ab", "\r\n", "e\u0301"]
REPLACEMENTS = ["", *" \n\t▁▁.'a1中", "  ", "    ", "\n\n", "\t\t", " \n", "▁▁", "..", "aa", "11", " - "]
STEPS = [
    *rules("NFC", "NFKC", "NFD"),
    *(kinds.Prepend(text) for text in " ▁a"),
    *(kinds.Strip(left, not left) for left in (False, True)),
    *(regex(run, content) for run in (" {2,}", r"\s+") for content in " ▁"),
]
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PATTERNS = [
    *({"Regex": pattern} for pattern in patterns.NAMED.values()),
    *({"Regex": pattern} for pattern in (patterns.CL100K, patterns.CHARACTER) * 2),
    *({"Regex": pattern} for pattern in (r"\p{N}{1,3}", r"\s+", r" ?\p{L}+", r"^.|\s$")),
    *({"String": text} for text in (" ", "▁", "ab")),
]
# These have automata, and cuts that are derived from them.
OTHERS = [r" ?[^\s.!]+", r"\S+\s*", r"[^\n]*\n", r"\b\w+\b", r"\d{1,3}(?=(?:\d{3})*\b)", r"\A.|\p{L}++|\s+\z", r"\s"]
DRAWN = ["member", "other", "other"]
ADDED = ["<s>", "<s>", "ab", " ", "  ", "\n", "\n\n", "a b", " the", "ring ", "é", "▁", "中", "'", "1", "A"]
FLAGS = ["special", "normalized", "lstrip", "rstrip", "single_word"]
MODELS = ["bytes", "BPE", "published", "Unigram", "WordPiece", "ends", "ends"]


def normalizers(choices):
    match choices.below(8):
        case 0 | 1:
            return choices.pick([chain for name, chain in CHAINS.items() if name != "regex"])
        case 2 | 3:
            return [choices.pick(STEPS)]
        case 4:
            old, new = choices.pick(REPLACED), choices.pick(REPLACEMENTS)
            return [kinds.Precompiled(charsmap(((old, new),)))] if old != new else []
    return [literal(choices.pick(REPLACED), choices.pick(REPLACEMENTS))]


def split(pattern, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def splitters(choices):
    match choices.pick(
        ["Split"] * 4 + ["Metaspace"] * 3 + ["words"] * 2 + ["Digits", "Punctuation", "DeepSeek"] + DRAWN
    ):
        case "member":
            return [split({"Regex": lookalikes.member(choices)})]
        case "other":
            return [split({"Regex": choices.pick(OTHERS)}, choices.pick(["Isolated"] * 4 + BEHAVIORS))]
        case "Split":
            return [split(choices.pick(PATTERNS), choices.pick(["Isolated"] * 8 + BEHAVIORS), choices.below(4) == 3)]
        case "Metaspace":
            scheme, replacement = choices.pick(["always", "first", "never"]), choices.pick("▁▁▁▁_ ")
            splits = choices.below(4) < 3
            return [{"type": "Metaspace", "replacement": replacement, "prepend_scheme": scheme, "split": splits}]
        case "words":
            return [{"type": choices.pick(["Whitespace", "WhitespaceSplit", "BertPreTokenizer"])}]
        case "DeepSeek":
            return [split({"Regex": pattern}) for pattern in patterns.DEEPSEEK]
        case "Digits":
            step = {"type": "Digits", "individual_digits": choices.flag()}
        case _:
            step = {"type": "Punctuation", "behavior": choices.pick(BEHAVIORS)}
    return [step, split({"Regex": patterns.GPT2})][: 1 + choices.flag()]


@cache
def model(kind):
    """Its tokens join characters of every kind, so that a wrong cut anywhere changes the IDs."""
    if kind == "published":
        return json.loads(vocabulary_file("llama2").read_bytes())["model"]
    if kind == "ends":
        # The last character of a piece has an ID of its own, so the IDs spell out the pieces.
        characters = sorted({*"".join(FRAGMENTS + REPLACEMENTS), *map(chr, range(0x20, 0x7F))})
        vocab = {token: id for id, token in enumerate(each + end for each in characters for end in ("", "</w>"))}
        return {"type": "BPE", "vocab": vocab, "merges": [], "unk_token": "?", "end_of_word_suffix": "</w>"}
    texts = [spelled for text in awkward_texts(1500, FRAGMENTS) for spelled in (text, text.replace(" ", "▁"))]
    texts += [first + second for first in " \t\n▁" for second in " \t\n▁"] * 20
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
        word_piece = models.WordPiece(vocab, unk_token="?", max_input_chars_per_word=20)
        return json.loads(Tokenizer(word_piece).to_str())["model"]
    return bpe


def draw_texts(steps, added, seed):
    """Compiling takes far longer than encoding, so each pipeline gets many texts, most of them made of its strings."""
    chance = random.Random(seed)
    named = [fragment for fragment in REPLACED if f'"String": {json.dumps(fragment)}' in json.dumps(steps)]
    near = [*named, *(token["content"] for token in added)] * 2 + [*"  \n\ta.1", "e\u0301"]
    texts = [*awkward_texts(80, FRAGMENTS, seed), *awkward_texts(120, near, seed)]
    # Runs that are longer than anything a rule or a block's end looks at.
    runs = [*near, *(blank * chance.randint(30, 70) for blank in "  \n"), chance.choice(FRAGMENTS) * 40]
    return [*texts, "".join(texts[:40]), *awkward_texts(40, runs, seed)]


def draw(choices):
    kind = choices.pick(MODELS)
    splits = [step for _ in range(choices.pick([1, 1, 1, 0, 2, 2, 3])) for step in splitters(choices)]
    if kind == "bytes":
        # tokenizers 1.0 forgets a Metaspace that is followed by a prefix space.
        prefix = choices.flag() and all(step["type"] != "Metaspace" for step in splits)
        splits.append(
            {"type": "ByteLevel", "add_prefix_space": prefix, "use_regex": choices.flag(), "trim_offsets": True}
        )
    steps = [as_json(step) for _ in range(choices.pick([0, 1, 1, 1, 2, 2, 3])) for step in normalizers(choices)]
    added = [
        {"content": text, **{flag: choices.below(3) == 2 for flag in FLAGS}}
        for text in dict.fromkeys(choices.several(ADDED, 2))
    ]
    return {
        "normalizers": steps,
        "pre_tokenizers": splits,
        "added_tokens": added,
        "model": kind,
        "block_size": 1 + choices.below(choices.pick([8, 64])),
        "texts": draw_texts(steps, added, choices.below(256)),
    }


def tokenizer_json(case):
    vocab, steps, splits = model(case["model"])["vocab"], case["normalizers"], case["pre_tokenizers"]
    ids = dict(vocab) if isinstance(vocab, dict) else {token: id for id, (token, _) in enumerate(vocab)}
    plain = dict.fromkeys(FLAGS, False)
    added = [plain | token | {"id": ids.setdefault(token["content"], len(ids))} for token in case["added_tokens"]]
    parts = {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {"type": "Sequence", "normalizers": steps} if steps else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splits} if splits else None,
        "model": model(case["model"]),
        "decoder": splits[-1] if case["model"] == "bytes" else {"type": "Fuse"},
    }
    return json.dumps(parts)


def check_case(case):
    """Returns how many texts were compared with tokenizers."""
    file = tokenizer_json(case)
    try:
        tokenizer = oracles.load(file.encode())
        for allow_special in False, True:
            oracles.check_paths_agree(tokenizer, case["texts"], case["block_size"], allow_special=allow_special)
        compared = oracles.check_against_tokenizers(tokenizer, file, case["texts"])
        # tokenizers 1.0 refuses some pipelines that add a space, and no others.
        adds_space = any(step["type"] == "Metaspace" or step.get("add_prefix_space") for step in case["pre_tokenizers"])
        assert compared or adds_space, "the referee answered for no text"
        return compared
    except AssertionError as error:
        error.add_note(re.sub(r"[\w+/=]{100,}", "...", json.dumps(case | {"texts": []})))
        raise


def check(data):
    return check_case(draw(Choices(data)))

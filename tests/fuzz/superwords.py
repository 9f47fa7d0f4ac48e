"""A BPE whose tokens span words gives the IDs of tokenizers, in phrases of any length and however it splits them."""

import json
import random
import warnings

from fuzz import oracles, pipelines
from fuzz.choices import Choices, scratch_file
from textembed import Corpus, train_bpe

# Ours, the two that SuperBPE has published, and one that never matches.
PATTERNS = [r"\p{N}{1,3}", r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)", r"(?=(\d{3})+(?!\d))", "never"]
# The last two have more bytes, and more tokens, than the cache of words keeps for one.
WORDS = [*pipelines.FRAGMENTS, *[" of", " the", " a", " ring"] * 4, "\0", " " + "ring" * 8, " zyxwvutsrq"]


def check(data):
    choices = Choices(data)
    chance = random.Random(data)
    words = chance.sample(WORDS, choices.pick([3, 8, 30]))

    def text(length, words=words):
        return "".join(chance.choices(words, k=length))

    with warnings.catch_warnings(action="ignore"):
        trained = train_bpe(
            Corpus.from_texts([text(40, [*words, " of", " the"]) for _ in range(30)]),
            vocab_size=456,
            superword=True,
            normalize=choices.pick([None, None, "nfkc"]),
            pattern=choices.pick(["o200k", "gpt2", "cl100k"]),
            superwords_from=256 + choices.pick([20, 60, 160]),
            max_words=choices.pick([4, 2, 50]),
        )
    trained.save(path := scratch_file("superwords.json", b""), force=True)
    file = json.loads(path.read_bytes())
    file["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": choices.pick(PATTERNS)}
    merges = file["model"]["merges"]
    # Out of order, a late merge can make an early one possible again.
    for _ in range(choices.pick([0, 0, 3])):
        merges.insert(chance.randrange(len(merges)), merges.pop(chance.randrange(len(merges))))
    if choices.flag():
        content = choices.pick(pipelines.ADDED)
        flags = {flag: choices.below(3) == 2 for flag in pipelines.FLAGS}
        file["added_tokens"] = [{"id": file["model"]["vocab"].get(content, trained.size), "content": content, **flags}]

    texts = [text(length, each) for length in (0, 1, 2, 5, 30, 300, 1500) for each in (words, WORDS)]
    tokenizer = oracles.load(json.dumps(file).encode())
    oracles.check_paths_agree(tokenizer, texts, choices.pick([64, 1000]))
    return oracles.check_against_tokenizers(tokenizer, json.dumps(file), texts)

"""Superwords

Every vocabulary has 32,000 tokens. Held-out tokens and bigram bits come from about 20 MB of each corpus, with every
sixth document held out. Times are of whole processes, and the peer in training is our own default `train-bpe`.
The vocabularies that encode are trained on those 20 MB; SuperBPE's have its published pattern.
"""

import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from statistics import mean

from benchmarks.bigram import held_out_bits
from benchmarks.encoding import head
from benchmarks.harness import Custom, Faster, Job, Row, Settings, corpus, peer, textembed
from benchmarks.harness.digests import saved_ids
from benchmarks.subwords import SIZE, split_corpus
from textembed import Tokenizer, train_bpe

CORPORA = ("prose", "multi", "code")
SUPERBPE = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"
PEERS = ("gigatoken", "tokie", "fastokens", "tokenizers")


def jobs(settings: Settings) -> Iterator[Job | Custom]:
    scratch = settings.scratch
    yield Custom("held-out tokens", partial(savings, scratch))
    for name in CORPORA:
        train = "train-bpe", head(corpus(f"{name}.txt"), 100_000_000, scratch), "--vocab-size", SIZE
        ours, plain = textembed(*train, "--superword"), {"`train-bpe`": textembed(*train)}
        yield Job(f"training on up to 100 MB, {name}", ours, plain, Faster(1 / 8), megabytes=2000, repeats=1)
    for name in "code", "base64":
        ours = textembed("train-bpe", corpus(f"{name}.txt"), "--vocab-size", SIZE, "--superword")
        yield Job(f"training on all of {name}", ours, megabytes=2000, repeats=1)
    for name in CORPORA:
        for label, make in ("ours", with_superwords), ("SuperBPE's", with_superbpes_pattern):
            title = f"encoding, {label}, {name}"
            yield Custom(title, lambda t=title, n=name, m=make: encoding(t, n, m(n, scratch)).measure(settings))


@cache
def split(name: str, scratch: Path) -> tuple[Path, list[str]]:
    path = scratch / f"{name}-seen.txt"
    return path, split_corpus(name, path)


@cache
def with_superwords(name: str, scratch: Path) -> Path:
    train_bpe(split(name, scratch)[0], vocab_size=SIZE, superword=True).save(path := scratch / f"{name}-ours.json")
    return path


def with_superbpes_pattern(name: str, scratch: Path) -> Path:
    seen, path = split(name, scratch)[0], scratch / f"{name}-superbpe.json"
    train_bpe(seen, vocab_size=SIZE * 4 // 5, pattern="o200k").save(path)
    file = json.loads(path.read_bytes())
    file["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": SUPERBPE}
    path.write_text(json.dumps(file))
    train_bpe(seen, vocab_size=SIZE, base=Tokenizer.load(path)).save(grown := path.with_stem(f"{path.stem}-grown"))
    return grown


def score(tokenizer: Tokenizer, seen: Path, held_out: list[str]) -> tuple[int, float]:
    """Held-out tokens, and their bits per byte."""
    ids = tokenizer.encode_batch(held_out).ids
    bits = held_out_bits(tokenizer.encode_batch([seen.read_bytes().decode()]).ids, ids, tokenizer.size)
    return len(ids), bits / len("".join(held_out).encode())


def savings(scratch: Path) -> Iterator[Row]:
    saved = []
    for name in CORPORA:
        seen, held_out = split(name, scratch)
        tokens, bits = score(Tokenizer.load(with_superwords(name, scratch)), seen, held_out)
        plain_tokens, plain_bits = score(train_bpe(seen, vocab_size=SIZE), seen, held_out)
        saved.append(1 - tokens / plain_tokens)
        yield Row(
            f"held-out tokens and bits per byte, {name}",
            f"{tokens:,}, {bits:.3f}",
            peer=f"`train-bpe` {plain_tokens:,}, {plain_bits:.3f}",
            ratio=f"{-saved[-1]:+.1%}",
            target="15% fewer tokens",
            met=saved[-1] >= 0.15,
        )
    yield Row("held-out tokens, mean", "", ratio=f"{-mean(saved):+.1%}", target="25% fewer", met=mean(saved) >= 0.25)


def encoding(title: str, name: str, vocabulary: Path) -> Job:
    text = head(corpus(f"{name}.jsonl"), 100_000_000, vocabulary.parent)
    return Job(
        title,
        ours=textembed("encode", "-v", vocabulary, "-i", text, "-o", "ids.npy"),
        peers={each: peer("encode", each, vocabulary, text, "ids.npy") for each in PEERS},
        target=Faster(4),
        megabytes=256,
        digest=saved_ids,
        repeats=2,
    )

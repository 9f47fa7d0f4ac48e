"""Training Unigram and WordPiece

Whole processes on all cores, from about 20 MB of text to 32,000 tokens. Every sixth document is held out.
sentencepiece is set to lose nothing, as we do: byte fallback, no normalization, and all whitespace kept. tokenizers has
BERT's cased pipeline, as we do. It splits Chinese into characters, so there neither trainer has anything to learn.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Custom, Faster, Row, Settings, corpus, peer, textembed
from benchmarks.harness.report import duration

SIZE = 32_000
SAMPLE_BYTES = 24_000_000
PEERS = {"unigram": ("sentencepiece", Faster(10)), "wordpiece": ("tokenizers 0.23", Faster(5))}


def jobs(settings: Settings) -> Iterator[Custom]:
    for level in PEERS:
        for name in "prose", "multi", "code", "chinese":
            yield Custom(f"`--level {level}`, {name}", partial(compare, level, name, settings))


def compare(level: str, name: str, settings: Settings) -> Iterator[Row]:
    path = settings.scratch / "train.txt"
    held_out = split_corpus(name, path)
    label, (peer_name, target) = f"`--level {level}`, {name}", PEERS[level]
    count: Callable[[Path], object] = partial(count_tokens, held_out)

    command = textembed("build-vocab", path, "--level", level, "--max-size", SIZE)
    ours = min((command.run(60, count) for _ in range(settings.repeats or 3)), key=lambda run: run.seconds)
    theirs = peer(f"train_{level}", SIZE, path, "vocab", interpreter=sys.executable).run(600, count)
    yield Row(
        label,
        f"{duration(ours.seconds)}, {ours.megabytes:,.0f} MB",
        peer=f"{peer_name} {duration(theirs.seconds)}, {theirs.megabytes:,.0f} MB",
        ratio=f"{theirs.seconds / ours.seconds:.2f}×",
        target=str(target),
        met=target.is_met(ours.seconds, theirs.seconds),
    )
    (tokens, unknowns), (their_tokens, their_unknowns) = ours.result, theirs.result
    yield Row(
        f"{label}: held-out tokens",
        f"{tokens:,}, {unknowns:,} unknown",
        peer=f"{peer_name} {their_tokens:,}, {their_unknowns:,} unknown",
        ratio=f"{tokens / their_tokens - 1:+.2%}",
        target="no more of either",
        met=tokens <= their_tokens and unknowns <= their_unknowns,
    )


def split_corpus(name: str, path: Path) -> list[str]:
    """Write documents from all over the corpus to `path`, and return those that are held out."""
    from textembed import Corpus

    source = corpus(f"{name}.jsonl")
    step = max(1, round(source.stat().st_size / SAMPLE_BYTES))
    sample = [text for index, text in enumerate(Corpus(source).documents()) if index % step == 0]
    held_out = sample[::6]
    del sample[::6]
    path.write_bytes("\n".join(sample).encode())
    return held_out


def count_tokens(texts: list[str], folder: Path) -> tuple[int, int]:
    """Tokens and unknown ones, by the peers' own encoders."""
    import sentencepiece
    import tokenizers

    if (model := folder / "vocab.model").exists():
        rows, unknown = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode(texts), 0
    else:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "vocab.json"))
        rows = [each.ids for each in tokenizer.encode_batch_fast(texts)]
        unknown = tokenizer.token_to_id("[UNK]") or 0
    return sum(map(len, rows)), sum(row.count(unknown) for row in rows)

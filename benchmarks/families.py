"""Encoding files with every family of vocabulary

Whole processes, from a file to `.npy`, without markers, with our table cache warm. A peer that cannot read a rank file
or a SentencePiece model gets it converted to `tokenizer.json`. `code.txt` is a single document of 500 MB.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ENCODERS, Faster, Job, Settings, corpus, peer, textembed, vocabulary
from benchmarks.harness.digests import saved_ids
from textembed import Tokenizer

# The other peers refuse WordPiece and Unigram.
OTHER_PEERS = ("tokie", "tokenizers")
# Each file's family, its peers, and gigatoken's name for the pattern of a rank file that it can read.
FAMILIES = {
    "cl100k_base.tiktoken": ("byte-level BPE", ENCODERS, "cl100k"),
    "o200k_base.tiktoken": ("byte-level BPE", ENCODERS, "o200k"),
    "llama3.tiktoken": ("byte-level BPE", ENCODERS, ""),
    "qwen.tiktoken": ("byte-level BPE", ENCODERS, "qwen2"),
    "deepseek.json": ("byte-level BPE", ENCODERS, ""),
    "llama2.json": ("SentencePiece BPE", ENCODERS, ""),
    "mistral.model": ("SentencePiece BPE", ENCODERS, ""),
    "bert-uncased.json": ("WordPiece", ("nanotoken", *OTHER_PEERS), ""),
    "t5.json": ("Unigram", OTHER_PEERS, ""),
    "xlm-roberta.json": ("Unigram", OTHER_PEERS, ""),
}
CORPORA = ("prose.jsonl", "multi.jsonl", "code.txt")


def as_json(path: Path, scratch: Path) -> Path:
    converted = path if path.suffix == ".json" else scratch / f"{path.stem}.json"
    if not converted.exists():
        Tokenizer.load(path).save(converted)
    return converted


def jobs(settings: Settings) -> Iterator[Job]:
    for name, (family, peers, scheme) in FAMILIES.items():
        path = vocabulary(name)
        files = dict.fromkeys(peers, as_json(path, settings.scratch))
        if scheme or path.suffix == ".model":
            files["gigatoken"] = path
        for text in map(corpus, CORPORA):
            yield Job(
                f"{path.stem} ({family}), {text.name}",
                ours=textembed("encode", "-v", path, "-i", text, "-o", "ids.npy", "--no-template"),
                peers={
                    each: peer("encode", each, file, text, "ids.npy", env={"PEER_SCHEME": scheme})
                    for each, file in files.items()
                },
                target=Faster(2),
                megabytes=400,
                digest=saved_ids,
                repeats=2,
            )

"""Encoding files with every family of vocabulary

Whole processes, from a file to `.npy`, without markers. A peer that cannot read a rank file or a SentencePiece model
gets it converted to `tokenizer.json`. Each `.txt` is a single document.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Faster, Job, Settings, corpus, peer, textembed, vocabulary
from benchmarks.harness.digests import saved_ids
from textembed import Tokenizer

BPE_PEERS = ("gigatoken", "tokie", "tokenizers")
# gigatoken and fastokens refuse these.
OTHER_PEERS = ("tokie", "tokenizers")
# Each file's family, its peers, and gigatoken's name for a rank file's pattern.
FAMILIES = {
    "cl100k_base.tiktoken": ("byte-level BPE", BPE_PEERS, "cl100k"),
    "o200k_base.tiktoken": ("byte-level BPE", BPE_PEERS, "o200k"),
    "llama3.tiktoken": ("byte-level BPE", BPE_PEERS, "cl100k"),
    "qwen.tiktoken": ("byte-level BPE", BPE_PEERS, "qwen2"),
    "deepseek.json": ("byte-level BPE", BPE_PEERS, ""),
    "llama2.json": ("SentencePiece BPE", BPE_PEERS, ""),
    "mistral.model": ("SentencePiece BPE", BPE_PEERS, ""),
    "bert-uncased.json": ("WordPiece", OTHER_PEERS, ""),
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
        files = {each: path if each == "gigatoken" else as_json(path, settings.scratch) for each in peers}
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

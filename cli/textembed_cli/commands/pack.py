from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.shared import (
    ConversationOptions,
    CorpusOptions,
    EncodingOptions,
    Force,
    FormatOption,
    Scheduler,
    Threads,
    VocabularyOptions,
    in_panel,
    unescape,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.views.rows import print_rows

if TYPE_CHECKING:
    from textembed import Manifest

SHARDS = "Shards"


def pack(
    *,
    paths: Annotated[
        list[str] | None, Argument(metavar="PATH...", help="Files, folders, URLs, or - for stdin.")
    ] = None,
    out: Annotated[str | None, Option("-o", "--output", metavar="DIR", help="The folder to write.")] = None,
    layout: Annotated[
        Literal["npy", "nanogpt", "llmc", "megatron", "datatrove"],
        in_panel(SHARDS, "--layout", "LAYOUT", "npy, nanogpt, llmc, megatron or datatrove."),
    ] = "npy",
    val: Annotated[
        float | None,
        in_panel(SHARDS, "--val", "FRACTION", "Hold out this share of the documents, or the tail of a single one."),
    ] = None,
    seed: Annotated[int, in_panel(SHARDS, "--seed", "N", "Picks the validation documents, and the order.")] = 0,
    shuffle: Annotated[
        bool, in_panel(SHARDS, "--shuffle", None, "Put the documents in a random order, across shards.")
    ] = False,
    shard_tokens: Annotated[
        int | None,
        in_panel(
            SHARDS, "--shard-tokens", "N", "Tokens in a shard. Default: 100 million; no limit for nanogpt and megatron."
        ),
    ] = None,
    eot: Annotated[
        str | None, in_panel(SHARDS, "--eot", "TOKEN", "The end-of-text marker. Default: the end token.")
    ] = None,
    no_eot: Annotated[bool, in_panel(SHARDS, "--no-eot", None, "Join documents with nothing between them.")] = False,
    name: Annotated[str, in_panel(SHARDS, "--name", "NAME", "The prefix of llmc's file names.")] = "corpus",
    resume: Annotated[bool, Option("--resume", help="Keep the finished work of an interrupted run.")] = False,
    verify: Annotated[
        Path | None, Option("--verify", metavar="DIR", help="Check a pack against its manifest, and write nothing.")
    ] = None,
    scheduler: Scheduler = None,
    vocabulary: VocabularyOptions,
    encoding: EncodingOptions,
    conversations: ConversationOptions,
    reading: CorpusOptions,
    force: Force = False,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Turn a corpus into shards of IDs that a trainer reads.

    It needs a vocabulary from -v, $TEXTEMBED_VOCAB or ./vocab.json, and never takes the built-in one.

    Examples:
      textembed pack corpus/ -v gpt2 -o shards --val 0.01
      textembed pack input.txt -v vocab.json -o data --layout nanogpt --val 0.1
      textembed pack corpus/ -v gpt2 -o shards --val 0.01 --resume
      textembed pack --chat chats.jsonl -v my-model -o sft --shuffle
      textembed pack --verify shards
    """
    import textembed
    from textembed.packing.folder import can_resume, how_to_resume
    from textembed.packing.layouts import NanoGpt

    if verify is not None:
        if paths or out:
            raise UsageError("--verify checks one folder and writes nothing; give it no PATH and no -o")
        with ProgressBar("Verifying") as progress:
            manifest = textembed.verify_pack(verify, threads=threads, progress=progress)
        _summarize(manifest, f"{verify} matches its manifest", format)
        return
    if not paths or not out:
        raise UsageError("give the corpus and a folder to write, as in: textembed pack corpus/ -v gpt2 -o shards")
    if eot is not None and no_eot:
        raise UsageError("--eot and --no-eot contradict each other; give one of them")
    conversations.apply(reading, encoding)
    tokenizer = vocabulary.load(must_be_named=True)
    if eot is not None and tokenizer.token_id(eot) is None:
        eot = unescape(eot)
    with ProgressBar("Encoding") as progress:

        def writing(done: int, total: int | None) -> None:
            progress.description = "Writing shards"
            progress(done, total)

        try:
            manifest = textembed.pack(
                tokenizer,
                reading.open(paths, exclude=(out,)),
                out,
                layout=layout,
                val=val,
                seed=seed,
                shuffle=shuffle,
                shard_tokens=shard_tokens,
                eot=not no_eot if eot is None else eot,
                name=name,
                resume=resume,
                force=force,
                scheduler=scheduler,
                threads=threads,
                progress=progress,
                writing=writing,
                **encoding.keywords,
            )
        except KeyboardInterrupt:
            if can_resume(out):
                output.note(how_to_resume())
            raise
    _summarize(manifest, f"{out}: {layout} layout, {manifest.dtype} IDs of {tokenizer.name}", format)
    output.report_losses(manifest, unknown=manifest.unknown)
    shortest = min(manifest.shards, key=lambda shard: shard.tokens)
    if layout == "nanogpt" and shortest.tokens <= NanoGpt.BLOCK_SIZE:
        output.warn(
            f"{shortest.files[0].name} has only {output.plural(shortest.tokens, 'token')}, so nanoGPT's train.py "
            f"needs a --block_size below that; its default is {NanoGpt.BLOCK_SIZE}"
        )


def _summarize(manifest: "Manifest", title: str, format: FormatOption) -> None:
    splits = {split: list(shards) for split, shards in groupby(manifest.shards, key=lambda shard: shard.split)}
    rows = [
        (split, len(shards), sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards))
        for split, shards in splits.items()
    ]
    print_rows(("split", "shards", "documents", "tokens"), rows, format, title=title)

"""`pack`: take a corpus through both stages."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import textembed
from textembed.corpus import Corpus, CorpusLike, Progress
from textembed.corpus.cluster import Cluster, require_files
from textembed.corpus.ranges import divide
from textembed.corpus.sources.finding import refuse_repeats
from textembed.errors import InputError, OutputError, UsageError, option
from textembed.ids.description import describe
from textembed.ids.manifest import MANIFEST, WIDTHS, Manifest, Shard
from textembed.packing import tail
from textembed.packing.checksums import write_checked
from textembed.packing.folder import Workspace, how_to_resume, locked
from textembed.packing.layouts import (
    Layout,
    choose_eot,
    choose_layout,
    choose_shard_tokens,
    choose_val,
    eot_place,
    refuse_for_conversations,
)
from textembed.packing.runs import Encoding, Run, discard, encode_task, encode_tasks
from textembed.packing.shards import Order, SplitStream, Writing, write_shard
from textembed.packing.shuffling import Scratch, shuffled
from textembed.packing.splits import SPLITS, Splitting, measure, place_runs, share
from textembed.support.files import StrPath, without_secrets
from textembed.support.inputs import tracked
from textembed.support.outputs import Outputs, check_name
from textembed.support.scalars import plain_arguments
from textembed.support.workers import ordered_map, thread_count

if TYPE_CHECKING:
    from textembed.chat.options import ChatOptions
    from textembed.tokenizer import Tokenizer


# Above this many bytes of IDs, each run is deleted once it is in shards, so that the disk need not hold both.
ROOMY = 1 << 30
MOST_SHARDS = 1_000_000


@plain_arguments
@tracked
def pack(
    tokenizer: "Tokenizer",
    corpus: CorpusLike,
    folder: StrPath,
    *,
    layout: Literal["npy", "nanogpt", "llmc", "megatron", "datatrove"] = "npy",
    val: float | None = None,
    seed: int = 0,
    shuffle: bool = False,
    shard_tokens: int | None = None,
    eot: str | bool = True,
    name: str = "corpus",
    allow_special: bool = False,
    template: bool = True,
    unknown: Literal["token", "skip"] = "token",
    chat: "ChatOptions | bool | None" = None,
    resume: bool = False,
    force: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    writing: Progress | None = None,
    task_size: int | None = None,
) -> Manifest:
    """Encode a corpus into shards in `folder`, in a trainer's `layout`, and return their manifest.

    `val` is the fraction of the documents that `seed` picks for validation; a single document gives its tail.
    The nanogpt layout requires it. `shuffle` puts the documents of each split in a random order, by `seed` too.
    `eot` is the end-of-text token: True for the vocabulary's own, False for none. `name` starts llm.c's file names.
    With `chat`, the records are conversations: their loss mask is stored too, and they get no end-of-text token.
    `resume` keeps the finished work of an interrupted run. `scheduler` is the address of a Dask cluster.
    `progress` follows the bytes read, and then `writing` the bytes of each later pass. The shards depend on neither
    `threads`, `scheduler` nor `task_size`, which is the input bytes in a task.
    """
    if "://" in str(folder):
        raise UsageError(
            f"a pack is written to a folder on disk, not to a URL; copy it to {without_secrets(str(folder))} afterwards"
        )
    check_name(folder)
    if chat:
        refuse_for_conversations(layout, eot)
        eot = template = False
    chosen = choose_layout(layout, tokenizer, name)
    shard_tokens = choose_shard_tokens(chosen, shard_tokens)
    val = choose_val(chosen, val)
    eot_id = choose_eot(chosen, tokenizer, eot)
    if eot_id is not None and not chosen.keeps_template and any(tokenizer.markers):
        template = False
    encoder = tokenizer._block_encoder(allow_special, template, unknown, chat)
    source = encoder.open(corpus, exclude=[folder])
    if val:
        refuse_repeats(source.sources)
    if scheduler:
        require_files(source)
    options = {
        "layout": layout,
        "val": val,
        "seed": seed,
        "shuffle": shuffle,
        "shard_tokens": shard_tokens,
        "eot": eot,
        "name": name,
        "allow_special": allow_special,
        "template": template,
        "unknown": unknown,
        **encoder.description,
        **source.options,
    }
    inputs = [{"name": file.name, "size": file.size, "stamp": file.stamp} for file in source.sources]
    plan = {
        # The fingerprint covers only which token has which ID; the digest covers all that can change the IDs.
        "vocabulary": describe(tokenizer) | {"digest": tokenizer._digest},
        "options": options,
        "inputs": inputs or [{"name": source.names[0], "size": None, "stamp": ""}],
        # What decides where tasks and parts begin.
        "division": [textembed.__version__, source.settings.block_size, task_size],
    }
    workspace = Workspace(Path(folder), plan)
    packer = _Packer(tokenizer, chosen, eot_id, workspace, thread_count(threads), chat)
    with locked(Path(folder)), ExitStack() as stack:
        if finished := workspace.open(resume=resume, force=force):
            return finished
        try:
            if scheduler:
                packer.cluster = stack.enter_context(Cluster(scheduler))
            # Looking whether the corpus is one document would use a pipe up.
            with source.rereadable(workspace.work) if val else nullcontext(source) as readable:
                packer.write(packer.encode(readable, task_size, progress), writing)
        except BaseException as error:
            # Fixing bad input or options rules out resuming, so a little work would only be in the way.
            least = ROOMY if isinstance(error, InputError | UsageError) else 0
            if source.size is None or (not workspace.is_resumed and workspace.finished_size() <= least):
                workspace.remove()
            elif isinstance(error, OutputError) and option("force", True) not in str(error):
                raise OutputError(f"{error}. {how_to_resume()}") from None
            raise
        return workspace.publish()


class _Packer:
    def __init__(
        self,
        tokenizer: "Tokenizer",
        layout: Layout,
        eot_id: int | None,
        workspace: Workspace,
        threads: int,
        chat: "ChatOptions | bool | None",
    ) -> None:
        self.chat = chat
        self.tokenizer = tokenizer
        self.layout = layout
        self.plan = workspace.plan
        self.options: dict[str, Any] = workspace.plan["options"]
        self.work = workspace.work
        self.threads = threads
        self.cluster: Cluster | None = None
        self.eot_id = eot_id
        self.has_mask = bool(self.options.get("chat"))
        self.stored_width = 4 if self.has_mask else WIDTHS[tokenizer.dtype]
        # Where one document was divided in two for validation, the corpus that it came from.
        self.undivided: Corpus | None = None

    def encode(self, corpus: Corpus, task_size: int | None, progress: Progress | None) -> list[Run]:
        options, tokenizer = self.options, self.tokenizer
        keywords: dict[str, Any] = {key: options[key] for key in ("allow_special", "template", "unknown")}
        keywords["chat"] = self.chat
        cut = tokenizer._block_encoder(**keywords).cut
        if options["val"] and cut and tail.is_one_document(corpus, cut):
            self.undivided, corpus = corpus, tail.head_and_tail(corpus, cut, options["val"], self.work)
        refusal = None
        if self.eot_id is None and options["eot"] and not self.undivided:
            refusal = (
                f"{tokenizer.name} has no end token to put between documents; "
                f"name one with {option('eot', 'TOKEN')}, or pass {option('eot', False)} to join them directly"
            )
        encoding = Encoding(tokenizer, keywords, self.work, refusal)
        tasks = list(enumerate(divide(corpus, cut, task_size)))
        if self.cluster is None:
            runs = encode_tasks(encoding, tasks, self.threads, progress)
        else:
            results, done, total = {}, 0, corpus.size
            for index, own in self.cluster.map(encode_task, encoding, tasks):
                results[index] = own
                done += tasks[index][1].size or 0
                if progress:
                    progress(done, total)
            runs = [run for index in sorted(results) for run in results[index]]
        encoding.check_documents(sum(run.documents for run in runs))
        if unfit := [each for run in runs for each in run.unfit]:
            from textembed.corpus.formats.faults import refuse_unfit_files

            refuse_unfit_files(unfit, {file for run in runs for file, _, _ in run.inputs}, corpus.names)
        return runs

    def write(self, runs: list[Run], progress: Progress | None) -> None:
        """Write the shards and their manifest into the work folder."""
        options = self.options
        counted: Sequence[Run | Corpus] = [self.undivided] if self.undivided else runs
        skipped = sum(source.skipped for source in counted)
        first_skipped = next(filter(None, (source.first_skipped for source in counted)), None)
        documents = sum(run.documents for run in runs)
        if not documents:
            raise InputError(
                "the input holds no documents" + (f"; all were skipped ({first_skipped})" if skipped else "")
            )
        single = documents == 1 or self.undivided is not None
        place = eot_place(self.layout, self.tokenizer, self.eot_id, options["template"], single)
        held, seed = (1, None) if self.undivided else (share(documents, options["val"]), options["seed"])
        if options["val"] and not held:
            raise InputError(f"the input is one document that cannot be divided, so {option('val')} would hold nothing")
        splitting = Splitting(self.work, documents, held, seed, place)
        if options["shuffle"]:
            seed, frees = options["seed"], sum(run.ids.size for run in runs) > ROOMY
            mixed = shuffled(splitting, place_runs(runs), seed, self.stored_width, frees, self._map, progress)
            shards = self._write_shards(splitting._replace(seed=None), mixed, progress)
        else:
            shards = self._write_shards(splitting, runs, progress)
        with Outputs(force=True) as outputs:
            others = self.layout.other_files(self.tokenizer)
            files = [write_checked(outputs, self.work, name, chunks) for name, chunks in others.items()]
        manifest = Manifest(
            vocabulary=self.plan["vocabulary"],
            options=options,
            dtype=self.layout.dtype,
            eot_id=self.eot_id if place else None,
            eot_place=place,
            documents=documents,
            tokens=sum(shard.tokens for shard in shards),
            unknown=sum(run.unknown for run in runs),
            skipped=skipped,
            first_skipped=first_skipped,
            shards=shards,
            other_files=files,
            inputs=self._counted_inputs(runs, markers=place is not None),
        )
        with Outputs(force=True) as outputs:
            outputs.open(self.work / MANIFEST).write(manifest.to_json())

    def _counted_inputs(self, runs: list[Run], markers: int) -> list[dict[str, Any]]:
        """Each input with its documents and tokens, where each document has so many `markers` added."""
        inputs = [file | {"documents": 0, "tokens": 0} for file in self.plan["inputs"]]
        for run in runs:
            for file, documents, tokens in run.inputs:
                inputs[file]["documents"] += documents
                inputs[file]["tokens"] += tokens + documents * markers
        return inputs

    def _orders(self, splitting: Splitting, runs: list[Run]) -> list[Order]:
        """Validation comes first: it draws on every run, and would keep them all from being deleted."""
        placed = place_runs(runs)
        sizes = dict(self._map(measure, splitting, placed))
        limit, tokens = self.options["shard_tokens"], sum(run.tokens for run in runs)
        if limit and tokens > limit * MOST_SHARDS // 2:
            raise UsageError(
                f"{option('shard_tokens')} {limit:,} is too few for {tokens:,} tokens: "
                "a pack has under a million shards"
            )
        orders = []
        for split in reversed(sizes[0]):
            stream = SplitStream(splitting, split, placed, [sizes[index][split] for index in range(len(runs))])
            orders += stream.orders(self.layout, limit)
        return orders

    def _write_shards(self, splitting: Splitting, runs: list[Run], progress: Progress | None) -> list[Shard]:
        orders = self._orders(splitting, runs)
        frees_runs = len(orders) > 2 and sum(run.ids.size for run in runs if not run.merge) > ROOMY
        writing = Writing(
            splitting, self.layout, self.stored_width, self.has_mask, self.eot_id or 0, frees_runs, Scratch()
        )
        readers = Counter(placed.run.name for order in orders for placed, _ in order.runs)
        width, shards, done = WIDTHS[self.layout.dtype], {}, 0
        total = sum(order.stop.tokens - order.start.tokens for order in orders)
        for index, shard in self._map(write_shard, writing, orders):
            shards[index], done = shard, done + shard.tokens
            for placed, _ in orders[index].runs:
                readers[placed.run.name] -= 1
                if frees_runs and not readers[placed.run.name]:
                    discard(self.work, placed.run)
            if progress:
                progress(done * width, total * width)
        return sorted((shards[index] for index in range(len(orders))), key=lambda shard: SPLITS.index(shard.split))

    def _map[Shared, Item, Result](
        self, work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> Iterator[tuple[int, Result]]:
        if self.cluster:
            return self.cluster.map(work, shared, items)
        return enumerate(ordered_map(lambda item: work(shared, item), items, self.threads))

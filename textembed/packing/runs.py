"""The first stage: encode each task into runs of IDs, which wait in the work folder until they are made into shards.

Run 2 of task 7 is three files: `7-2.ids`, `7-2.ends` (int64), and `7-2.json`, which is there only if it is finished.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from textembed.corpus import Block, Corpus, Progress
from textembed.corpus.parts import Part, int64s
from textembed.errors import OutputError, UsageError, option
from textembed.ids._rows import shifted
from textembed.ids.block import IdBlock
from textembed.ids.manifest import Checked
from textembed.ids.stream import FileCount, count_by_file
from textembed.native._buffers import Buffer
from textembed.packing._splits import join_mask
from textembed.packing.checksums import CheckedWriter, fault_of
from textembed.support.outputs import Outputs

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

# The most work that a crash loses, and about the most that the second stage maps at once.
RUN_SIZE = 1 << 24
RUN_DOCUMENTS = 1 << 18


class Run(NamedTuple):
    name: str
    ids: Checked
    ends: Checked
    tokens: int
    documents: int
    continued: bool = False
    unfinished: bool = False
    unknown: int = 0
    skipped: int = 0
    first_skipped: str | None = None
    # How many of the task's parts have been read by its end, and whether that is all of them.
    parts: int = 0
    is_last: bool = False
    inputs: Sequence[FileCount] = ()
    # The `Block.unfit` of its blocks.
    unfit: Sequence[tuple[int, str]] = ()
    # Where the IDs have no file: the `Merge` that gives them.
    merge: Sequence[Any] = ()


class Encoding(NamedTuple):
    """What every task of the first stage needs."""

    tokenizer: "Tokenizer"
    options: dict[str, Any]
    work: Path
    # Set where several documents cannot be packed: the reason.
    one_document_only: str | None

    def check_documents(self, count: int) -> None:
        if count > 1 and self.one_document_only:
            raise UsageError(self.one_document_only)


Task = tuple[int, Corpus]


_Encoded = tuple[IdBlock, memoryview | Buffer, list[FileCount], Sequence[tuple[int, str]]]
_Results = Iterator[tuple[_Encoded | None, int]]
_NO_TEXT = Block(Buffer(), int64s(b""))


class _TaskEnd(Part):
    """Follows a task's last part."""

    def block(self) -> Block:
        return _NO_TEXT


def encode_task(encoding: Encoding, task: Task) -> list[Run]:
    """One task, on a worker of a cluster."""
    if not encoding.work.is_dir():
        raise UsageError(f"a worker cannot see {encoding.work.parents[1]}; write to a folder that all machines share")
    return encode_tasks(encoding, [task], 1, None)


def encode_tasks(
    encoding: Encoding, tasks: Sequence[Task], threads: int | None, progress: Progress | None
) -> list[Run]:
    """Encode what is not finished yet. The threads share each task, and pass from one to the next without a pause."""
    encoder = encoding.tokenizer._block_encoder(**encoding.options)
    finished = {number: _finished_runs(encoding.work, number) for number, _ in tasks}

    def parts() -> Iterator[Part]:
        for number, corpus in tasks:
            earlier = finished[number]
            if not earlier or not earlier[-1].is_last:
                yield from islice(corpus.parts(encoder.cut), earlier[-1].parts if earlier else 0, None)
                yield _TaskEnd()

    sizes = [corpus.size for _, corpus in tasks]
    total = None if None in sizes else sum(filter(None, sizes))
    done = documents = 0

    def reported() -> _Results:
        """Each part's IDs and its number of bad records. None ends a task."""
        nonlocal documents
        for encoded, read, skipped in encoder.map_parts(_to_store, parts(), total or 0, threads):
            if encoded:
                documents += len(encoded[0].ends)
                encoding.check_documents(documents)
                if progress:
                    progress(done + read, total)
            yield encoded, skipped

    results = reported()
    runs = []
    for (number, corpus), size in zip(tasks, sizes, strict=True):
        own = list(finished[number])
        while not own or not own[-1].is_last:
            own.append(_write_run(encoding.work, f"{number}-{len(own)}", results, corpus, own[-1] if own else None))
        runs += own
        done += size or 0
    return runs


def _to_store(block: IdBlock, text: Block) -> _Encoded | None:
    if text is _NO_TEXT:
        return None
    stored = block.ids if block.mask is None else join_mask(block.ids, block.mask)
    return block, stored, count_by_file(block, text), text.unfit


def _write_run(work: Path, name: str, results: _Results, corpus: Corpus, before: Run | None) -> Run:
    """Take results until the run is full, or None ends the task."""
    tokens = documents = unknown = skipped = 0
    parts = first_part = before.parts if before else 0
    continued = unfinished = bool(before and before.unfinished)
    is_last = False
    inputs: list[FileCount] = []
    unfit: list[tuple[int, str]] = []
    with Outputs(force=True) as outputs:
        ids, ends = CheckedWriter(outputs, work, f"{name}.ids"), CheckedWriter(outputs, work, f"{name}.ends")
        while ids.size < RUN_SIZE and documents < RUN_DOCUMENTS:
            encoded, bad_records = next(results)
            if encoded is None:
                is_last = True
                break
            block, stored, files, faults = encoded
            ids.write(stored)
            inputs += files
            unfit += faults
            ends.write(shifted(block.ends, tokens))
            if parts == first_part:
                continued = block.continued
            unfinished = block.unfinished
            tokens += len(block.ids)
            documents += len(block.ends)
            unknown += block.unknown
            skipped += bad_records
            parts += 1
        first_skipped = corpus.first_skipped if skipped else None
        counts = tokens, documents, continued, unfinished, unknown, skipped, first_skipped, parts, is_last
        return finish_run(outputs, work, Run(name, ids.checked(), ends.checked(), *counts, inputs, unfit))


def finish_run(outputs: Outputs, work: Path, run: Run) -> Run:
    outputs.open(work / f"{run.name}.json").write(json.dumps(run).encode())
    return run


def finished_run(work: Path, name: str) -> Run | None:
    """None if it is missing, or if a power cut has damaged it."""
    try:
        _, ids, ends, *counts = json.loads((work / f"{name}.json").read_bytes())
        run = Run(name, Checked(*ids), Checked(*ends), *counts)
    except FileNotFoundError, ValueError, TypeError:
        return None
    has_file = not run.merge and not (work / f"{name}.spent").exists()
    return None if fault_of(work, run.ends) or (has_file and fault_of(work, run.ids)) else run


def _finished_runs(work: Path, task: int) -> list[Run]:
    runs: list[Run] = []
    while run := finished_run(work, f"{task}-{len(runs)}"):
        runs.append(run)
    return runs


def lost_work(work: Path) -> OutputError:
    return OutputError(f"finished work in {work} has been damaged or deleted; start again with {option('force', True)}")


def discard(work: Path, run: Run) -> None:
    """Free the IDs of a run that have been copied."""
    (work / f"{run.name}.spent").touch()
    (work / run.ids.name).unlink(missing_ok=True)

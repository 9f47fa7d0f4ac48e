"""The entry point: the list of commands, and how a run ends."""

import _thread
import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from textembed.errors import TextembedError, UsageError, as_flags
from textembed.support.inputs import check_mapped_inputs, one_run
from textembed_cli import output, streams

# The commands, as --help groups them. The summaries stand here so that listing the commands imports none of them.
JOBS = {
    "Text and token IDs": {
        "encode": "Turn text into token IDs.",
        "decode": "Turn token IDs back into text.",
        "count": "Count tokens, markers included.",
        "chunk": "Cut text into chunks that fit a token budget.",
        "pack": "Turn a corpus into shards of IDs that a trainer reads.",
    },
    "Vocabularies": {
        "train-bpe": "Train a byte-level BPE vocabulary, which can encode any text.",
        "build-vocab": "Build a word, character, WordPiece or Unigram vocabulary.",
        "vocab": "Look inside a vocabulary.",
        "vocab show": "Describe a vocabulary, or list a range of its tokens.",
        "vocab search": "Find tokens by text, regular expression or ID.",
        "vocab tree": "Show the BPE merges that build a word.",
        "vocab stats": "Measure how well a vocabulary fits a corpus.",
        "vocab compare": "Compare vocabularies on a text or a corpus.",
        "convert": "Write a vocabulary or a table in another format.",
    },
    "Vectors": {
        "embed": "Turn text into a transformer's input, X = E + P.",
        "train-embed": "Train an embedding table on a corpus, and write it as a model folder.",
        "neighbors": "Find the tokens nearest by cosine to a word, or to a sum of words.",
        "similarity": "Compare texts by the cosines between their pooled vectors.",
        "search": "Find the documents or chunks nearest by cosine to a query.",
        "evaluate": "Score a table on analogy and word-similarity sets, by gensim's rules.",
    },
}
COMMANDS = {name: summary for commands in JOBS.values() for name, summary in commands.items()}

# What the library's messages call by another name than the command line does. Any other keyword becomes --keyword.
FLAGS = {
    "tokenizer": "-v",
    "Tokenizer.load": "-v",
    "model": "-m",
    "Model.load": "-m",
    "read_ids": "-i",
    "path": "-o",
    "pairs": "--pair",
    "batch_size": "--batch",
    "eot=False": "--no-eot",
    'special=["[UNK]"]': "--special '[UNK]'",
    "verify_pack": "pack --verify",
    "vocab_from_list": "`textembed build-vocab --from-list`",
    "IdFile.open": "`embed --ids`",
    "InputEmbedding.pool": "--pool mean",
    "InputEmbedding(table=...)": "embed's --table",
    "Model.save": "embed --save-model",
    "Model.load(FILE).save(DIR)": "`textembed embed -m FILE --save-model DIR`",
}

DATA_ERROR = 1
USAGE_ERROR = 2
# Shells report a process that a signal ended as this plus the signal's number.
SIGNALLED = 128


# The signals that have come. A library that is interrupted while it loads may raise an error of its own instead.
_signals: list[int] = []


def main() -> NoReturn:
    streams.open_streams()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        # Under nohup, SIGHUP stays ignored, and so does Ctrl-C in a background job.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _interrupt_again
    _check_threads()
    # Importing makes many objects and no garbage; at the default threshold it would collect dozens of times.
    gc.set_threshold(100_000)
    # pyarrow's own allocator clears 80 MB more than it uses.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # NumPy's idle OpenBLAS threads would spin for 2**26 cycles after its import, on cores that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Tearing the interpreter down takes longer than encoding a line, and only frees memory.
    # The first exit handler to be registered is the last to run, so all others still do.
    status = DATA_ERROR
    atexit.register(lambda: os._exit(status))
    status = run(sys.argv[1:])
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: output.warn(str(message))
            try:
                with one_run(), as_flags(FLAGS):
                    status = _dispatch(arguments)
                    check_mapped_inputs()
                return status
            finally:
                output.flush()
    except (KeyboardInterrupt, Exception) as error:
        if _signals or isinstance(error, KeyboardInterrupt):
            output.error("interrupted")
            return SIGNALLED + (_signals[-1] if _signals else signal.SIGINT)
        if os.environ.get("TEXTEMBED_TRACEBACK") and not isinstance(error, TextembedError | OSError):
            raise
        output.error(_explain(error), *getattr(error, "__notes__", ()))
        return USAGE_ERROR if isinstance(error, UsageError) else DATA_ERROR


def _dispatch(arguments: Sequence[str]) -> int:
    from textembed_cli.parsing import call_command, split_command

    name, rest = split_command(COMMANDS, arguments)
    if name and call_command(name, rest):
        return 0
    from textembed_cli.helping import run_typer

    return run_typer(JOBS, [*name.split(), "--help"] if name else arguments)


def _interrupt(number: int, frame: object) -> NoReturn:
    """Each signal unwinds and cleans up as Ctrl-C does."""
    _signals.append(number)
    raise KeyboardInterrupt


def _interrupt_again(dropped: sys.UnraisableHookArgs) -> None:
    """Python drops what a finalizer raises, and every import runs one. So the signal is sent again, a moment later."""
    if isinstance(dropped.exc_value, KeyboardInterrupt):
        from threading import Timer

        Timer(0.01, os.kill, (os.getpid(), _signals[-1] if _signals else signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(dropped)


def _check_threads() -> None:
    """Where no thread can start, NumPy's OpenBLAS must not try: it would answer with a Ctrl-C of its own."""
    try:
        _thread.start_new_thread(int, ())
    except RuntimeError:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"


def _explain(error: BaseException) -> str:
    if isinstance(error, TextembedError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    if isinstance(error, MemoryError):
        return "out of memory; try a smaller input or fewer --threads"
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "the system lets no more threads start; raise its limit on processes or memory (ulimit -u, ulimit -v)"
    error.add_note("This is a fault in textembed; TEXTEMBED_TRACEBACK=1 shows where.")
    return f"{type(error).__name__}: {error}"

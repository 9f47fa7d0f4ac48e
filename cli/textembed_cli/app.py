"""The entry point: the list of commands, and how a run ends."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from textembed.errors import TextembedError, UsageError
from textembed_cli import output

# The summaries stand here so that listing the commands imports none of them.
COMMANDS = {
    "build-vocab": "Build a word or character vocabulary.",
    "train-bpe": "Train a byte-level BPE vocabulary, which can encode any text.",
    "encode": "Turn text into token IDs.",
    "decode": "Turn token IDs back into text.",
    "embed": "Turn text into a transformer's input, X = E + P.",
    "train-embed": "Train an embedding table on a corpus, and write it as a model folder.",
    "neighbors": "Find the tokens nearest by cosine to a word, or to a sum of words.",
    "evaluate": "Score a table on analogy and word-similarity sets, by gensim's rules.",
    "count": "Count tokens, markers included.",
    "chunk": "Cut text into chunks that fit a token budget.",
    "vocab": "Look inside a vocabulary.",
    "vocab show": "Describe a vocabulary, or list a range of its tokens.",
    "vocab search": "Find tokens by text, regular expression or ID.",
    "vocab tree": "Show the BPE merges that build a word.",
    "vocab stats": "Measure how well a vocabulary fits a corpus.",
    "vocab compare": "Compare vocabularies on a text or a corpus.",
    "convert": "Write a vocabulary or a table in another format.",
    "pack": "Turn a corpus into shards of IDs that a trainer reads.",
}

DATA_ERROR = 1
USAGE_ERROR = 2
# Shells report a process that a signal ended as this plus the signal's number.
SIGNALLED = 128


class Terminated(KeyboardInterrupt):
    """A signal other than Ctrl-C, which unwinds and cleans up in the same way."""

    def __init__(self, number: int) -> None:
        self.number = number


def main() -> NoReturn:
    output.open_streams()
    for name in "SIGTERM", "SIGHUP":
        # Under nohup, SIGHUP stays ignored.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _terminate)
    # Importing makes many objects and no garbage; at the default threshold it would collect dozens of times.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:])
    # Tearing the interpreter down takes longer than encoding a line, and only frees memory.
    atexit._run_exitfuncs()
    os._exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: output.warn(str(message))
            try:
                from textembed_cli.parsing import dispatch

                return dispatch(COMMANDS, arguments)
            finally:
                output.flush()
    except BrokenPipeError:
        return 0
    except KeyboardInterrupt as interrupt:
        output.error("interrupted")
        return SIGNALLED + (interrupt.number if isinstance(interrupt, Terminated) else signal.SIGINT)
    except Exception as error:
        if os.environ.get("TEXTEMBED_TRACEBACK") and not isinstance(error, TextembedError | OSError):
            raise
        output.error(_explain(error))
        return USAGE_ERROR if isinstance(error, UsageError) else DATA_ERROR


def _terminate(number: int, frame: object) -> NoReturn:
    raise Terminated(number)


def _explain(error: Exception) -> str:
    if isinstance(error, TextembedError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    if isinstance(error, MemoryError):
        return "out of memory; try a smaller input or fewer --threads"
    return f"{type(error).__name__}: {error}\nThis is a fault in textembed; TEXTEMBED_TRACEBACK=1 shows where."

"""The files that each trainer reads, and which of `pack`'s options suit them. All numbers are little-endian."""

import re
import struct
from array import array
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Literal

from textembed.errors import InputError, UsageError, option
from textembed.ids.manifest import WIDTHS
from textembed.ids.npy import npy_header
from textembed.packing._splits import lengths_and_offsets
from textembed.packing.checksums import Chunk

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

# Gives a shard's document ends as int64, some at a time, as often as it is called.
Ends = Callable[[], Iterator[memoryview]]
Files = dict[str, Iterable[Chunk]]


class Layout:
    """NumPy arrays, and what the other layouts have in common with them."""

    suffix = ".npy"
    shard_tokens: int | None = 100_000_000
    most_shard_tokens: int | None = 1 << 62
    # Which documents may be divided between shards: any, only one that is longer than a shard, or none.
    divides: Literal["any", "long", "none"] = "long"
    eot_place = "after"
    marks_a_single_document = True
    # Whether the vocabulary's own markers stay beside the layout's, as they do in the trainer's own script.
    keeps_template = True
    needs_val = False

    def __init__(self, tokenizer: "Tokenizer", name: str) -> None:
        self.name = name
        self.vocabulary = tokenizer.name
        self.dtype = self.dtype_for(tokenizer.size)

    def dtype_for(self, size: int) -> str:
        return "uint16" if size <= 1 << 16 else "uint32"

    def usual_marker(self, tokenizer: "Tokenizer") -> int | None:
        return tokenizer.end_id

    def stem(self, split: str, number: int | None, has_val: bool) -> str:
        """`number` is None where a split is one file."""
        return split if number is None else f"{split}_{number:06}"

    def header(self, tokens: int) -> bytes:
        return npy_header(self.dtype, (tokens,))

    def companions(self, tokens: int, documents: int, ends: Ends) -> Files:
        """A shard's other files, by what follows the stem."""
        return {}

    def other_files(self, tokenizer: "Tokenizer") -> Files:
        return {}


class Bare(Layout):
    suffix = ".bin"

    def header(self, tokens: int) -> bytes:
        return b""


class NanoGpt(Bare):
    shard_tokens = most_shard_tokens = None
    marks_a_single_document = False
    needs_val = True
    # What train.py assumes: the rows of its table without a meta.pkl, and the tokens in a window.
    ROWS = 50_304
    BLOCK_SIZE = 1024

    def dtype_for(self, size: int) -> str:
        if size > 1 << 16:
            raise UsageError(
                f"nanoGPT stores IDs as uint16, and {self.vocabulary} has IDs up to {size - 1:,}; "
                f"choose another {option('layout')}, or a vocabulary of at most 65,536 tokens"
            )
        return "uint16"

    def other_files(self, tokenizer: "Tokenizer") -> Files:
        """Without `meta.pkl` nanoGPT takes any vocabulary for GPT-2's, and a larger one would overrun its table."""
        is_large = tokenizer.size > self.ROWS
        itos, stoi = {}, {}
        for id in range(tokenizer.size):
            if (token := tokenizer.token(id)) is not None:
                data = tokenizer.token_bytes(id)
                if not (is_large or id in tokenizer.special_ids or (len(token) == 1 and data == token.encode())):
                    return {}
                itos[id] = data.decode(errors="replace")
                if itos[id].encode() == data:
                    stoi[itos[id]] = id
        import pickle

        meta = {"vocab_size": tokenizer.size, "itos": itos, "stoi": stoi}
        return {"meta.pkl": [pickle.dumps(meta, protocol=4)]}


class LlmC(Bare):
    most_shard_tokens = (1 << 31) - 1
    divides = "any"
    eot_place = "before"
    keeps_template = False

    def usual_marker(self, tokenizer: "Tokenizer") -> int | None:
        """The token that the model starts a text with, if it has one. Llama 3's rank file has it, but no template."""
        starts = [*tokenizer.markers[0], tokenizer.token_id("<|begin_of_text|>"), tokenizer.end_id]
        return next((id for id in starts if id is not None), None)

    def stem(self, split: str, number: int | None, has_val: bool) -> str:
        return f"{self.name}_{split}_{number:06}"

    def header(self, tokens: int) -> bytes:
        magic, version = (20240520, 1) if self.dtype == "uint16" else (20240801, 7)
        return struct.pack("<3i", magic, version, tokens).ljust(256 * 4, b"\0")


class Megatron(Bare):
    shard_tokens = None
    divides = "none"

    def dtype_for(self, size: int) -> str:
        return "uint16" if size < 65_500 else "int32"

    def companions(self, tokens: int, documents: int, ends: Ends) -> Files:
        return {".idx": self._index(documents, ends)}

    def _index(self, documents: int, ends: Ends) -> Iterator[Chunk]:
        """Each document is one sequence."""
        yield b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8 if self.dtype == "uint16" else 4, documents, documents + 1)
        for column in 0, 1:
            start = 0
            for some_ends in ends():
                try:
                    yield lengths_and_offsets(some_ends, start, WIDTHS[self.dtype])[column]
                except OverflowError:
                    raise InputError(
                        "Megatron holds at most 2³¹ - 1 tokens in a document; divide the longer one"
                    ) from None
                start = some_ends[-1]
        for first in range(0, documents + 1, 1 << 16):
            yield memoryview(array("q", range(first, min(first + (1 << 16), documents + 1))))


class Datatrove(Bare):
    suffix = ".ds"
    keeps_template = False
    divides = "none"

    def stem(self, split: str, number: int | None, has_val: bool) -> str:
        """Its reader takes every shard in a folder, so each split needs its own."""
        return f"{split}/" * has_val + super().stem(split, number, has_val)

    def companions(self, tokens: int, documents: int, ends: Ends) -> Files:
        scale = (len(str(tokens)) - 1) // 3
        readable = f"{tokens / 1000**scale:.3g} {' kMGTPE'[scale].strip()}T"
        metadata = f"{self.vocabulary}|{WIDTHS[self.dtype]}\n{tokens}\n{readable}"
        return {".ds.index": ends(), ".ds.metadata": [metadata.encode(errors="replace")]}


LAYOUTS = {"npy": Layout, "nanogpt": NanoGpt, "llmc": LlmC, "megatron": Megatron, "datatrove": Datatrove}


def choose_layout(layout: str, tokenizer: "Tokenizer", name: str) -> Layout:
    if layout not in LAYOUTS:
        raise UsageError(f"unknown layout {layout!r}; choose from {', '.join(LAYOUTS)}")
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(
            f"{option('name')} {name!r} starts file names, so it may have only letters, digits, _, . and -"
        )
    return LAYOUTS[layout](tokenizer, name)


def choose_shard_tokens(layout: Layout, asked: int | None) -> int | None:
    if asked is None:
        return layout.shard_tokens
    if layout.most_shard_tokens is None:
        raise UsageError(
            "nanoGPT reads one file for each split; "
            f"leave out {option('shard_tokens')}, or choose another {option('layout')}"
        )
    if not 1 <= asked <= layout.most_shard_tokens:
        raise UsageError(
            f"{option('shard_tokens')} must be from 1 to {layout.most_shard_tokens:,} in this layout, not {asked:,}"
        )
    return asked


def choose_val(layout: Layout, asked: float | None) -> float:
    if asked is None and layout.needs_val:
        raise UsageError(
            "nanoGPT's train.py needs a val.bin: "
            f"pass {option('val')}, such as {option('val', 0.1)} (or {option('val', 0)}, if you bring your own)"
        )
    if asked is not None and not 0 <= asked < 1:
        raise UsageError(f"{option('val')} is the fraction to hold out, from 0 to below 1 (0.1 is 10%), not {asked:g}")
    return asked or 0.0


def choose_eot(layout: Layout, tokenizer: "Tokenizer", eot: str | bool) -> int | None:
    if isinstance(eot, bool):
        return _own_eot(layout, tokenizer) if eot else None
    id = tokenizer.token_id(eot)
    # A byte-level vocabulary spells a newline as Ċ, and a user does not.
    if id is None and len(ids := tokenizer.encode(eot, allow_special=True, template=False, unknown="skip")) == 1:
        id = ids[0] if tokenizer.token_bytes(ids[0]) == eot.encode() else None
    if id is None:
        raise UsageError(
            f"{option('eot')} {eot!r} is not a token of {tokenizer.name}; `textembed vocab search` finds them"
        )
    return id


def _own_eot(layout: Layout, tokenizer: "Tokenizer") -> int | None:
    """BERT has no end token by name, but its template ends each document with [SEP]."""
    for id in layout.usual_marker(tokenizer), *tokenizer.markers[1][-1:]:
        if id is not None:
            return id
    from textembed.spec import USUAL_NAMES

    if candidates := [name for name in USUAL_NAMES["eos_token"] if tokenizer.token_id(name) is not None]:
        raise UsageError(
            f"{tokenizer.name} does not say which token ends a document; name it with {option('eot', 'TOKEN')} "
            f"({' or '.join(candidates)}), or pass {option('eot', False)}"
        )
    return None


def eot_place(layout: Layout, tokenizer: "Tokenizer", eot_id: int | None, template: bool, single: bool) -> str | None:
    """Where each document gets its marker: nowhere if the vocabulary's own template has put it there already."""
    before, after = tokenizer.markers if template else ([], [])
    own = before[:1] if layout.eot_place == "before" else after[-1:]
    if eot_id is None or eot_id in own or (single and not layout.marks_a_single_document):
        return None
    return layout.eot_place


def refuse_for_conversations(layout: str, eot: str | bool) -> None:
    if layout != "npy":
        raise UsageError(f"the {layout} layout has no place for a loss mask; pack conversations in the npy layout")
    if isinstance(eot, str):
        raise UsageError(f"a chat template ends each turn itself, so conversations take no {option('eot')}")

"""Check `pack`'s options against the layout and the vocabulary, before any work."""

import re
from typing import TYPE_CHECKING

from textembed.engine.roles import USUAL_NAMES
from textembed.errors import UsageError, option
from textembed.packing.layouts import LAYOUTS, Layout

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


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

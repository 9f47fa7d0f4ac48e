"""Ask a PairMerger for pair after pair, and spell the token that each one makes."""

from typing import Any

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdint import int64_t
from cython.cimports.textembed.native._buffers import Size

# How many tokens are made between two reports of progress.
REPORT_EVERY = cython.declare(cython.const[Size], 256)


def add_tokens(
    merger: Any,
    ids: dict[str, int],
    merges: list[tuple[str, str]],
    *,
    vocab_size: Size,
    min_count: int64_t,
    most_bytes: Size,
    allows: Any,
    progress: Any,
) -> None:
    """Add to `ids` and `merges`, which the merger's pieces have had. `allows`, if given, is asked about each token."""
    tokens: list[str] = [""] * (max(ids.values()) + 1)
    token: str
    id: Size
    left_id: Size
    right_id: Size
    count: int64_t
    for token, id in ids.items():
        tokens[id] = token
    known = set(merges)
    best, merge = merger.best, merger.merge
    while len(tokens) < vocab_size and (found := best()):
        left_id, right_id, count = found
        if count < min_count:
            break
        left, right = tokens[left_id], tokens[right_id]
        token = left + right
        if len(token) > most_bytes or (allows is not None and not allows(token)):
            merger.discard(left_id, right_id)
            continue
        # A merge may spell a token that the model has, such as a special one. It then takes that token's ID.
        unused: Size = len(tokens)
        id = ids.setdefault(token, unused)
        merge(left_id, right_id, id)
        if id == unused or (left, right) not in known:
            merges.append((left, right))
        if id == unused:
            tokens.append(token)
            if len(tokens) % REPORT_EVERY == 0:
                PyErr_CheckSignals()
                if progress is not None:
                    progress(len(tokens), vocab_size)

"""Divide a long phrase between blocks, where a BPE's tokens span words and its pattern may never end a piece.

If no token of the vocabulary matches the text across a place, no merge can cross it, and BPE treats each side alone.
The place must also be quiet, as deriving.py says, so that the pattern's own matches stay as they were.
"""

from collections.abc import Callable
from functools import cached_property

from textembed.engine.models.loading import TokenTables

# A longer token is known by its parts of this many bytes. Common words leave few places that such a part spans.
PART = 8
MOST_TRIES = 200


class PhraseCutter:
    """`safe` and `quiet` each find the last such place in a window, or give 0. `normalizes` is for Unicode's forms."""

    def __init__(
        self,
        safe: Callable[[memoryview], int],
        quiet: Callable[[memoryview], int],
        tokens: TokenTables,
        *,
        normalizes: bool,
    ) -> None:
        self._safe, self._quiet, self._tokens, self._normalizes = safe, quiet, tokens, normalizes

    def __call__(self, window: memoryview) -> int:
        if at := self._safe(window):
            return at
        at = len(window) - PART
        for _ in range(MOST_TRIES):
            if at < PART or (at := self._quiet(window[:at])) < PART:
                break
            if self._is_unspanned(bytes(window[at - PART : at + PART])):
                return at
        return 0

    def _is_unspanned(self, text: bytes) -> bool:
        """Whether no token can cross the middle of `text`."""
        # No normal form changes ASCII. Only the last byte could combine with what follows, and no part reaches it.
        if self._normalizes and not text.isascii():
            return False
        return self._parts.isdisjoint(
            text[start:end] for start in range(1, PART) for end in range(PART + 1, start + PART + 1)
        )

    @cached_property
    def _parts(self) -> set[bytes]:
        lexicon = self._tokens.lexicon()
        tokens = (lexicon[id] for id in range(len(self._tokens.flags)))
        return {token[start : start + PART] for token in tokens for start in range(max(1, len(token) - PART + 1))}

"""A compiled vocabulary: all that the kernels need, in a form that is saved and memory-mapped as it is."""

from typing import Any


class Tables:
    """Small `settings` that JSON can hold, and large `arrays` of raw bytes, both by name.

    Each stage writes its own entries from the spec and later builds its kernel from them alone.
    """

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.arrays: dict[str, Any] = {}

    def fingerprint(self, size: int) -> str:
        """SHA-256 of where each of the first `size` tokens starts (uint32), then of the tokens.

        Saved files hold this, so it must never change.
        """
        import hashlib

        starts = memoryview(self.arrays["token_starts"]).cast("B").cast("I")[: size + 1]
        digest = hashlib.sha256(starts)
        digest.update(memoryview(self.arrays["token_text"]).cast("B")[: starts[-1]])
        return digest.hexdigest()

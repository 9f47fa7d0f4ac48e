"""A compiled vocabulary: all that the kernels need, in a form that is saved and memory-mapped as it is."""

from typing import Any


class Tables:
    """Small `settings` that JSON can hold, and large `arrays` of raw bytes, both by name.

    Each stage writes its own entries from the spec and later builds its kernel from them alone.
    """

    def __init__(self) -> None:
        self.settings: dict[str, Any] = {}
        self.arrays: dict[str, Any] = {}

"""Choose between a portable kernel and NAME_avx2, which setup.py makes from the same source or from its own."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

from textembed.native._processor import runs_avx2


@cache
def avx2_build(kernel: str) -> ModuleType | None:
    """None unless there is one and the processor can run it."""
    if runs_avx2():
        with suppress(ImportError):
            return import_module(f"{kernel}_avx2")
    return None


def fastest_build(kernel: str) -> ModuleType:
    return avx2_build(kernel) or import_module(kernel)

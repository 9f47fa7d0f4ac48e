"""Choose between a kernel's portable build and its AVX2 build, which setup.py makes from the same source."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np


@cache
def fastest_build(kernel: str) -> ModuleType:
    """The AVX2 build where there is one and the processor can run it, else the portable one."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    features = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    # NumPy names the features one by one up to 2.3, and by level from 2.4.
    if "X86_V3" in features or {"AVX2", "FMA3"} <= features:
        with suppress(ImportError):
            return import_module(f"{kernel}_avx2")
    return import_module(kernel)

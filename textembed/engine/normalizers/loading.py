"""Build a normalizer's kernel from compiled tables. They are written by `normalizing_tables`."""

from importlib import import_module
from typing import Any

from textembed.engine.normalizers._normalizer import Normalizer, Step
from textembed.engine.tables import Tables
from textembed.errors import InputError


def make_normalizer(tables: Tables, *, track: bool = False) -> Normalizer | None:
    """A normalizer for one thread, or None if the vocabulary leaves text as it is. `track` keeps origins."""
    steps = [_make_step(tables, *step) for step in tables.settings["normalizers"]]
    return Normalizer(steps, track, InputError) if steps else None


def _make_step(tables: Tables, kernel: str, arrays: list[str], settings: list[Any]) -> Step:
    # Kernels go by name, so that only those in use are loaded.
    module, name = kernel.split(".")
    kind: type[Step] = getattr(import_module(f"textembed.engine.normalizers._{module}"), name)
    if name == "ReplaceMatches":
        from textembed.engine.patterns.plans import span_finder

        settings = [span_finder(settings[0]), *settings[1:]]
    return kind(*[tables.arrays[array] for array in arrays], *settings)

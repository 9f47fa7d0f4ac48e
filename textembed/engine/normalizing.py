"""Build a normalizer's kernel from compiled tables. They are written by `normalizing_tables`."""

from importlib import import_module

from textembed.engine.tables import Tables
from textembed.kernels.normalizer import Normalizer, Step


def make_normalizer(tables: Tables, *, track: bool = False) -> Normalizer | None:
    """A normalizer for one thread, or None if the vocabulary leaves text as it is. `track` keeps origins."""
    steps = [_make_step(tables, *step) for step in tables.settings["normalizers"]]
    return Normalizer(steps, track) if steps else None


def _make_step(tables: Tables, kernel: str, name: str, arrays: list[str], settings: list[object]) -> Step:
    # By name, so that only the kernels in use are loaded.
    step: Step = getattr(import_module(f"textembed.kernels.{kernel}"), name)(
        *[tables.arrays[array] for array in arrays], *settings
    )
    return step

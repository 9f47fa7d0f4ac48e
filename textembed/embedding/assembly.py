"""Put a model together from what is given, and seed what is not."""

import os
from pathlib import Path
from typing import Literal, get_args

from numpy.typing import ArrayLike

from textembed.embedding.formats.stored_model import DESCRIPTION_FILE, read_description
from textembed.embedding.formats.text_table import read_table
from textembed.embedding.model import Model
from textembed.embedding.positions import DEFAULT_MAX_POSITIONS, Learned, RopeLayout, Rotary, Sinusoidal
from textembed.embedding.tables import MAX_SEEDED_NUMBERS, random_table
from textembed.errors import ModelError, UsageError, option
from textembed.support.files import StrPath
from textembed.tokenizer import Tokenizer

PositionKind = Literal["sinusoidal", "learned", "rope", "none"]
Table = ArrayLike | StrPath

DEFAULT_DIM = 64


def with_table(tokenizer: Tokenizer, table: Table | None, dim: int | None, seed: int) -> Model:
    """A model with sinusoidal positions, and the given table or a seeded one whose [PAD] row is zero."""
    if table is None:
        seeded = random_table(tokenizer.size, DEFAULT_DIM if dim is None else dim, seed)
        if tokenizer.pad_id is not None:
            seeded[tokenizer.pad_id] = 0
        return Model(tokenizer, seeded, Sinusoidal(), settings={"seed": seed}, trained=False, name=tokenizer.name)
    if not isinstance(table, str | os.PathLike):
        return Model(tokenizer, table, Sinusoidal(), name=tokenizer.name)
    path = Path(table)
    if path.is_dir() or path.suffix == ".safetensors":
        raise ModelError(
            f"{option('table')} takes one .npy or text file; if {path} is a model, give it with {option('Model.load')}"
        )
    is_in_model = path.name == "embeddings.npy" and path.with_name(DESCRIPTION_FILE).exists()
    if is_in_model and read_description(path.parent).get("vocabulary") != tokenizer.fingerprint:
        raise ModelError(
            f"{path} was made for another vocabulary than {tokenizer.name}; pass {option('Model.load')} {path.parent}"
        )
    return Model(tokenizer, read_table(path, tokenizer), Sinusoidal(), name=os.fspath(table))


def with_positions(
    model: Model,
    kind: PositionKind | None,
    table: Table | None,
    max_positions: int | None,
    rope_layout: RopeLayout | None,
    rope_base: float | None,
    seed: int,
) -> Model:
    """`model` itself if nothing is changed. With other positions it has no scale or LayerNorm: X is plainly E + P."""
    if kind is not None and not (isinstance(kind, str) and kind in get_args(PositionKind)):
        shown = repr(kind) if isinstance(kind, str) else f"a {type(kind).__name__}"
        raise UsageError(f"positions are sinusoidal, learned, rope or none, not {shown}")
    chosen = kind or ("learned" if table is not None else model.position_kind)
    if table is not None and chosen != "learned":
        raise UsageError(
            f"{option('position_table')} gives learned positions, so it does not go with {option('positions', chosen)}"
        )
    if (rope_layout or rope_base is not None) and chosen != "rope":
        raise UsageError(f"{option('rope_layout')} and {option('rope_base')} need {option('positions', 'rope')}")
    has_rows = table is not None or isinstance(model.positions, Learned)
    if max_positions is not None and chosen != "sinusoidal" and (chosen != "learned" or has_rows):
        remedy = (
            "this one has its rows already" if chosen == "learned" else f"use it with {option('positions', 'learned')}"
        )
        raise UsageError(f"{option('max_positions')} sizes a seeded position table; {remedy}")
    if max_positions is not None and not 1 <= max_positions * model.dim <= MAX_SEEDED_NUMBERS:
        raise UsageError(
            f"{option('max_positions')} must be from 1 to {MAX_SEEDED_NUMBERS // model.dim:,}, not {max_positions}"
        )
    if chosen == model.position_kind and all(given is None for given in (table, max_positions, rope_layout, rope_base)):
        return model

    rows = max_positions or DEFAULT_MAX_POSITIONS
    settings = {key: value for key, value in model.settings.items() if key != "position_seed"}
    positions: ArrayLike | Sinusoidal | Rotary | None
    match chosen:
        case "learned" if table is None:
            # A stream of its own, or row n of P would be row n of the table.
            positions, settings = random_table(rows, model.dim, (seed, 1)), settings | {"position_seed": seed}
        case "learned":
            positions = read_table(table) if isinstance(table, str | os.PathLike) else table
        case "sinusoidal":
            positions = Sinusoidal(rows)
        case "rope":
            old = model.positions if isinstance(model.positions, Rotary) else Rotary()
            positions = Rotary(rope_layout or old.layout, old.base if rope_base is None else rope_base)
        case _:
            positions = None
    return model.changed(positions=positions, scale=1, norm=None, settings=settings)

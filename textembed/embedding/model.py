"""A vocabulary together with the tables that turn its IDs into X."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from textembed.corpus.block import Progress
from textembed.embedding.formats.stored_model import Contents, Norm, has_ordinary_rows, write_folder
from textembed.embedding.positions import KINDS, Learned, Positions, Rotary, Sinusoidal
from textembed.embedding.sources import read_model
from textembed.embedding.tables import Floats, as_table, inverse_lengths, look_up, widen
from textembed.errors import InputError, ModelError, option
from textembed.support.files import StrPath
from textembed.support.inputs import saving, tracked
from textembed.tokenizer import Tokenizer


class Model:
    """A `tokenizer`, its `(V, C)` table, and the positions that go with them.

    `positions` is a learned `(rows, C)` table, `Sinusoidal()`, `Rotary()` or None. `settings` is any JSON
    that says how the model was made. `trained` is false for a seeded table, and `finished` is false
    where training was interrupted. X starts from `scale` times the rows. Added tokens at the end of the
    vocabulary may have no row, and then are an error wherever one is needed.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        table: ArrayLike,
        positions: ArrayLike | Positions = None,
        *,
        scale: float = 1.0,
        norm: Norm | None = None,
        settings: Mapping[str, Any] | None = None,
        trained: bool = True,
        finished: bool = True,
        name: str = "model",
    ) -> None:
        self.tokenizer = tokenizer
        # The table in the precision that it came in, and memory-mapped if it came from a file.
        self.stored = as_table(table, "the table")
        self.size: int = self.stored.shape[0]
        self.dim: int = self.stored.shape[1]
        if self.size > tokenizer.size or not has_ordinary_rows(tokenizer, self.size):
            remedy = (
                "transpose it"
                if self.dim == tokenizer.size
                else f"name the table's own vocabulary with {option('tokenizer')}"
            )
            raise ModelError(
                f"the table has {self.size:,} rows, and the vocabulary {tokenizer.name} needs {tokenizer.size:,}; "
                + remedy
            )
        self.positions = self._checked(positions)
        if norm is not None and norm.rows.shape != (3, self.dim):
            raise ModelError(f"the norm has shape {norm.rows.shape}, and the table needs (3, {self.dim})")
        if not math.isfinite(scale):
            raise ModelError(f"the scale is {scale}, which is no finite number")
        self.scale = float(scale)
        self.norm = norm
        self.settings = dict(settings or {})
        self.trained = trained
        self.finished = finished
        self.name = name

    @classmethod
    @tracked
    def load(
        cls,
        source: StrPath,
        *,
        tokenizer: Tokenizer | None = None,
        encoding: str | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Model:
        """Open a model folder, a safetensors checkpoint (local, or by its Hub name), or a word2vec or GloVe file.

        Each brings its vocabulary. `tokenizer` is for a checkpoint that has none; otherwise it must be the same.
        `encoding` is that of a vector file's words.
        """
        contents = read_model(os.fspath(source), tokenizer, encoding, threads, progress)
        try:
            return cls(**contents._asdict())
        except ModelError as error:
            raise ModelError(f"{contents.name}: {error}") from None

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write a model folder, whole or not at all. It gives the same X as this model."""
        with saving(self):
            write_folder(self.contents(), Path(folder), force=force)

    @cached_property
    def table(self) -> Floats:
        """The whole `(V, C)` table as float32. To change it, make a new model from a copy."""
        return widen(self.stored)

    @cached_property
    def inverse_lengths(self) -> Floats:
        """What scales each row to length 1; 0 for a row with no direction."""
        return inverse_lengths(self.stored)

    def rows(self, ids: ArrayLike) -> Floats:
        """The rows of these IDs, without reading the rest of the table."""
        given = np.asarray(ids)
        if given.size and not (given.dtype.kind in "iu" and 0 <= given.min() <= given.max() < self.tokenizer.size):
            raise InputError(f"the IDs of {self.name} are whole numbers from 0 to {self.size - 1}")
        self.check_rows(given)
        return look_up(self.stored, given)

    def check_rows(self, ids: ArrayLike) -> None:
        """Refuse a token of the vocabulary that lies past the end of the table."""
        if self.size < self.tokenizer.size and (highest := int(np.asarray(ids).max(initial=0))) >= self.size:
            raise no_row(self.tokenizer, highest, self.size)

    @property
    def position_kind(self) -> str:
        """learned, sinusoidal, rope or none."""
        return KINDS[type(self.positions)]

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.size:,} × {self.dim:,}, positions {self.position_kind}>"

    def contents(self) -> Contents:
        made = self.settings, self.trained, self.finished, self.scale
        return Contents(self.tokenizer, self.stored, self.name, self.positions, self.norm, *made)

    def changed(self, **arguments: Any) -> Model:
        """A model that is made like this one, but for these arguments."""
        return Model(**self.contents()._asdict() | arguments)

    def _checked(self, positions: ArrayLike | Positions) -> Positions:
        if isinstance(positions, Rotary) and self.dim % 2:
            raise ModelError(f"RoPE rotates pairs of numbers, so C must be even, not {self.dim}")
        if positions is None or isinstance(positions, Sinusoidal | Rotary):
            return positions
        learned = positions if isinstance(positions, Learned) else Learned(np.asarray(positions))
        table, padding_id = as_table(learned.table, "the position table"), learned.padding_id
        if table.shape[1] != self.dim:
            raise ModelError(f"the position table has {table.shape[1]:,} columns, and the token table {self.dim:,}")
        if padding_id is not None and (type(padding_id) is not int or not 0 <= padding_id < len(table) - 1):
            raise ModelError(f"the padding ID {padding_id!r} is not a whole number from 0 to {len(table) - 2}")
        return replace(learned, table=table)


def no_row(tokenizer: Tokenizer, token_id: int, rows: int) -> InputError:
    return InputError(
        f"the token {tokenizer.token(token_id)!r} (ID {token_id}) has no row: the table has {rows:,}, "
        "and was not enlarged when that token was added; leave the token out"
    )


def as_model(source: Model | StrPath) -> Model:
    """`source` itself, or the model that it names."""
    return source if isinstance(source, Model) else Model.load(source)

"""A vocabulary together with the tables that turn its IDs into X."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from textembed.corpus.block import Progress
from textembed.embedding.formats.stored_model import StoredModel, write_folder
from textembed.embedding.positions import Learned, Positions, Rotary, Sinusoidal, sinusoidal
from textembed.embedding.tables import Floats, as_table, look_up, widen
from textembed.errors import InputError, ModelError, TextembedError
from textembed.similarity.cosines import inverse_lengths
from textembed.support.files import StrPath
from textembed.support.inputs import saving, tracked
from textembed.support.lazy import cached_property

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False)
class Norm:
    """BERT's last step, `LayerNorm(E + P + type row)`. `rows` is the type row, the gain and the bias: `(3, C)`."""

    rows: Floats
    epsilon: float


class Model:
    """A `tokenizer`, its `(V, C)` table, and the positions that go with them.

    `positions` is a learned `(rows, C)` table, `Sinusoidal()`, `Rotary()` or None. `settings` is any JSON
    that says how the model was made. `trained` is false for a seeded table, and `finished` is false
    where training was interrupted.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        table: ArrayLike,
        positions: ArrayLike | Positions = None,
        *,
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
        if self.size != tokenizer.size:
            remedy = "transpose it" if self.dim == tokenizer.size else "name the table's own vocabulary with -v"
            raise ModelError(
                f"the table has {self.size:,} rows, and the vocabulary {tokenizer.name} needs {tokenizer.size:,}; "
                + remedy
            )
        self.positions = self._checked(positions)
        if norm is not None and norm.rows.shape != (3, self.dim):
            raise ModelError(f"the norm has shape {norm.rows.shape}, and the table needs (3, {self.dim})")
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
        tokenizer: "Tokenizer | None" = None,
        encoding: str | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> "Model":
        """Open a model folder, a safetensors checkpoint (local, or by its Hub name), or a word2vec or GloVe file.

        Each brings its vocabulary. `tokenizer` is for a checkpoint that has none; otherwise it must be the same.
        `encoding` is that of a vector file's words.
        """
        from textembed.embedding.sources import load_model

        return load_model(os.fspath(source), tokenizer, encoding, threads, progress)

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write a model folder, whole or not at all. It gives the same X as this model."""
        with saving(self):
            write_folder(self.to_stored(), self.tokenizer.save, Path(folder), force=force)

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
        if given.size and not (given.dtype.kind in "iu" and 0 <= given.min() <= given.max() < self.size):
            raise InputError(f"the IDs of {self.name} are whole numbers from 0 to {self.size - 1}")
        return look_up(self.stored, given)

    @property
    def position_kind(self) -> str:
        """learned, sinusoidal, rope or none."""
        return {Learned: "learned", Sinusoidal: "sinusoidal", Rotary: "rope"}.get(type(self.positions), "none")

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.size:,} × {self.dim:,}, positions {self.position_kind}>"

    def to_stored(self) -> StoredModel:
        arrays = {"embeddings": self.table}
        positions: dict[str, Any] = {"kind": self.position_kind}
        if isinstance(self.positions, Learned):
            arrays["positions"] = widen(self.positions.table)
            positions["padding_id"] = self.positions.padding_id
        elif self.positions is not None:
            positions |= asdict(self.positions)
        if isinstance(self.positions, Sinusoidal):
            arrays["positions"] = sinusoidal(self.positions.saved_rows, self.dim)
        if self.norm is not None:
            arrays["norm"] = self.norm.rows
        description = {
            "vocabulary": self.tokenizer.fingerprint,
            "positions": positions,
            "norm_epsilon": self.norm and self.norm.epsilon,
            "trained": self.trained,
            "finished": self.finished,
            "settings": self.settings,
        }
        return StoredModel(description, arrays)

    @classmethod
    def from_stored(cls, stored: StoredModel, tokenizer: "Tokenizer", name: str) -> "Model":
        description, arrays = stored.description, stored.arrays
        try:
            if description["vocabulary"] != tokenizer.fingerprint:
                raise ModelError("its table was made for another vocabulary; put its own vocab.json back")
            epsilon = description["norm_epsilon"]
            return cls(
                tokenizer,
                arrays["embeddings"],
                _positions(arrays, **description["positions"]),
                norm=None if epsilon is None else Norm(widen(as_table(arrays["norm"], "the norm")), float(epsilon)),
                settings=description["settings"],
                trained=bool(description["trained"]),
                finished=bool(description["finished"]),
                name=name,
            )
        except TextembedError as error:
            raise ModelError(f"{name}: {error}") from None
        except KeyError as error:
            raise ModelError(f"the model {name} is damaged: {error} is missing; save it again") from None
        except (TypeError, ValueError) as error:
            raise ModelError(f"the model {name} has damaged settings ({error}); save it again") from None

    def _checked(self, positions: ArrayLike | Positions) -> Positions:
        if isinstance(positions, Rotary) and self.dim % 2:
            raise ModelError(f"RoPE rotates pairs of numbers, so C must be even, not {self.dim}")
        if positions is None or isinstance(positions, Sinusoidal | Rotary):
            return positions
        given, padding_id = (
            (positions.table, positions.padding_id) if isinstance(positions, Learned) else (positions, None)
        )
        table = as_table(given, "the position table")
        if table.shape[1] != self.dim:
            raise ModelError(f"the position table has {table.shape[1]:,} columns, and the token table {self.dim:,}")
        if padding_id is not None and (type(padding_id) is not int or not 0 <= padding_id < len(table) - 1):
            raise ModelError(f"the padding ID {padding_id!r} is not a whole number from 0 to {len(table) - 2}")
        return Learned(table, padding_id)


def as_model(source: Model | StrPath) -> Model:
    """`source` itself, or the model that it names."""
    return source if isinstance(source, Model) else Model.load(source)


def _positions(arrays: Mapping[str, np.ndarray], kind: str, **settings: Any) -> Positions:
    match kind:
        case "learned":
            return Learned(arrays["positions"], **settings)
        case "sinusoidal":
            return Sinusoidal(**settings)
        case "rope":
            return Rotary(**settings)
        case "none":
            return None
    raise ValueError(f"positions of the kind {kind!r}")

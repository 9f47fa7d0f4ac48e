"""A model's input layer as a `torch.nn.Module`, to train inside a network and then save as a model folder."""

from dataclasses import replace
from typing import Self

import numpy as np

from textembed.embedding.formats.stored_model import Norm
from textembed.embedding.model import Model, no_row
from textembed.embedding.positions import Learned, Rotary, Sinusoidal, sinusoidal
from textembed.embedding.tables import Floats, Stored, look_up
from textembed.errors import InputError
from textembed.support.files import StrPath

try:
    import torch
    from torch import Tensor, nn
except ImportError:
    raise ImportError('TorchEmbedding needs torch; run pip install ".[torch]" in your clone of textembed') from None


class TorchEmbedding(nn.Module):
    """`(B, T)` IDs to the same X as `InputEmbedding` gives.

    `tokens` is an `nn.Embedding`, so an output layer can be tied to it. A [PAD] row that is zero stays zero.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.tokenizer = model.tokenizer
        self.settings = model.settings
        pad = model.tokenizer.pad_id
        self.tokens = _embedding(
            model.stored, None if pad is None or pad >= model.size or model.rows(pad).any() else pad
        )
        self.scale = model.scale
        kind = model.positions
        self.positions = _embedding(kind.table, kind.padding_id) if isinstance(kind, Learned) else None
        self._kind = kind
        self._sines = torch.empty(0, model.dim)
        self.norm = None
        if model.norm is not None:
            self.norm = nn.LayerNorm(model.dim, model.norm.epsilon)
            self.token_type, self.norm.weight, self.norm.bias = (
                nn.Parameter(torch.tensor(row)) for row in model.norm.rows
            )

    @classmethod
    def load(cls, source: StrPath) -> Self:
        """From whatever `Model.load` takes."""
        return cls(Model.load(source))

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write the present weights as a model folder."""
        self.to_model().save(folder, force=force)

    def to_model(self) -> Model:
        """A copy of the present weights."""
        kind, norm = self._kind, None
        if isinstance(kind, Learned) and self.positions:
            kind = replace(kind, table=_array(self.positions.weight))
        if self.norm is not None:
            norm = Norm(_array(torch.stack([self.token_type, self.norm.weight, self.norm.bias])), self.norm.eps)
        table = _array(self.tokens.weight)
        return Model(self.tokenizer, table, kind, scale=self.scale, norm=norm, settings=self.settings)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        """X of shape `(B, T, C)`, with zeros where `mask` is false."""
        # ID files hold unsigned types, which torch cannot index with.
        ids, kind = ids.long(), self._kind
        x: Tensor = self.tokens(self._with_rows(ids, mask))
        if self.scale != 1:
            x = x * self.scale
        length, dim = x.shape[-2:]
        if isinstance(kind, Learned) and self.positions:
            if length > (limit := kind.limit):
                raise InputError(f"there are {length:,} tokens, and the position table has room for {limit:,}")
            places = torch.arange(length, device=ids.device) if kind.padding_id is None else kind.places(ids)
            x = x + self.positions(places)
        elif isinstance(kind, Sinusoidal):
            if len(self._sines) < length or (self._sines.device, self._sines.dtype) != (x.device, x.dtype):
                self._sines = torch.from_numpy(sinusoidal(2 * length, dim)).to(x)
            x = x + self._sines[:length]
        elif isinstance(kind, Rotary):
            rows, x = x, torch.empty_like(x)
            kind.rotate(rows, x, convert=lambda factors: torch.from_numpy(factors).to(rows))
        if self.norm is not None:
            x = self.norm(x + self.token_type)
        return x if mask is None else x.masked_fill(~mask.bool().unsqueeze(-1), 0)

    def _with_rows(self, ids: Tensor, mask: Tensor | None) -> Tensor:
        """Padding needs no row, so a [PAD] that lies past the end of the table can still pad."""
        rows = self.tokens.num_embeddings
        if rows < self.tokenizer.size and ids.numel():
            ids = ids if mask is None else ids.masked_fill(~mask.bool(), 0)
            if (highest := int(ids.max())) >= rows:
                raise no_row(self.tokenizer, highest, rows)
        return ids


def _embedding(table: Stored, padding: int | None) -> nn.Embedding:
    weight = torch.from_numpy(look_up(table, np.arange(len(table))))
    return nn.Embedding(len(weight), weight.shape[1], padding, _weight=weight)


def _array(weight: Tensor) -> Floats:
    return weight.detach().to("cpu", torch.float32, copy=True).numpy()

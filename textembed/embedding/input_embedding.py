"""From text to a transformer's input.

"the ring fell"  ->  IDs (T,)  ->  E = table[IDs]  ->  X = E + P        (B, T, C) for a batch
"""

import os
from collections.abc import Iterable, Sized
from functools import cached_property
from typing import Self, Unpack, cast

import numpy as np

from textembed.embedding.assembly import PositionKind, Table, with_positions, with_table
from textembed.embedding.embedded import Embedded
from textembed.embedding.inputs import Documents, all_ids, check_ids
from textembed.embedding.model import Model
from textembed.embedding.pooler import FEW_CHARACTERS, Pooler, are_few
from textembed.embedding.pooling import Pooled
from textembed.embedding.positions import Learned, RopeLayout
from textembed.embedding.recycling import Recycler
from textembed.embedding.tables import Floats
from textembed.errors import UsageError, option
from textembed.ids.arrays import draw_windows, random_starts
from textembed.ids.id_file import IdFile
from textembed.ids.stream import EncodeOptions, IdCounts
from textembed.support.files import StrPath
from textembed.support.inputs import tracked
from textembed.support.scalars import plain_arguments
from textembed.tokenizer import Tokenizer

# Windows are drawn all at once.
MAX_WINDOW_IDS = 1 << 30


class InputEmbedding:
    """Call it with texts, IDs or a corpus for X: float32 `(B, T, C)`, padded with zeros to the longest document.

    From a `Model` it gives what that model feeds its first block. From a `Tokenizer` it uses `table` (an array or
    a `.npy` or text file), or else a seeded N(0, 1) table of `dim` columns (default 64), with sinusoidal positions.
    `positions` chooses others; learned ones come from `position_table`, or are `max_positions` seeded rows.

    The methods' options are `max_len`, `truncate`, `allow_special`, `template`, `unknown`, `threads` and `progress`.
    """

    @plain_arguments
    @tracked
    def __init__(
        self,
        source: Tokenizer | Model,
        dim: int | None = None,
        *,
        seed: int = 0,
        table: Table | None = None,
        positions: PositionKind | None = None,
        position_table: Table | None = None,
        max_positions: int | None = None,
        rope_layout: RopeLayout | None = None,
        rope_base: float | None = None,
    ) -> None:
        if isinstance(source, str | os.PathLike):
            raise UsageError(f"give a Model or a Tokenizer: Model.load({source!r}) or Tokenizer.load({source!r})")
        if isinstance(source, Model) and table is not None:
            raise UsageError(
                f"a model brings its own table; give {option('Model.load')} or {option('table')}, not both"
            )
        model = source if isinstance(source, Model) else with_table(source, table, dim, seed)
        if dim not in (None, model.dim):
            raise UsageError(
                f"{option('dim')} is {dim}, but the table has {model.dim:,} columns; leave {option('dim')} out"
            )
        self.model = with_positions(model, positions, position_table, max_positions, rope_layout, rope_base, seed)
        self.tokenizer = model.tokenizer
        self._memory = Recycler()

    @classmethod
    def load(cls, source: StrPath) -> Self:
        """The input embedding of whatever `Model.load` takes."""
        return cls(Model.load(source))

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Write a model folder that gives the same X."""
        self.model.save(folder, force=force)

    def __repr__(self) -> str:
        return f"InputEmbedding({self.model!r})"

    def __call__(self, documents: Documents, **options: Unpack[EncodeOptions]) -> Floats:
        return self.embed(documents, **options).X

    @tracked
    def embed(self, documents: Documents, **options: Unpack[EncodeOptions]) -> Embedded:
        """E, P, X and the mask, to read or to pass to `write_embedding`.

        `truncate` without `max_len` cuts documents to the learned position table.
        """
        if options.get("truncate") and options.get("max_len") is None and isinstance(self.model.positions, Learned):
            options["max_len"] = self.model.positions.limit
        return Embedded(
            self.model, *all_ids(self.tokenizer, documents, **options), options.get("threads"), self._memory
        )

    @plain_arguments
    @tracked
    def windows(
        self, documents: Documents, batch: int, seq_len: int, *, seed: int = 0, **options: Unpack[EncodeOptions]
    ) -> Embedded:
        """`batch` random runs of `seq_len` IDs from the documents laid end to end. An `IdFile` is not read whole."""
        self._check_length(seq_len)
        if batch * seq_len > MAX_WINDOW_IDS or seed < 0:
            raise UsageError(f"windows need a seed from 0, and at most {MAX_WINDOW_IDS:,} IDs in all")
        rng = np.random.default_rng(seed)
        if isinstance(documents, IdFile) and options.get("max_len") is None:
            documents.check_vocabulary(self.tokenizer)
            ids, counts = documents.windows(random_starts(documents.tokens, batch, seq_len, rng), seq_len), IdCounts()
            check_ids(self.tokenizer, ids)
        else:
            ids, _, counts = all_ids(self.tokenizer, documents, **options)
            ids = draw_windows(ids, batch, seq_len, rng)
        offsets = np.arange(batch + 1) * seq_len
        return Embedded(self.model, ids.ravel(), offsets, counts, options.get("threads"), self._memory)

    @plain_arguments
    def positions(self, seq_len: int) -> Embedded:
        """P of `seq_len` positions, without any text: its shape is `(1, seq_len, C)`, and it has no E or X."""
        self._check_length(seq_len)
        if not 0 <= seq_len <= MAX_WINDOW_IDS:
            raise UsageError(f"{option('seq_len')} must be from 0 to {MAX_WINDOW_IDS:,}, not {seq_len:,}")
        # Any token takes a position, except RoBERTa's padding.
        token = int(isinstance(self.model.positions, Learned) and self.model.positions.padding_id == 0)
        ids, offsets = np.full(seq_len, token, np.uint8), np.array([0, seq_len], np.int64)
        return Embedded(self.model, ids, offsets, IdCounts(), None, self._memory, has_tokens=False)

    def _check_length(self, seq_len: int) -> None:
        if isinstance(self.model.positions, Learned) and seq_len > (limit := self.model.positions.limit):
            raise UsageError(f"{option('seq_len')} is {seq_len:,}, and the position table has room for {limit:,}")

    def pool(self, documents: Documents, *, normalize: bool = False, **options: Unpack[EncodeOptions]) -> Floats:
        """`(B, C)`: the mean of E over each document's tokens, without markers and unknown tokens.

        A static model gives its own vectors. `normalize` scales any vector to length 1.
        """
        if not options:
            if type(documents) is str and len(documents) <= FEW_CHARACTERS:
                return self._pooler.pool_few((documents,), normalize)
            if type(documents) is list and are_few(documents):
                return self._pooler.pool_few(documents, normalize)
        are_texts = isinstance(documents, list | tuple) and documents and isinstance(documents[0], str)
        count = len(cast(Sized, documents)) if are_texts else None
        return self.pool_stream(documents, normalize=normalize, **options)._array(count)

    @tracked
    def pool_stream(
        self,
        documents: Documents,
        *,
        normalize: bool = False,
        keep: Iterable[str] = (),
        **options: Unpack[EncodeOptions],
    ) -> Pooled:
        """The same means in little memory, to iterate over or to pass to `write_embedding`.

        `keep` names fields of each record, for `Pooled.records` and `print_embedding`.
        """
        return Pooled(self._pooler, documents, normalize, keep, **options)

    @cached_property
    def _pooler(self) -> Pooler:
        return Pooler(self.model, may_copy=True)

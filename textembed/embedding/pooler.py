"""Which tokens of a text count towards its vector, by the rules of its model."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from textembed.corpus import Block, Cut
from textembed.corpus.long_documents import character_start
from textembed.corpus.parts import int64s
from textembed.embedding.formats.static_model import Pooling
from textembed.embedding.model import Model
from textembed.embedding.tables import Floats, Stored, aligned_zeros, kernel_rows
from textembed.engine.models._model import RAW_BYTES
from textembed.errors import ModelError, lone_surrogate
from textembed.ids.block import IdBlock
from textembed.ids.stream import BlockEncoder
from textembed.native._buffers import Buffer
from textembed.native.builds import fastest_build
from textembed.tokenizer import Tokenizer

if TYPE_CHECKING:
    from textembed.embedding._means import Means, ShortTexts

# The most bytes that UTF-8 spends on a character.
_LONGEST_CHARACTER = 4
_CACHE_LINE = 64
# A table of up to this many bytes is copied in a few milliseconds.
_WORTH_COPYING = 1 << 26
# Up to about here, a loop over texts is done before a stream has been set up.
FEW_TEXTS, FEW_CHARACTERS = 256, 1 << 15


def are_few(texts: list[object]) -> bool:
    if len(texts) > FEW_TEXTS:
        return False
    return sum([len(text) if type(text) is str else FEW_CHARACTERS + 1 for text in texts]) <= FEW_CHARACTERS


def pooling_of(model: Model) -> Pooling:
    """The model's rules. It is an error if a mean of its rows would only pass for its sentence vector."""
    rules = Pooling.from_settings(model.settings, model.name)
    if rules.other_steps:
        raise ModelError(
            f"{model.name} makes its sentence vectors with {rules.other_steps}, and the mean of its table's rows "
            "would only look like them; use a static model (model2vec or StaticEmbedding), such as "
            "minishlab/potion-base-8M, or run this one with sentence-transformers"
        )
    return rules


class Pooler:
    """A model's rules, ready to apply. Of a document, only the first `max_characters` and `max_length` IDs count."""

    def __init__(self, model: Model, may_copy: bool = False) -> None:
        """With `may_copy`, it spends the memory of a small table to be faster."""
        rules = pooling_of(model)
        self.model, self._may_copy = model, may_copy
        self.normalize = rules.normalize
        self.max_length = rules.max_length
        # Both libraries read "[SEP]" in a text as that token.
        self.allow_special = rules.library is not None
        self.max_characters = None
        if rules.library == "model2vec" and rules.max_length:
            self.max_characters = rules.max_length * _median_token_length(model.tokenizer)
        unknown = None if rules.library == "sentence-transformers" else model.tokenizer.unknown_id
        encoders = (model.tokenizer._encoders or model.tokenizer._make_encoders())[self.allow_special]
        rows = kernel_rows(_on_cache_lines(model.stored) if may_copy else model.stored)
        kernel = fastest_build("textembed.embedding._means")
        # By `normalize`.
        self.means: list[Means] = [
            kernel.Means(rows, -1 if unknown is None else unknown, normalize) for normalize in (False, True)
        ]
        limits = self.max_characters or sys.maxsize, self.max_length or sys.maxsize
        self._short: list[ShortTexts] = [kernel.ShortTexts(means, encoders, *limits) for means in self.means]

    def __reduce__(self) -> tuple[type["Pooler"], tuple[Model, bool]]:
        return Pooler, (self.model, self._may_copy)

    def pool_few(self, texts: Sequence[str], normalize: bool) -> Floats:
        """The vectors of a few short texts, which take less time than setting a stream up would."""
        try:
            vectors: Floats = self._short[1 if normalize or self.normalize else 0].pool(texts)
        except UnicodeEncodeError as error:
            raise lone_surrogate("the text", error.object[error.start], error.start) from None
        except IndexError as error:
            self.model.check_rows(error.args)
            raise
        return vectors


class StartEncoder(BlockEncoder):
    """Encodes only the first `max_characters` of each document, as model2vec does before it counts tokens."""

    def __init__(self, tokenizer: Tokenizer, max_characters: int, max_length: int) -> None:
        super().__init__(tokenizer, allow_special=True, template=False, unknown="skip")
        self._max_characters, self._max_length = max_characters, max_length
        self._enough_bytes = _LONGEST_CHARACTER * (max_characters + 1)
        # For each block, how many documents lost text here, and will not be counted as too many IDs.
        self.shortened: list[int] = []

    @property
    def cut(self) -> Cut:
        """Anywhere after the start that counts, so that a document's later parts can be passed over."""
        return lambda text: character_start(text, len(text) - 1) if len(text) > 2 * self._enough_bytes else 0

    def encode(self, block: Block) -> IdBlock:
        text = memoryview(block.text)
        bounds = np.concatenate([[0], block.ends, [len(text)] * block.unfinished], dtype=np.int64, casting="unsafe")
        sizes = np.diff(bounds)
        kept = sizes.copy()
        for index in np.flatnonzero(sizes > self._max_characters).tolist():
            start = str(text[bounds[index] : bounds[index + 1]][: self._enough_bytes], "utf-8", "ignore")
            kept[index] = len(start[: self._max_characters].encode())
        kept[: block.continued] = 0
        if not len(changed := np.flatnonzero(kept < sizes)):
            return super().encode(block)
        starts, done = Buffer(), 0
        for index in changed.tolist():
            starts.extend(text[done : bounds[index] + kept[index]])
            done = bounds[index + 1]
        starts.extend(text[done:])
        encoded = super().encode(Block(starts, int64s(np.cumsum(kept).tobytes())))
        lengths = np.diff(encoded.ends, prepend=0)[changed[changed >= block.continued]]
        self.shortened.append(int(np.count_nonzero(lengths <= self._max_length)))
        encoded.ends = encoded.ends[: len(block.ends)]
        encoded.continued, encoded.unfinished = block.continued, block.unfinished
        return encoded


def _on_cache_lines(table: Stored) -> Stored:
    """In a file, rows straddle cache lines and lie on small pages. A copy is summed about a quarter faster."""
    if table.dtype != np.float32 or table.nbytes > _WORTH_COPYING:
        return table
    copy = aligned_zeros(1, table.size, _CACHE_LINE)[0, : table.size].reshape(table.shape)
    copy[:] = table
    return copy


def _median_token_length(tokenizer: Tokenizer) -> int:
    """In characters, as the vocabulary spells its tokens. A byte-level token has one for each byte."""
    tokens = tokenizer._tables.tokens
    flags, starts = np.frombuffer(tokens.flags, np.uint8), np.frombuffer(tokens.starts, np.uint32)
    continuations = np.flatnonzero(np.frombuffer(tokens.text, np.uint8) & 0xC0 == 0x80)
    lengths = np.diff(starts) - np.where(flags & RAW_BYTES, 0, np.diff(np.searchsorted(continuations, starts)))
    lengths = np.sort(lengths[flags != 0])
    return max(int(lengths[(len(lengths) - 1) // 2] + lengths[len(lengths) // 2]) // 2, 1)

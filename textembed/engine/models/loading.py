"""The tables of the tokens and of each kind of model. A kind's kernels are imported only when it is made."""

from typing import TYPE_CHECKING, Any

from textembed.engine.cache import Array, Record
from textembed.engine.models._model import PieceModel
from textembed.native._lexicon import Lexicon

if TYPE_CHECKING:
    from textembed.engine.models._bpe import BytePairModel


class TokenTables(Record):
    """The arrays of a `Lexicon`, and a byte of flags for each ID, which is 0 where no token has that ID."""

    text: Array
    starts: Array
    slots: Array
    flags: Array

    def lexicon(self) -> Lexicon:
        return Lexicon((self.text, self.starts, self.slots))

    def fingerprint(self, size: int) -> str:
        """SHA-256 of where each of the first `size` tokens starts (uint32), then of the tokens.

        Saved files hold this, so it must never change.
        """
        import hashlib

        starts = memoryview(self.starts).cast("I")[: size + 1]
        digest = hashlib.sha256(starts)
        digest.update(self.text[: starts[-1]])
        return digest.hexdigest()


class ModelTables(Record):
    """What every model has, and all that WordLevel needs."""

    kind: str
    unknown_id: int | None
    byte_fallback: bool

    def make(self, tokens: TokenTables, *, allow_special: bool) -> PieceModel:
        """A model for one thread."""
        return PieceModel(tokens.lexicon(), tokens.flags, **self._options(allow_special))

    def _options(self, allow_special: bool) -> dict[str, Any]:
        return {"allow_special": allow_special, "unknown_id": self.unknown_id, "byte_fallback": self.byte_fallback}


class BpeTables(ModelTables):
    byte_level: bool
    fuse_unknown: bool
    ignore_merges: bool
    # The bytes of the affixes, as Latin-1.
    prefix: str
    suffix: str
    merge_seeds: Array = b""
    merges: Array = b""
    # Shortcuts, which are empty where they would not be exact.
    whole: Array = b""
    folds: Array = b""
    byte_pairs: Array = b""
    # For a WordCache: the same model with only the early merges, and the pairs of bytes that none of those joins.
    early: "BpeTables | None" = None
    breaks: Array = b""
    # A filter of the pairs of early tokens that later merges can join.
    bridges: Array = b""

    def make(self, tokens: TokenTables, *, allow_special: bool) -> "BytePairModel":
        from textembed.engine.models._bpe import BytePairModel
        from textembed.engine.models._merger import Merger

        words = None
        if self.early:
            from textembed.engine.models._words import WordCache

            words = WordCache(self.early.make(tokens, allow_special=allow_special), self.breaks)
        return BytePairModel(
            tokens.lexicon(),
            tokens.flags,
            merger=Merger(self.merge_seeds, self.merges, self.bridges, allow_special=allow_special),
            byte_level=self.byte_level,
            fuse_unknown=self.fuse_unknown,
            ignore_merges=self.ignore_merges,
            prefix=self.prefix,
            suffix=self.suffix,
            whole=self.whole,
            folds=self.folds,
            byte_pairs=self.byte_pairs,
            words=words,
            **self._options(allow_special),
        )


class WordPieceTables(ModelTables):
    trie: Array
    longest_token: int
    max_characters: int

    def make(self, tokens: TokenTables, *, allow_special: bool) -> PieceModel:
        from textembed.engine.models._trie import Trie
        from textembed.engine.models._wordpiece import WordPieceModel

        trie, options = Trie(self.trie, self.longest_token), self._options(allow_special)
        return WordPieceModel(tokens.lexicon(), tokens.flags, trie=trie, max_characters=self.max_characters, **options)


class UnigramTables(ModelTables):
    trie: Array
    longest_token: int
    scores: Array
    unknown_score: float
    single_precision: bool

    def make(self, tokens: TokenTables, *, allow_special: bool) -> PieceModel:
        from textembed.engine.models._trie import Trie
        from textembed.engine.models._unigram import UnigramModel

        return UnigramModel(
            tokens.lexicon(),
            tokens.flags,
            trie=Trie(self.trie, self.longest_token),
            scores=self.scores,
            unknown_score=self.unknown_score,
            single_precision=self.single_precision,
            **self._options(allow_special),
        )

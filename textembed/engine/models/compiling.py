"""Compile a spec's tokens and its model."""

import math
import operator
from array import array
from itertools import compress
from typing import Any

from textembed import spec as specs
from textembed.engine.cuts.compiling import has_no_splitter
from textembed.engine.models import _vocabulary_tables as loops
from textembed.engine.models._bpe import BytePairModel
from textembed.engine.models._early_merges import fold_characters, pair_bytes
from textembed.engine.models._model import ADDED, SPECIAL
from textembed.engine.models._trie import build_trie
from textembed.engine.models.loading import BpeTables, ModelTables, TokenTables, UnigramTables, WordPieceTables
from textembed.engine.normalizers import kinds
from textembed.engine.unicode import standins
from textembed.errors import VocabularyError
from textembed.native._buffers import Buffer

Seams = set[tuple[int, int]]
# SentencePiece scores an unknown character this far below the least likely token.
UNKNOWN_PENALTY = 10.0
# Caching words pays where pieces are phrases, and more than this share of the merges comes before the superwords.
FEW_MERGES = 0.02


def compile_tokens(spec: specs.Spec) -> TokenTables:
    added = {token.id: token.content for token in spec.added_tokens}
    to_bytes = standins.to_bytes if spec.is_byte_level else None
    lexicon, flags = loops.list_tokens(spec.model.vocab, added, spec.size, to_bytes)
    for token in spec.added_tokens:
        flags[token.id] |= ADDED | SPECIAL * token.special
    text, starts, slots = map(_as_array, lexicon.arrays)
    return TokenTables(text, starts, slots, bytes(flags))


def compile_model(spec: specs.Spec, tokens: TokenTables) -> tuple[ModelTables, Seams | None]:
    """Also the pairs of code points that merges join, for a model that may be cut between all others."""
    model, kind = spec.model, type(spec.model).__name__
    unknown_id = None if model.unk_token is None else model.vocab.get(model.unk_token)
    if isinstance(model, specs.BPE):
        return _compile_bpe(spec, model, tokens, unknown_id)
    if isinstance(model, specs.WordLevel):
        return ModelTables(kind, unknown_id, False), None
    if spec.is_byte_level:
        raise VocabularyError(f"textembed lacks a byte-level {kind} model")
    longest = max(map(len, model.vocab), default=0)
    if isinstance(model, specs.WordPiece):
        trie = _as_array(build_trie(tokens.lexicon(), bytes(tokens.flags), model.continuing_subword_prefix.encode()))
        max_characters = min(model.max_input_chars_per_word, 1 << 32)
        return WordPieceTables(kind, unknown_id, False, trie, longest, max_characters), None
    usable = [score > -math.inf for score in model.scores]
    flags = bytes(map(operator.mul, tokens.flags, usable, strict=False)).ljust(spec.size, b"\0")
    trie = _as_array(build_trie(tokens.lexicon(), flags))
    rounded = array("f", model.scores) if model.single_precision else model.scores
    scores = array("d", rounded).tobytes().ljust(8 * spec.size, b"\0")
    for step in spec.normalizers:
        # A user-defined piece's score is no likelihood, so it has no say in the unknown token's.
        for piece in step.user_defined if isinstance(step, kinds.SentencePieceNormalizer) else ():
            usable[model.vocab[piece]] = False
    unknown_score = min(compress(model.scores, usable), default=0) - UNKNOWN_PENALTY
    shared = kind, unknown_id, model.byte_fallback
    return UnigramTables(*shared, trie, longest, scores, unknown_score, model.single_precision), None


def _compile_bpe(
    spec: specs.Spec, model: specs.BPE, tokens: TokenTables, unknown_id: int | None
) -> tuple[BpeTables, Seams | None]:
    try:
        prefix, suffix = (
            standins.to_bytes(affix) if spec.is_byte_level else affix.encode()
            for affix in (model.continuing_subword_prefix, model.end_of_word_suffix)
        )
    except UnicodeEncodeError:
        raise VocabularyError("the model's prefix or suffix is not spelled in byte-level characters") from None
    settings = model.byte_fallback, spec.is_byte_level, model.fuse_unk, model.ignore_merges
    tables = BpeTables("BPE", unknown_id, *settings, prefix.decode("latin-1"), suffix.decode("latin-1"))
    lexicon, flags = tokens.lexicon(), bytes(tokens.flags)
    if model.merges is None:
        merges = loops.derive_merges(lexicon, flags, array("i", model.ranks or range(spec.size)))
    else:
        merges = loops.list_merges(lexicon, flags, model.vocab, model.merges, len(prefix))
    kernel = _install(tables, tokens, merges)
    # The shortcuts below take every token to stand for the text that it spells.
    if prefix or suffix or loops.merges_stand_in(kernel, merges):
        return tables, None
    used = _add_shortcuts(tables, tokens, kernel, merges)
    if _has_every_byte(spec) and not model.ignore_merges:
        early, breaks = loops.before_superwords(lexicon, used)
        has_phrases = len(early) < (1 - FEW_MERGES) * len(used) or spec.pre_tokenizers == (
            specs.ByteLevel(use_regex=False),
        )
        if has_phrases and len(early) > FEW_MERGES * len(used):
            tables.early = BpeTables("BPE", None, False, True, False, False, "", "")
            _add_shortcuts(tables.early, tokens, _install(tables.early, tokens, early), early)
            tables.breaks, tables.folds, tables.byte_pairs = bytes(breaks), b"", b""
            tables.bridges = bytes(loops.filter_bridges(lexicon, used, early))
    return tables, loops.list_seams(lexicon, used) if has_no_splitter(spec) and not model.ignore_merges else None


def _install(tables: BpeTables, tokens: TokenTables, merges: Buffer) -> BytePairModel:
    tables.merge_seeds, tables.merges = map(_as_array, loops.index_merges(merges))
    return tables.make(tokens, allow_special=True)


def _add_shortcuts(tables: BpeTables, tokens: TokenTables, kernel: BytePairModel, merges: Buffer) -> Buffer:
    """Returns the merges that can ever apply."""
    used: Buffer
    used, whole = loops.prune_merges(kernel)
    tables.whole = bytes(whole)
    if len(used) < 0.9 * len(merges):
        kernel = _install(tables, tokens, used)
    if tables.byte_level:
        tables.folds = _as_array(fold_characters(kernel, used))
        tables.byte_pairs = _as_array(pair_bytes(kernel, used))
    return used


def _has_every_byte(spec: specs.Spec) -> bool:
    special = {token.content for token in spec.added_tokens if token.special}
    return spec.is_byte_level and all(byte in spec.model.vocab and byte not in special for byte in standins.ALPHABET)


def _as_array(buffer: Any) -> memoryview:
    return memoryview(buffer).cast("B")

"""Compile a spec's tokens and its model."""

import math
import operator
from array import array
from itertools import compress
from typing import Any

from textembed import spec as specs
from textembed.engine.cuts.compiling import has_no_splitter
from textembed.engine.models import _vocabulary_tables as loops
from textembed.engine.models._early_merges import fold_characters, pair_bytes
from textembed.engine.models._merger import index_merges
from textembed.engine.models._model import ADDED, SPECIAL
from textembed.engine.models._trie import build_trie
from textembed.engine.models.loading import make_model
from textembed.engine.tables import Tables
from textembed.engine.unicode import standins
from textembed.errors import VocabularyError
from textembed.native._buffers import Buffer
from textembed.native._lexicon import Lexicon

Seams = set[tuple[int, int]]
# SentencePiece scores an unknown character this far below the least likely token.
UNKNOWN_PENALTY = 10.0


def compile_model(spec: specs.Spec, tables: Tables) -> Seams | None:
    """Returns the pairs of code points that merges join, for a model that may be cut between all others."""
    model = spec.model
    tokens, flags = _compile_tokens(spec, tables)
    settings: dict[str, Any] = {
        "kind": type(model).__name__,
        "unknown_id": None if model.unk_token is None else model.vocab.get(model.unk_token),
        "byte_fallback": getattr(model, "byte_fallback", False),
    }
    tables.settings["model"] = settings
    if isinstance(model, specs.BPE):
        return _compile_bpe(spec, model, tables, tokens, flags)
    if isinstance(model, specs.WordLevel):
        return None
    if spec.is_byte_level:
        raise VocabularyError(f"textembed lacks a byte-level {settings['kind']} model")
    settings["longest"] = max(map(len, model.vocab), default=0)
    if isinstance(model, specs.WordPiece):
        tables.arrays["trie"] = build_trie(tokens, flags, model.continuing_subword_prefix.encode())
        settings["max_characters"] = min(model.max_input_chars_per_word, 1 << 32)
    else:
        usable = [score > -math.inf for score in model.scores]
        tables.arrays["trie"] = build_trie(tokens, bytes(map(operator.mul, flags, usable)).ljust(len(tokens), b"\0"))
        scores = array("f", model.scores) if model.single_precision else model.scores
        tables.arrays["scores"] = array("d", scores).tobytes().ljust(8 * len(tokens), b"\0")
        for step in spec.normalizers:
            # A user-defined piece's score is no likelihood, so it has no say in the unknown token's.
            for piece in step.user_defined if isinstance(step, specs.SentencePieceNormalizer) else ():
                usable[model.vocab[piece]] = False
        settings["unknown_score"] = min(compress(model.scores, usable), default=0) - UNKNOWN_PENALTY
        settings["single_precision"] = model.single_precision
    return None


def _compile_tokens(spec: specs.Spec, tables: Tables) -> tuple[Lexicon, bytes]:
    added = {token.id: token.content for token in spec.added_tokens}
    tokens, flags = loops.list_tokens(
        spec.model.vocab, added, spec.size, standins.to_bytes if spec.is_byte_level else None
    )
    for token in spec.added_tokens:
        flags[token.id] |= ADDED | SPECIAL * token.special
    arrays = tables.arrays
    arrays["token_text"], arrays["token_starts"], arrays["token_slots"] = tokens.arrays
    arrays["token_flags"] = bytes(flags)
    return tokens, arrays["token_flags"]


def _compile_bpe(spec: specs.Spec, model: specs.BPE, tables: Tables, tokens: Lexicon, flags: bytes) -> Seams | None:
    try:
        prefix, suffix = (
            standins.to_bytes(affix) if spec.is_byte_level else affix.encode()
            for affix in (model.continuing_subword_prefix, model.end_of_word_suffix)
        )
    except UnicodeEncodeError:
        raise VocabularyError("the model's prefix or suffix is not spelled in byte-level characters") from None
    tables.settings["model"]["options"] = {
        "byte_level": spec.is_byte_level,
        "fuse_unknown": model.fuse_unk,
        "ignore_merges": model.ignore_merges,
        "prefix": prefix.decode("latin-1"),
        "suffix": suffix.decode("latin-1"),
    }

    def install(merges: Buffer) -> Any:
        tables.arrays["merge_seeds"], tables.arrays["merges"] = index_merges(merges)
        return make_model(tables, allow_special=True)

    if model.merges is None:
        merges = loops.derive_merges(tokens, flags, array("i", model.ranks or range(len(tokens))))
    else:
        merges = loops.list_merges(tokens, flags, model.vocab, model.merges, len(prefix))
    kernel = install(merges)
    # The shortcuts below take every token to stand for the text that it spells.
    if prefix or suffix or loops.merges_stand_in(kernel, merges):
        return None
    used, tables.arrays["whole"] = loops.prune_merges(kernel)
    if len(used) < 0.9 * len(merges):
        kernel = install(used)
    if spec.is_byte_level:
        tables.arrays["folds"] = fold_characters(kernel, used)
        tables.arrays["byte_pairs"] = pair_bytes(kernel, used)
    return loops.list_seams(tokens, used) if has_no_splitter(spec) and not model.ignore_merges else None

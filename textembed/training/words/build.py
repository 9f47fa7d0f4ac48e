"""Word and character vocabularies, from the counts in a corpus.

"the cat, the dog"  ->  [PAD] 0   [UNK] 1   the 2   , 3   cat 4   dog 5
"""

import warnings
from collections.abc import Sequence

from textembed.errors import InputError, option
from textembed.spec import MAX_VOCABULARY_SIZE, WordLevel
from textembed.training.options import Limits
from textembed.training.special_tokens import find_unknown
from textembed.training.words.levels import Level


def learn(counts: dict[bytes, int], special: Sequence[str], limits: Limits, level: Level) -> WordLevel:
    for token in special:
        counts.pop(token.encode(), None)
    room, min_count, most_bytes = limits
    # UTF-8 sorts as code points do, and the second sort is stable.
    pieces = sorted(piece for piece, count in counts.items() if count >= min_count and len(piece) <= most_bytes)
    pieces.sort(key=counts.__getitem__, reverse=True)
    del pieces[room:]
    if len(special) + len(pieces) > MAX_VOCABULARY_SIZE:
        raise InputError(
            f"the corpus has {len(pieces):,} words, and a vocabulary holds {MAX_VOCABULARY_SIZE:,} tokens; "
            f"set {option('min_count')} or {option('max_size')}"
        )
    if level == "char":
        pieces.sort()

    unknown = find_unknown(special)
    if 0 < len(pieces) < len(counts) and unknown is None:
        warnings.warn(
            f"the vocabulary lacks {len(counts) - len(pieces):,} of the corpus's characters, so it cannot encode all "
            f"of it; add {option('special', ['[UNK]'])} to stand for them",
            stacklevel=2,
        )
    tokens = [*special, *map(bytes.decode, pieces)]
    return WordLevel(dict(zip(tokens, range(len(tokens)), strict=True)), unknown)

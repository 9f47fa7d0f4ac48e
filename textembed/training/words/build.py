"""Word and character vocabularies, from the counts in a corpus.

"the cat, the dog"  ->  [PAD] 0   [UNK] 1   the 2   , 3   cat 4   dog 5
"""

import warnings
from collections.abc import Iterable

from textembed.corpus import CorpusLike, Progress
from textembed.errors import InputError, UsageError, option
from textembed.spec import MAX_VOCABULARY_SIZE
from textembed.support.inputs import tracked
from textembed.tokenizer import Tokenizer
from textembed.training.counting.pieces import count_corpus
from textembed.training.special_tokens import Markers, asked_roles, list_special_tokens
from textembed.training.words.levels import Level, pipeline, with_tokens


@tracked
def build_vocab(
    paths: CorpusLike,
    *,
    level: Level = "word",
    min_count: int = 1,
    max_size: int | None = None,
    lowercase: bool = False,
    special: Iterable[str] = (),
    markers: Markers = "none",
    bos: str | None = None,
    eos: str | None = None,
    pad: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Tokenizer:
    """Give an ID to each word, or each character, that the corpus has at least `min_count` times.

    Special tokens come first; a word vocabulary always starts with `[PAD]` and `[UNK]`. Words follow by count and
    then by text, characters by code point. `max_size` keeps the commonest, and counts the special tokens too.
    `bos`, `eos` and `pad` are the special tokens that start, end and pad a document. `pad` replaces `[PAD]`.
    `scheduler` is the address of a Dask cluster to count on.
    """
    spec = pipeline(level, lowercase=lowercase)
    roles = asked_roles(bos, eos, pad)
    special = list_special_tokens(special, markers, roles, first=(pad or "[PAD]", "[UNK]") if level == "word" else ())
    if max_size is not None and max_size <= len(special):
        raise UsageError(
            f"a size of {max_size:,} leaves no room after {len(special)} special tokens; raise {option('max_size')}"
        )

    counts = dict(count_corpus(spec, paths, threads=threads, progress=progress, scheduler=scheduler).items())
    for token in special:
        counts.pop(token.encode(), None)
    # UTF-8 sorts as code points do, and the second sort is stable.
    pieces = sorted(piece for piece, count in counts.items() if count >= min_count)
    pieces.sort(key=counts.__getitem__, reverse=True)
    if not pieces:
        raise InputError(
            f"no {level} occurs {min_count:,} times in the corpus; lower {option('min_count')}, or add text"
        )
    if max_size is not None:
        del pieces[max_size - len(special) :]
    if len(special) + len(pieces) > MAX_VOCABULARY_SIZE:
        raise InputError(
            f"the corpus has {len(pieces):,} words, and a vocabulary holds {MAX_VOCABULARY_SIZE:,} tokens; "
            f"set {option('min_count')} or {option('max_size')}"
        )
    if level == "char":
        pieces.sort()

    tokens = [*special, *map(bytes.decode, pieces)]
    spec = with_tokens(spec, dict(zip(tokens, range(len(tokens)), strict=True)), special, markers, roles)
    if len(pieces) < len(counts) and spec.model.unk_token is None:
        warnings.warn(
            f"the vocabulary lacks {len(counts) - len(pieces):,} of the corpus's characters, so it cannot encode all "
            f"of it; add {option('special', ['[UNK]'])} to stand for them",
            stacklevel=2,
        )
    return Tokenizer._from_spec(spec, name=f"{level} vocabulary")

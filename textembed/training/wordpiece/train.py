"""A WordPiece vocabulary, with BERT's pipeline.

IDs:  | special tokens | characters | "##" characters | longer tokens, in BPE's order |

`tokenizers` takes BPE's tokens as they come, though WordPiece does not split as BPE does. Here they are chosen by what
they save WordPiece's own split. Until the end, a token that starts a word is marked by a space, and others are bare.
"""

import warnings
from collections.abc import Sequence
from itertools import compress
from operator import add

from textembed.engine.normalizers.kinds import BertNormalizer
from textembed.errors import InputError, option
from textembed.spec import Spec, WordPiece, WordPieceDecoder, WordSplit
from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.options import Limits
from textembed.training.pruning._lattice import OCCURRENCE
from textembed.training.pruning._seeds import count_alphabet
from textembed.training.pruning.pruner import OVERSIZE, Pruner, find_seeds
from textembed.training.wordpiece._longest import LongestFirst, count_shared_parts, mark_words

ROUNDS = 3
# Limits in bytes, on the distinct words and on a part, that keep the search for shared parts under a second.
FEW_WORDS = 1 << 20
LONGEST_PART = 16
# With so few bytes of distinct words, shared parts help even where BPE has given enough seeds.
VERY_FEW_WORDS = 1 << 15
OVERSIZE_WITH_PARTS = 3
ROUNDS_WITH_PARTS = 5
# What a pair of characters is worth for each place in the distinct words. Tuned on held-out text.
PAIR_BONUS = OCCURRENCE // 2


def pipeline(*, lowercase: bool) -> Spec:
    return Spec(
        WordPiece({}),
        normalizers=(BertNormalizer(strip_accents=False, lowercase=lowercase),),
        pre_tokenizers=(WordSplit("BertPreTokenizer"),),
        decoders=(WordPieceDecoder(),),
    )


def learn(pieces: CountedPieces, special: Sequence[str], limits: Limits, threads: int | None) -> WordPiece:
    longest = WordPiece.max_input_chars_per_word
    words, too_long = mark_words(pieces, longest)
    if not len(words):
        raise InputError(f"each word of the corpus has over {longest} characters; use {option('level', 'unigram')}")
    if too_long:
        warnings.warn(
            f"WordPiece reads a word of over {longest} characters as [UNK], and the corpus has {too_long:,}",
            stacklevel=2,
        )
    alphabet = count_alphabet(words, marked=True)
    # Any character may start a word, though the corpus has it only further in.
    alphabet = {" " + character: 0 for character in sorted({token[-1] for token in alphabet})} | alphabet
    taken = {token[2:] if token.startswith("##") else " " + token for token in special}
    tokens = _choose_characters(alphabet, taken, limits)
    if room := limits.room - len(tokens):
        tokens += _choose_longer(words, alphabet, taken, limits._replace(room=room), threads)
    tokens = [*special, *map(_spell, tokens)]
    return WordPiece(dict(zip(tokens, range(len(tokens)), strict=True)))


def _choose_characters(alphabet: dict[str, int], taken: set[str], limits: Limits) -> list[str]:
    """All that the limits allow, since a word is unknown if one of its characters is."""
    allowed = [
        token
        for token in alphabet
        if alphabet.get(token[-1], 0) + alphabet[" " + token[-1]] >= limits.min_count
        and len(token[-1].encode()) <= limits.most_bytes
        and token not in taken
    ]
    commonest = set(sorted(allowed, key=alphabet.__getitem__, reverse=True)[: limits.room])
    if lacking := {token[-1] for token in allowed if alphabet[token] and token not in commonest}:
        warnings.warn(
            f"there is no room for {len(lacking):,} of the corpus's characters, so words with them become [UNK]; "
            f"raise {option('max_size')} by at least {len(allowed) - limits.room:,}",
            stacklevel=2,
        )
    return [token for token in allowed if token in commonest]


def _choose_longer(
    words: CountedPieces, alphabet: dict[str, int], taken: set[str], limits: Limits, threads: int | None
) -> list[str]:
    seeds = find_seeds(words, limits, alphabet_size=len(alphabet), marked=True)
    parts: dict[str, tuple[int, int]] = {}
    if words.size <= (FEW_WORDS if len(seeds) < round(limits.room * OVERSIZE) else VERY_FEW_WORDS):
        # BPE has too little to go on. Parts that words share are the next best guess at new text.
        parts = count_shared_parts(words, min(limits.most_bytes, LONGEST_PART))
        counts = {part: count for part, (count, _) in parts.items() if count >= limits.min_count}
        spare = max(limits.room * OVERSIZE_WITH_PARTS - len(seeds), 0)
        commonest = sorted(sorted(counts.keys() - seeds.keys()), key=counts.__getitem__, reverse=True)[:spare]
        seeds = {token: counts.get(token) or seeds[token] for token in (*seeds, *commonest)}
    for token in taken:
        seeds.pop(token, None)
    pruner = Pruner(LongestFirst, words, alphabet | seeds, marked=True, threads=threads)
    bonuses = [_bonus(token, parts) for token in pruner.tokens] if parts else bytes(len(pruner.tokens))
    for excess in pruner.rounds(len(alphabet) + limits.room, ROUNDS_WITH_PARTS if parts else ROUNDS):
        pruner.drop_worst(excess, list(map(add, pruner.weigh()[1], bonuses, strict=False)), spared=len(alphabet))
    return list(compress(seeds, pruner.kept[len(alphabet) :]))


def _bonus(token: str, parts: dict[str, tuple[int, int]]) -> int:
    """New words need the common pairs of characters, even if longer tokens cover them in all the known ones."""
    _, places = parts.get(token, (0, 1))
    return PAIR_BONUS * places if len(token.lstrip(" ")) == 2 else 0


def _spell(token: str) -> str:
    return token[1:] if token[0] == " " else "##" + token

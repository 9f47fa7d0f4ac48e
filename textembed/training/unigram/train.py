"""A Unigram vocabulary that loses nothing: a character with no token is spelled in bytes.

IDs:  | special tokens | <0x00> ... <0xFF> | learned tokens, the likeliest first |

Tokens hold their spaces as they are, since SentencePiece's "▁" could not be told from a "▁" in the text. The pattern
splits a text that spells "<0x41>" in three, so it is never taken for that byte's token.
"""

import math
from array import array
from collections.abc import Sequence
from itertools import chain, compress

from textembed.engine.normalizers.kinds import CharacterRule
from textembed.engine.patterns.published import UNIGRAM
from textembed.errors import UsageError
from textembed.spec import Pattern, Spec, Split, TokenRule, Unigram
from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.options import Limits
from textembed.training.pruning._lattice import OCCURRENCE
from textembed.training.pruning._seeds import count_alphabet
from textembed.training.pruning.pruner import Pruner, find_seeds
from textembed.training.special_tokens import find_unknown
from textembed.training.unigram._cheapest import Cheapest, divide_pieces

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))

ROUNDS = 2
# Costs are negative log-probabilities, in whole 256ths. Sums of such scores are exact in every library.
NAT = 256
# Added to each token's cost while pruning, which then aims at few tokens and not at likelihood alone.
TOKEN_COST = 8 * NAT
# About what a character costs more as three bytes than as one token.
FALLBACK_LOSS = 40 * NAT
# A character that the corpus has only within longer tokens is taken to stand alone once in so many times.
ALONE_ONCE_IN = 16


def pipeline(*, lowercase: bool) -> Spec:
    return Spec(
        Unigram({}, []),
        normalizers=(CharacterRule("Lowercase"),) if lowercase else (),
        pre_tokenizers=(Split(Pattern(UNIGRAM, is_regex=True)),),
        decoders=(TokenRule("ByteFallback"), TokenRule("Fuse")),
    )


def with_unknown_token(special: list[str]) -> list[str]:
    """No text gives the unknown token, but `tokenizers` falls back on bytes only in a model that has one."""
    for token in filter(BYTE_TOKENS.__contains__, special):
        raise UsageError(f"{token} is how a byte's token is spelled; choose another special token")
    return special if find_unknown(special) else ["<unk>", *special]


def learn(pieces: CountedPieces, special: Sequence[str], limits: Limits, threads: int | None) -> Unigram:
    pieces = divide_pieces(pieces)
    alphabet = count_alphabet(pieces, marked=False)
    # In a small vocabulary for a large alphabet, common words must be able to push rare characters out.
    seed_room = max(limits.room - len(alphabet), limits.room // 2)
    seeds = find_seeds(pieces, limits._replace(room=seed_room), alphabet_size=len(alphabet), marked=False)
    for token in special:
        seeds.pop(token, None)
    pruner = Pruner(Cheapest, pieces, alphabet | seeds, marked=False, threads=threads)
    pruner.drop(
        number
        for number, (character, count) in enumerate(alphabet.items())
        if count < limits.min_count or len(character.encode()) > limits.most_bytes or character in special
    )

    uses = [count * OCCURRENCE for count in chain(alphabet.values(), seeds.values())]
    for excess in pruner.rounds(limits.room, ROUNDS):
        uses, losses = _weigh(pruner, uses, len(alphabet), FALLBACK_LOSS)
        for number, count in enumerate(alphabet.values()):
            losses[number] += count * OCCURRENCE * FALLBACK_LOSS // ALONE_ONCE_IN
        pruner.drop_worst(excess, losses)
    uses, _ = _weigh(pruner, uses, len(alphabet), 0)

    learned = sorted(zip(_costs(list(compress(uses, pruner.kept))), compress(pruner.tokens, pruner.kept), strict=True))
    scores = [-cost / NAT for cost, _ in learned]
    first = [*special, *BYTE_TOKENS]
    # Below any spelling in characters, so that text does not turn into a special token.
    lowest = (min(scores, default=0) - 1) * max(map(len, first))
    tokens = [*first, *(token for _, token in learned)]
    vocab = dict(zip(tokens, range(len(tokens)), strict=True))
    return Unigram(vocab, [lowest] * len(first) + scores, find_unknown(special), byte_fallback=True)


def _weigh(
    pruner: Pruner[Cheapest], uses: list[int], alphabet_size: int, most_loss: int
) -> tuple[list[int], list[int]]:
    """One step of hard EM: split the pieces by the probabilities that the last `uses` give."""
    costs = array("i", _costs(uses, TOKEN_COST))
    for number in range(alphabet_size):
        costs[number] += 0 if pruner.kept[number] else FALLBACK_LOSS
    for lattice in pruner.lattices:
        lattice.set_costs(costs, most_loss)
    return pruner.weigh()


def _costs(uses: list[int], extra: int = 0) -> list[int]:
    """Each token gets half an occurrence more, so that an unused one stays possible."""
    half = OCCURRENCE // 2
    total = sum(uses) + half * len(uses)
    by_weight = {weight: extra + round(NAT * math.log(total / (weight + half))) for weight in set(uses)}
    return list(map(by_weight.__getitem__, uses))

"""Start with too many tokens, and drop those whose loss would lengthen the corpus least.

    pieces -> their characters, and an oversized BPE's tokens -> split the pieces with them -> drop the least useful
                                                                          ^------------- again -------------'

Two tokens may each be useless only because of the other, so they are dropped in several rounds.
"""

import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, pairwise

from textembed.engine.models._trie import Trie, build_trie
from textembed.engine.models._vocabulary_tables import list_tokens
from textembed.native._buffers import Buffer
from textembed.support.workers import ordered_map, thread_count
from textembed.training.bpe._counted_pieces import CountedPieces
from textembed.training.bpe._pair_merger import PairMerger
from textembed.training.bpe.merges import floors
from textembed.training.options import Limits
from textembed.training.pruning._lattice import MAX_TOKEN_BYTES, Lattice
from textembed.training.pruning._seeds import merge_seeds

# Seeds for each token that there is room for. Two or four times as many give no fewer held-out tokens.
OVERSIZE = 1.5
# A thread has its own sums for all the tokens, so a smaller share of the pieces is not worth one.
SMALLEST_SHARE = 1 << 17
# A character's four bytes and its mark are joined by this many merges, which give no seed.
MERGES_PER_CHARACTER = 4


def find_seeds(pieces: CountedPieces, limits: Limits, *, alphabet_size: int, marked: bool) -> dict[str, int]:
    """The candidates of several characters, each with its count. `limits.room` is for them alone."""
    wanted = min(round(limits.room * OVERSIZE), pieces.size)
    id_count = 256 + MERGES_PER_CHARACTER * alphabet_size + wanted
    most_bytes, min_count = min(limits.most_bytes, MAX_TOKEN_BYTES), min(limits.min_count, sys.maxsize)
    for floor in floors(pieces, id_count, min_count):
        merger = PairMerger(pieces, list(range(256)), id_count=id_count, floor=floor)
        seeds = merge_seeds(merger, wanted, most_bytes=most_bytes, min_count=min_count, marked=marked)
        del merger  # Before the next one takes as much memory.
        if len(seeds) >= limits.room:
            break
    return seeds


class Pruner[Splitter: Lattice]:
    """Candidates go by number: the alphabet's first, then the seeds. `kept` has a 1 for each that is left."""

    def __init__(
        self,
        splitter: type[Splitter],
        pieces: CountedPieces,
        candidates: Mapping[str, int],
        *,
        marked: bool,
        threads: int | None,
    ) -> None:
        """`candidates` has each one's count, and all the characters of the pieces."""
        self.tokens = list(candidates)
        self.kept = bytearray([1]) * len(self.tokens)
        self.threads = min(thread_count(threads), 1 + pieces.size // SMALLEST_SHARE)
        numbers = dict(zip(self.tokens, range(len(self.tokens)), strict=True))
        lexicon, flags = list_tokens(numbers, {}, len(numbers), None)
        nodes = build_trie(lexicon, bytes(flags))
        lengths = bytes([len(token.removeprefix(" ")) for token in self.tokens] if marked else map(len, self.tokens))
        counts = array("q", candidates.values())

        def make_lattice(share: tuple[int, int]) -> Splitter:
            return splitter(pieces, range(*share), Trie(nodes, MAX_TOKEN_BYTES), lengths, counts)

        shares = pairwise(len(pieces) * index // self.threads for index in range(self.threads + 1))
        self.lattices = list(ordered_map(make_lattice, shares, self.threads, are_many=True))

    def weigh(self) -> tuple[list[int], list[int]]:
        """Split the pieces with the candidates that are left. Returns the weight of each one's uses, and its loss."""
        totals = Buffer()
        totals.extend(bytes(16 * len(self.tokens)))
        list(ordered_map(lambda lattice: lattice.weigh(self.kept, totals), self.lattices, self.threads, are_many=True))
        sums = memoryview(totals).cast("q")
        return sums[::2].tolist(), sums[1::2].tolist()

    def rounds(self, size: int, count: int) -> Iterator[int]:
        """How many candidates to drop in each of `count` rounds, so that `size` are left."""
        for remaining in range(count, 0, -1):
            if (excess := self.kept.count(1) - size) > 0:
                yield -(-excess // remaining)

    def drop_worst(self, count: int, losses: Sequence[int], *, spared: int = 0) -> None:
        """Of equal losses the later candidate goes, which is the rarer seed. The first `spared` ones stay."""
        numbers = list(compress(range(spared, len(self.kept)), self.kept[spared:]))
        numbers.reverse()
        self.drop(sorted(numbers, key=losses.__getitem__)[:count])

    def drop(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self.kept[number] = 0

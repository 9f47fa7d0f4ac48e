"""Byte-level BPE in plain Python: what the kernels compute, without anything that makes them fast.

    >>> merges = train(["low lower lowest"], 2)
    >>> merges
    [(b'l', b'o'), (b'lo', b'w')]
    >>> encode("slow", merges)
    [b's', b'low']

A property test holds `train_bpe` and `Tokenizer.encode` to these results.
"""

from collections import Counter
from itertools import pairwise

import regex

Pair = tuple[bytes, bytes]

# GPT-2's pattern: a word, a number or some punctuation, each with the space before it.
PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# The first 256 tokens. GPT-2 numbers the bytes that print as a character before the others.
PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
ALPHABET = [bytes([byte]) for byte in sorted(range(256), key=lambda byte: byte not in PRINTABLE)]


def split(text: str) -> list[tuple[bytes, ...]]:
    """Cut text into pieces, which no token crosses. Each starts out as a token for every byte."""
    return [tuple(bytes([byte]) for byte in piece.encode()) for piece in regex.findall(PATTERN, text)]


def count(pieces: Counter[tuple[bytes, ...]]) -> Counter[Pair]:
    """How often each two tokens are neighbours."""
    pairs: Counter[Pair] = Counter()
    for tokens, occurrences in pieces.items():
        for pair in pairwise(tokens):
            pairs[pair] += occurrences
    return pairs


def merge(tokens: tuple[bytes, ...], pair: Pair) -> tuple[bytes, ...]:
    """Make one token of each occurrence of the pair, from the left."""
    merged: list[bytes] = []
    for token in tokens:
        if merged and (merged[-1], token) == pair:
            merged[-1] += token
        else:
            merged.append(token)
    return tuple(merged)


def vocabulary(merges: list[Pair]) -> dict[bytes, int]:
    """Each token's ID: the bytes, and then what each merge makes."""
    tokens = dict.fromkeys([*ALPHABET, *(left + right for left, right in merges)])
    return {token: id for id, token in enumerate(tokens)}


def train(texts: list[str], most: int) -> list[Pair]:
    """Merge the commonest pair, again and again. Of several, the one with the smallest IDs goes first."""
    pieces = Counter(piece for text in texts for piece in split(text))
    merges: list[Pair] = []
    while len(merges) < most and (pairs := count(pieces)):
        ids = vocabulary(merges)
        merges.append(min(pairs, key=lambda pair: (-pairs[pair], ids[pair[0]], ids[pair[1]])))
        pieces = Counter({merge(tokens, merges[-1]): occurrences for tokens, occurrences in pieces.items()})
    return merges


def encode(text: str, merges: list[Pair]) -> list[bytes]:
    """Apply the merges to each piece, in the order in which they were learned."""
    encoded: list[bytes] = []
    for tokens in split(text):
        for pair in merges:
            tokens = merge(tokens, pair)
        encoded += tokens
    return encoded

"""Byte-pair encoding in its plainest form: slow, and short enough to read in a minute."""

from collections import Counter
from itertools import pairwise


def merge(tokens: list[str], pair: tuple[str, str]) -> list[str]:
    """Join each occurrence of the pair, from left to right."""
    result = []
    for token in tokens:
        if result and (result[-1], token) == pair:
            result[-1] += token
        else:
            result.append(token)
    return result


def train(text: str, steps: int) -> list[tuple[str, str]]:
    words = [list(word) for word in text.split()]
    merges = []
    for _ in range(steps):
        counts = Counter(pair for word in words for pair in pairwise(word))
        if not counts:
            break
        best = max(counts, key=counts.get)
        words = [merge(word, best) for word in words]
        merges.append(best)
    return merges


def encode(word: str, merges: list[tuple[str, str]]) -> list[str]:
    tokens = list(word)
    for pair in merges:
        tokens = merge(tokens, pair)
    return tokens


if __name__ == "__main__":
    merges = train("the king heard the ring and the ringing of the spring", steps=5)
    for word in ("ring", "bring", "kingdom"):
        print(f"{word:>8} = {encode(word, merges)}")

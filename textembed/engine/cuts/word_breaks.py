"""Find where a long word may be divided until the model sees it: see engine/encoding/_long_stretches.py."""

from textembed.engine.normalizers._independence import is_independent
from textembed.engine.normalizers.loading import make_normalizer
from textembed.engine.tables import Tables


def find_break(tables: Tables, sample: bytes) -> int:
    """The first offset between two characters that normalize on their own and leave no space there, or 0."""
    normalizer = make_normalizer(tables)
    assert normalizer is not None
    text = sample.decode(errors="ignore")
    # At each step, what lies beyond these characters can reach one character further back.
    needed = 2 + len(tables.settings["normalizers"])
    streak = 0
    for end, character in enumerate(text, 1):
        streak = streak + 1 if is_independent(normalizer, ord(character)) else 0
        if streak >= needed:
            at = end - needed + 1
            before, after = (normalizer.normalize(each.encode(), 0).decode() for each in text[at - 1 : at + 1])
            if not any(each.isspace() or each == "▁" for each in (before[-1], after[0])):
                return sample.index(text.encode()) + len(text[:at].encode())
    return 0

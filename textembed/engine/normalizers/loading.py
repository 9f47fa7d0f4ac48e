"""The tables of each step of a normalizer. A step's kernel is imported only when it is made."""

from collections.abc import Sequence

from textembed.engine.cache import Array, Record
from textembed.engine.normalizers._normalizer import Normalizer, Step, is_independent
from textembed.errors import InputError


class StepTables(Record):
    def make(self) -> Step:
        raise NotImplementedError


class MapStep(StepTables):
    table: Array

    def make(self) -> Step:
        from textembed.engine.normalizers import _replacing

        return _replacing.CharacterMap(self.table)


class FormStep(StepTables):
    table: Array
    compositions: Array

    def make(self) -> Step:
        from textembed.engine.normalizers import _normal_form

        return _normal_form.NormalForm(self.table, self.compositions)


class PrecompiledStep(StepTables):
    charsmap: Array
    graphemes: Array

    def make(self) -> Step:
        from textembed.engine.normalizers import _precompiled

        return _precompiled.Precompiled(self.charsmap, self.graphemes)


class SentencePieceStep(StepTables):
    charsmap: Array
    entangled: Array
    spellings: Array
    entries: Array
    add_dummy_prefix: bool
    remove_extra_spaces: bool

    def make(self) -> Step:
        from textembed.engine.normalizers import _sentencepiece

        arrays = self.charsmap, self.entangled, self.spellings, self.entries
        return _sentencepiece.SentencePiece(*arrays, self.add_dummy_prefix, self.remove_extra_spaces)


class PrependStep(StepTables):
    prefix: str

    def make(self) -> Step:
        from textembed.engine.normalizers import _replacing

        return _replacing.Prepend(self.prefix)


class StripStep(StepTables):
    left: bool
    right: bool

    def make(self) -> Step:
        from textembed.engine.normalizers import _replacing

        return _replacing.Strip(self.left, self.right)


class RunsStep(StepTables):
    any_white_space: bool
    shortest: int
    content: str

    def make(self) -> Step:
        from textembed.engine.normalizers import _replacing

        return _replacing.ReplaceRuns(self.any_white_space, self.shortest, self.content)


class ReplaceStep(StepTables):
    pattern: str
    is_regex: bool
    content: str

    def make(self) -> Step:
        from textembed.engine.normalizers import _replacing

        if not self.is_regex:
            return _replacing.ReplaceText(self.pattern, self.content)
        from textembed.engine.patterns.plans import span_finder

        return _replacing.ReplaceMatches(span_finder(self.pattern), self.content)


def make_normalizer(steps: Sequence[StepTables], *, track: bool = False) -> Normalizer | None:
    """A normalizer for one thread, or None if the vocabulary leaves text as it is. `track` keeps origins."""
    return Normalizer([step.make() for step in steps], track, InputError) if steps else None


def find_break(steps: Sequence[StepTables], sample: bytes) -> int:
    """Where a long word may be divided until the model sees it, or 0.

    That is the first offset between two characters that normalize on their own and leave no space there.
    """
    normalizer = make_normalizer(steps)
    assert normalizer is not None
    text = sample.decode(errors="ignore")
    # At each step, what lies beyond these characters can reach one character further back.
    needed = 2 + len(steps)
    streak = 0
    for end, character in enumerate(text, 1):
        streak = streak + 1 if is_independent(normalizer, ord(character)) else 0
        if streak >= needed:
            at = end - needed + 1
            before, after = (normalizer.normalize(each.encode(), 0).decode() for each in text[at - 1 : at + 1])
            if not any(each.isspace() or each == "▁" for each in (before[-1], after[0])):
                return sample.index(text.encode()) + len(text[:at].encode())
    return 0

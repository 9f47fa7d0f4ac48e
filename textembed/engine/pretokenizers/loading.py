"""The tables of added tokens and pre-tokenizers, and the kernels that are built from them."""

from typing import TYPE_CHECKING, Literal

from textembed.engine.cache import Array, Record
from textembed.engine.normalizers._normalizer import Normalizer
from textembed.engine.normalizers.loading import StepTables, make_normalizer
from textembed.engine.patterns import _scanners as scanners
from textembed.engine.pretokenizers._added_tokens import AddedTokens
from textembed.engine.pretokenizers._pretokenizer import Pretokenizer, Rewriter, Splitter

if TYPE_CHECKING:
    from textembed.engine.patterns.searching import Plan
    from textembed.spec import Behavior


class FinderTables(Record):
    """The added tokens of one pass. `plain_entries` are `entries` without their flags."""

    spellings: Array
    entries: Array
    plain_entries: Array
    has_special: bool
    has_ordinary: bool
    # Only where some token must be a whole word.
    word_classes: Array | None

    def make(self, *, allow_special: bool) -> AddedTokens | None:
        """A finder, which threads may share, or None if no token can match."""
        if not self.has_ordinary and not (allow_special and self.has_special):
            return None
        words = scanners.Classes(self.word_classes) if self.word_classes else None
        return AddedTokens(self.spellings, self.entries, words, allow_special)

    def make_for_spellings(self) -> AddedTokens:
        """A finder of every token's spelling, whatever its flags and neighbours."""
        return AddedTokens(self.spellings, self.plain_entries, None, True)


class ScannerTables(Record):
    """A compiled scanner, with the settings that its kind reads. `most` limits a run, or a number's digits."""

    kind: Literal["gpt2", "cl100k", "o200k", "deepseek", "word", "runs"]
    classes: Array
    most: int = 0
    least_bytes: int = 0
    marks: bool = False
    whole_tail: bool = False
    contractions: int = 0

    def make(self) -> scanners.Scanner:
        classes = scanners.Classes(self.classes)
        match self.kind:
            case "gpt2":
                return scanners.Gpt2Scanner(classes, self.most, self.contractions)
            case "cl100k":
                return scanners.Cl100kScanner(classes, self.most, self.contractions, self.marks, self.whole_tail)
            case "o200k":
                return scanners.O200kScanner(classes, self.most, self.contractions)
            case "deepseek":
                return scanners.DeepSeekScanner(classes)
            case "word":
                return scanners.WordScanner(classes)
            case "runs":
                return scanners.RunScanner(classes, self.most, self.least_bytes)


class AutomatonTables(Record):
    classes: Array
    table: Array
    width: int
    # The pattern, for an error.
    shown: str

    def make(self) -> scanners.Scanner:
        return scanners.AutomatonScanner(scanners.Classes(self.classes), self.table, self.width, self.shown)


class SplitStage(Record):
    # A string is literal text.
    pattern: "ScannerTables | AutomatonTables | Plan | str"
    behavior: "Behavior" = "Isolated"
    invert: bool = False
    # After ByteLevel, a pattern is matched against the characters that stand for bytes.
    sees_standins: bool = False

    def make(self) -> Splitter:
        if isinstance(self.pattern, ScannerTables | AutomatonTables):
            scanner = self.pattern.make()
        elif isinstance(self.pattern, str):
            from textembed.engine.patterns._searchers import LiteralScanner

            scanner = LiteralScanner(self.pattern)
        else:
            from textembed.engine.patterns._searchers import CallbackScanner
            from textembed.engine.patterns.searching import planned_finder

            scanner = CallbackScanner(planned_finder(self.pattern))
        if self.sees_standins:
            from textembed.engine.patterns._searchers import StandInScanner
            from textembed.engine.unicode.standins import ALPHABET

            scanner = StandInScanner(scanner, ALPHABET)
        return Splitter(scanner, self.behavior, self.invert)


class RewriteStage(Record):
    space: str
    prepend_scheme: str

    def make(self) -> Rewriter:
        return Rewriter(self.space, self.prepend_scheme)


class PretokenizerTables(Record):
    """All that text passes before the model, in order."""

    raw_tokens: FinderTables
    normalizers: list[StepTables]
    normalized_tokens: FinderTables
    stages: list[SplitStage | RewriteStage]
    # Whether a long word may be normalized and split in halves.
    divides_words: bool
    # In bytes.
    longest_added: int

    def make(self, *, allow_special: bool, track: bool = False) -> Pretokenizer:
        """All that follows `raw_tokens`, for one thread.

        `track` keeps origins, unless no stage rewrites text: each byte is then its own origin.
        """
        normalizer = make_normalizer(self.normalizers, track=track)
        if track and not normalizer and any(isinstance(stage, RewriteStage) for stage in self.stages):
            normalizer = Normalizer([], track)
        added = self.normalized_tokens.make(allow_special=allow_special)
        return Pretokenizer(normalizer, added, [stage.make() for stage in self.stages])

    def make_halves(self, *, allow_special: bool) -> tuple[Pretokenizer, Pretokenizer]:
        """The same in two: the normalizer with the added tokens that are found after it, and the rest."""
        added = self.normalized_tokens.make(allow_special=allow_special)
        front = Pretokenizer(make_normalizer(self.normalizers), added, [])
        return front, Pretokenizer(None, None, [stage.make() for stage in self.stages])

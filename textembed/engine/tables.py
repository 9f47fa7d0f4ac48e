"""A compiled vocabulary: all that the kernels need, in a form that is saved and memory-mapped as it is.

Each stage's `compiling.py` makes its records from the spec, and its kernels are later built from those alone.
"""

from typing import TYPE_CHECKING

from textembed.engine.cache import Array, Record
from textembed.engine.cuts._cutter import Cutter
from textembed.engine.decoding.steps import DecoderTables
from textembed.engine.models.loading import ModelTables, TokenTables
from textembed.engine.pretokenizers.loading import PretokenizerTables

if TYPE_CHECKING:
    from textembed.spec import Side


class CutRules(Record):
    """The class of each character, and the rules that each class fails."""

    classes: Array
    masks: list[int]


class Cuts(Record):
    """The safe cuts between blocks and between stretches. The flags say whether a segment's ends are special."""

    blocks: CutRules
    # None where cuts are too rare: each block is then split whole, and its pieces take the place of stretches.
    stretches: CutRules | None
    normalizes_first: bool
    start_matters: bool
    end_matters: bool

    def make(self, rules: CutRules) -> Cutter:
        return Cutter(rules.classes, rules.masks, start_matters=self.start_matters, end_matters=self.end_matters)


class TextTables(Record):
    """The stages before the model, which are all that counting pieces needs."""

    pretokenizer: PretokenizerTables
    # Indexed by `allow_special`. None where no cut is safe.
    cuts: list[Cuts | None]


class Tables(TextTables):
    tokens: TokenTables
    model: ModelTables
    decoder: DecoderTables
    # Like `cuts`, for the places at which a phrase may be divided if no token spans them.
    quiet_places: list[Cuts | None]
    size: int
    byte_level: bool
    fingerprint: str
    start_id: int | None
    end_id: int | None
    pad_id: int | None
    roles: dict[str, str]
    pad_side: "Side"
    truncate_side: "Side"
    chat_templates: dict[str, str]
    # The ID and spelling of each added token.
    added: list[tuple[int, str]]
    special_ids: list[int]
    # The IDs before and after a document.
    markers: tuple[list[int], list[int]]
    # A pair's template: an ID, "A" or "B", each with its type ID.
    pair: list[tuple[int | str, int]]
    trims_offsets: bool
    offsets_keep_prefix: bool
    # Each stage and its settings, for people to read.
    stages: list[tuple[str, str]]

"""The character tables of the normalizers. Each is made only for a vocabulary that needs it."""

# A kernel's constants are declared in its .pxd, which mypy does not read.
# mypy: disable-error-code="attr-defined"

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import chain

from textembed.engine.normalizers import _normal_form as normal_form
from textembed.engine.normalizers._normal_form import ATTACHES, CODE_BITS, UNSTABLE
from textembed.engine.normalizers._replacing import PADDED, REPLACED
from textembed.engine.unicode import _graphemes as graphemes, properties as unicode
from textembed.engine.unicode._character_table import BLOCK_BITS, BLOCK_COUNT, BLOCK_SIZE, TEXT_SHIFT

# What BERT calls Chinese characters. The gap before U+2B920 is a slip in the reference.
IDEOGRAPHS = (
    *(range(0x3400, 0x4DC0), range(0x4E00, 0xA000), range(0xF900, 0xFB00)),
    *(range(0x20000, 0x2A6E0), range(0x2A700, 0x2B820), range(0x2B920, 0x2CEB0), range(0x2F800, 0x2FA20)),
)
NMT_CONTROLS = (*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F)
NMT_SPACES = (0x09, 0x0A, 0x0C, 0x0D, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD)


class TableWriter:
    """Writes what a `CharacterTable` reads. Every value starts as 0."""

    def __init__(self) -> None:
        self._blocks: defaultdict[int, array[int]] = defaultdict((array("I", [0]) * BLOCK_SIZE).__copy__)
        self._texts = bytearray(1)  # The empty text, for the values that have none.

    def fill(self, ranges: Iterable[range], value: int) -> None:
        """Set the value of whole ranges of code points."""
        cell = array("I", [value])
        for codes in ranges:
            start = codes.start
            while start < codes.stop:
                number, offset = divmod(start, BLOCK_SIZE)
                count = min(codes.stop - start, BLOCK_SIZE - offset)
                self._blocks[number][offset : offset + count] = cell * count
                start += count

    def mark(self, codes: Iterable[int], bits: int) -> None:
        """Add bits to the values of code points."""
        for code in codes:
            self._blocks[code >> BLOCK_BITS][code % BLOCK_SIZE] |= bits

    def add_texts(self, texts: Mapping[str, str], bits: int = 0) -> None:
        """Give each character a text of under 256 bytes. It must have none yet."""
        for code, text in zip(map(ord, texts), map(str.encode, texts.values()), strict=True):
            self._blocks[code >> BLOCK_BITS][code % BLOCK_SIZE] |= len(self._texts) << TEXT_SHIFT | bits
            self._texts.append(len(text))
            self._texts += text

    def to_bytes(self) -> bytes:
        distinct = {self._blocks[0].tobytes(): 0}
        numbers = array("H", [distinct.setdefault(bytes(4 * BLOCK_SIZE), 1)]) * BLOCK_COUNT
        for number, block in sorted(self._blocks.items()):
            numbers[number] = distinct.setdefault(block.tobytes(), len(distinct))
        body = b"".join([numbers, *distinct])
        return b"".join([array("I", [4 + len(body)]), body, self._texts])


@cache
def case_table(accents: str | None, lowercase: bool) -> bytes:
    """Removes the characters with the property `accents`, and lowercases the others."""
    table = TableWriter()
    if lowercase:
        table.add_texts(unicode.mapping("lowercase"), REPLACED)
    if accents:
        table.fill(unicode.ranges(accents), REPLACED)
    return table.to_bytes()


@cache
def bert_cleaning_table(clean_text: bool, pad_ideographs: bool) -> bytes:
    table = TableWriter()
    if clean_text:
        table.add_texts(_as_spaces(code for code in chain(*unicode.ranges("white_space")) if code != 0x20), REPLACED)
        table.fill(unicode.ranges("bert_control"), REPLACED)
    if pad_ideographs:
        table.fill(IDEOGRAPHS, PADDED)
    return table.to_bytes()


@cache
def nmt_table() -> bytes:
    table = TableWriter()
    table.mark(NMT_CONTROLS, REPLACED)
    table.add_texts(_as_spaces(NMT_SPACES), REPLACED)
    return table.to_bytes()


@cache
def form_table(compatible: bool, composed: bool) -> bytes:
    classes, composed_of = unicode.mapping("combining_class"), unicode.mapping("composed_of")
    compatibles = unicode.mapping("compatible") if compatible else {}
    decompositions = unicode.mapping("canonical") | compatibles

    table = TableWriter()
    if composed:
        vowels = range(normal_form.FIRST_VOWEL, normal_form.FIRST_VOWEL + normal_form.VOWELS)
        tails = range(normal_form.NO_TAIL + 1, normal_form.NO_TAIL + normal_form.TAILS)
        seconds = {pair[1] for pair in composed_of.values()}.union(map(chr, chain(vowels, tails)))
        unstable = (decompositions.keys() - composed_of.keys()).union(compatibles, seconds)
    else:
        table.fill([range(normal_form.FIRST_SYLLABLE, normal_form.FIRST_SYLLABLE + normal_form.SYLLABLES)], UNSTABLE)
        seconds, unstable = set(), set(decompositions)
    attaching = seconds.union(classes)
    starts_attaching = [character for character, parts in decompositions.items() if parts[0] in attaching]

    table.add_texts(decompositions)
    table.mark(map(ord, unstable.union(starts_attaching)), UNSTABLE)
    table.mark(map(ord, attaching.union(starts_attaching)), ATTACHES)
    for character, combining_class in classes.items():
        table.mark([ord(character)], combining_class)
    return table.to_bytes()


@cache
def compositions() -> bytes:
    triples = (map(ord, pair + composed) for composed, pair in unicode.mapping("composed_of").items())
    entries = ((first << CODE_BITS | second) << CODE_BITS | composed for first, second, composed in triples)
    return array("Q", sorted(entries)).tobytes()


@cache
def grapheme_table() -> bytes:
    table = TableWriter()
    for name, kind in {
        "Control": graphemes.CONTROL,
        "Extend": graphemes.EXTEND,
        "SpacingMark": graphemes.SPACING_MARK,
        "Prepend": graphemes.PREPEND,
        "Regional_Indicator": graphemes.REGIONAL_INDICATOR,
        "L": graphemes.LEAD,
        "V": graphemes.VOWEL,
        "T": graphemes.TAIL,
        "LV": graphemes.OPEN_SYLLABLE,
        "LVT": graphemes.CLOSED_SYLLABLE,
    }.items():
        table.fill(unicode.ranges(f"GCB={name}"), kind)
    table.mark(b"\r\n", graphemes.CONTROL)
    table.mark([graphemes.ZERO_WIDTH_JOINER], graphemes.EXTEND)
    for name, bit in {
        "Extended_Pictographic": graphemes.PICTOGRAPH,
        "InCB=Consonant": graphemes.CONSONANT,
        "InCB=Linker": graphemes.LINKER,
        "InCB=Extend": graphemes.CONJUNCT_EXTEND,
    }.items():
        table.mark(chain(*unicode.ranges(name)), bit)
    return table.to_bytes()


def _as_spaces(codes: Iterable[int]) -> dict[str, str]:
    return dict.fromkeys(map(chr, codes), " ")

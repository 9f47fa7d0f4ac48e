"""NFC, NFD, NFKC and NFKD, as in Unicode Standard Annex 15.

Text falls into clusters, which are normalized one by one: a character, and those after it that attach to it. Most
are normal already and are passed over. The others are taken apart, put in order, composed and written back.

A character's value in the table:

    | its full decomposition | ATTACHES | UNSTABLE | COMBINING_CLASS |

UNSTABLE: the form changes it, or may compose it with what comes before. ATTACHES: its decomposition starts with a
mark, or with a character that may compose. Hangul syllables are taken apart and composed by arithmetic.

`compositions` is a sorted uint64[] of | first | second | composed |, CODE_BITS each; it is empty for NFD and NFKD.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.textembed.engine.normalizers._normalizer import Normalizer, Step
from cython.cimports.textembed.engine.unicode._character_table import TEXT_SHIFT, CharacterTable, Entry
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._utf8 import decode, encode, step_back

# The room for a larger stack of marks is given back before the model needs its own.
MOST_COMPONENTS_KEPT = cython.declare(cython.const[Size], 1 << 16)


class NormalForm(Step):
    def __init__(self, table: object, compositions: object = b"") -> None:
        self.table, self.compositions = CharacterTable(table), View(compositions)
        self.components, self.unsorted = Buffer(), Buffer()

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        text: Bytes = normalizer.text
        end: Size = 0
        while True:
            start: Size = find_abnormal(self, text, end, normalizer.size)
            if start == normalizer.size:
                return 0
            while start > 0 and self.table.read(text + start).value & ATTACHES:
                start = step_back(text, start)
            end = decompose_cluster(self, text, start, normalizer.size)
            components: cython.pointer[Component] = cython.cast(cython.pointer[Component], self.components.data)
            count: Size = self.components.size // cython.sizeof(Component)
            order_marks(self, components, count)
            if self.compositions.size:
                count = compose(self, components, count)
            normalizer.drop(start, end)
            write_components(normalizer, components, count, start)
            if count > MOST_COMPONENTS_KEPT:
                with cython.gil:
                    self.components, self.unsorted = Buffer(), Buffer()

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        return not self.table.get(first) & ATTACHES


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def find_abnormal(form: NormalForm, text: Bytes, position: Size, end: Size) -> Size:
    """Where the next character is that is unstable or out of order, or `end`."""
    previous_class: uint32_t = 0
    while True:
        found: Size = form.table.find(text, position, end, UNSTABLE | COMBINING_CLASS)
        if found == end:
            return end
        entry: Entry = form.table.read(text + found)
        if entry.value & UNSTABLE or (found == position and entry.value & COMBINING_CLASS < previous_class):
            return found
        previous_class = entry.value & COMBINING_CLASS
        position = found + entry.width


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def decompose_cluster(form: NormalForm, text: Bytes, position: Size, end: Size) -> Size:
    """Fill `form.components` from the cluster at `position`, and return where it ends."""
    form.components.size = 0
    while position < end:
        entry: Entry = form.table.read(text + position)
        if form.components.size and not entry.value & ATTACHES:
            break
        position += entry.width
        syllable: uint32_t = entry.code - FIRST_SYLLABLE
        if syllable < SYLLABLES:
            add_component(form, FIRST_LEAD + syllable // (VOWELS * TAILS), 1)
            add_component(form, FIRST_VOWEL + syllable // TAILS % VOWELS, 0)
            if syllable % TAILS:
                add_component(form, NO_TAIL + syllable % TAILS, 0)
        elif entry.value >> TEXT_SHIFT:
            decomposition: Bytes = form.table.texts + (entry.value >> TEXT_SHIFT)
            offset: Size = 1
            while offset <= decomposition[0]:
                entry = form.table.read(decomposition + offset)
                add_component(form, entry.code, offset == 1)
                offset += entry.width
        else:
            add_component(form, entry.code, 1)
    return position


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def add_component(form: NormalForm, code: uint32_t, characters: cython.int) -> cython.int:
    """`characters` is how many of the text's characters it stands for: the first component stands for the whole."""
    value: uint32_t = form.table.get(code)
    component = cython.cast(cython.pointer[Component], form.components.reserve(cython.sizeof(Component)))
    component[0] = Component(code, value & COMBINING_CLASS, value & UNSTABLE != 0, characters)
    form.components.size += cython.sizeof(Component)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def order_marks(form: NormalForm, components: cython.pointer[Component], count: Size) -> cython.int:
    """Sort each run of marks by combining class."""
    start: Size = 0
    while start < count:
        end: Size = start
        ordered: cython.bint = True
        while end < count and components[end].combining_class:
            ordered &= end == start or components[end - 1].combining_class <= components[end].combining_class
            end += 1
        if not ordered:
            sort_marks(form, components + start, end - start)
        start = end + 1
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def sort_marks(form: NormalForm, marks: cython.pointer[Component], count: Size) -> cython.int:
    """A counting sort: it is stable, and linear on a stack of a million marks."""
    form.unsorted.size = 0
    form.unsorted.append(marks, count * cython.sizeof(Component))
    unsorted: cython.pointer[Component] = cython.cast(cython.pointer[Component], form.unsorted.data)
    starts = cython.declare(Size[257])
    memset(starts, 0, cython.sizeof(starts))
    index: Size
    for index in range(count):
        starts[unsorted[index].combining_class + 1] += 1
    for index in range(COMBINING_CLASS):
        starts[index + 1] += starts[index]
    for index in range(count):
        marks[starts[unsorted[index].combining_class]] = unsorted[index]
        starts[unsorted[index].combining_class] += 1
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def compose(form: NormalForm, components: cython.pointer[Component], count: Size) -> Size:
    """Compose in place, and return how many components are left."""
    kept: Size = 0
    base: Size = -1
    index: Size
    for index in range(count):
        component: Component = components[index]
        if component.may_compose and base >= 0:
            blocked: cython.bint = (
                base != kept - 1 and components[kept - 1].combining_class >= component.combining_class
            )
            composed: uint32_t = 0 if blocked else composition(form, components[base].code, component.code)
            if composed:
                components[base].code = composed
                components[base].characters += component.characters
                continue
        if not component.combining_class:
            base = kept
        components[kept] = component
        kept += 1
    return kept


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def composition(form: NormalForm, first: uint32_t, second: uint32_t) -> uint32_t:
    """The character that two make, or 0."""
    lead: uint32_t = first - FIRST_LEAD
    vowel: uint32_t = second - FIRST_VOWEL
    if lead < LEADS and vowel < VOWELS:
        return FIRST_SYLLABLE + (lead * VOWELS + vowel) * TAILS
    syllable: uint32_t = first - FIRST_SYLLABLE
    tail: uint32_t = second - NO_TAIL
    if syllable < SYLLABLES and syllable % TAILS == 0 and 0 < tail < TAILS:
        return first + tail

    entries: cython.pointer[uint64_t] = cython.cast(cython.pointer[uint64_t], form.compositions.data)
    pair: uint64_t = cython.cast(uint64_t, first) << CODE_BITS | second
    count: Size = form.compositions.size // cython.sizeof(uint64_t)
    while count > 1:
        if entries[count // 2] >> CODE_BITS <= pair:
            entries += count // 2
        count -= count // 2
    return entries[0] - (pair << CODE_BITS) if entries[0] >> CODE_BITS == pair else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(-1, check=False)
def write_components(
    normalizer: Normalizer, components: cython.pointer[Component], count: Size, source: Size
) -> cython.int:
    """As in tokenizers, the components take the cluster's characters as their origins in turn, whatever moved."""
    encoded = cython.declare(uint8_t[4])
    index: Size
    _: cython.int
    for index in range(count):
        component: Component = components[index]
        normalizer.write(encoded, encode(component.code, encoded), source if component.characters else source - 1)
        if normalizer.track:
            for _ in range(component.characters):
                source += decode(normalizer.text + source).width
    return 0

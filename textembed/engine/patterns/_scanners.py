"""Scanners find the matches of a split pattern in UTF-8 text. All but the last are written out by hand.

    Classes:  | index: uint16[PAGE_COUNT], a page for each 256 code points | pages of 256 one-byte classes |

`scan` writes the next matches from `start` on, in order, and returns how many; fewer than MOST_MATCHES means that
they were the last. None reads a byte outside the text, even where the text is not valid UTF-8, and no hand-written
one reads a character more than three times.
Each `..._end` function returns where a match that begins at `start` ends, or `start`
when none begins there; its docstring is the part of the pattern that it stands for.
"""

import sys

import cython
from cython.cimports.libc.stdint import uint16_t, uint32_t
from cython.cimports.libc.string import memcmp
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, Span
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation

from textembed.errors import InputError

# A character, as a pattern sees it.
Classed = cython.struct(kind=cython.int, width=cython.int)
# A search that fails is begun again one character on, so some patterns read a long run once for each of its characters.
# An automaton may read a few seconds' worth of bytes, and each byte of the text this many times more.
FREE_READS = cython.declare(Size, 1 << 30)
READS_PER_BYTE = cython.declare(Size, 1000)
Text = cython.struct(data=Bytes, size=Size, index=cython.pointer[cython.const[uint16_t]], pages=Bytes)


class Classes:
    """A class for each code point. The first page is that of ASCII."""

    def __init__(self, table: object) -> None:
        self.table = View(table)
        self.index = cython.cast(cython.pointer[cython.const[uint16_t]], self.table.data)
        self.pages = self.table.data + 2 * PAGE_COUNT
        page_count: Size = (self.table.size - 2 * PAGE_COUNT) >> PAGE_BITS
        page: Size
        for page in range(PAGE_COUNT):
            if page_count <= 0 or self.index[page] >= page_count:
                raise ValueError("a table of character classes is damaged")

    def at(self, text: Bytes, size: Size, position: Size) -> cython.int:
        return character(Text(text, size, self.index, self.pages), position).kind


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def character(text: Text, position: Size) -> Classed:
    """The class and width of the character at `position`. At the end of the text, both are 0."""
    if position >= text.size:
        return Classed(0, 0)
    data: Bytes = text.data + position
    if data[0] < 0x80:
        return Classed(text.pages[data[0]], 1)
    code: cython.uint
    left: Size = text.size - position
    if data[0] < 0xE0 and left >= 2:
        code = (data[0] & 0x1F) << 6 | data[1] & 0x3F
        return Classed(class_of(text, code), 2)
    if data[0] < 0xF0 and left >= 3:
        code = (data[0] & 0x0F) << 12 | (data[1] & 0x3F) << 6 | data[2] & 0x3F
        return Classed(class_of(text, code), 3)
    if left >= 4:
        code = (data[0] & 0x07) << 18 | (data[1] & 0x3F) << 12 | (data[2] & 0x3F) << 6 | data[3] & 0x3F
        return Classed(class_of(text, code), 4)
    return Classed(text.pages[0], 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def character_before(text: Text, position: Size) -> Classed:
    """The one that ends at `position`. At the start of the text, its class and width are 0."""
    if position == 0:
        return Classed(0, 0)
    start: Size = position - 1
    while start > max(0, position - 4) and is_continuation(text.data[start]):
        start -= 1
    return Classed(character(text, start).kind, position - start)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def class_of(text: Text, code: cython.uint) -> cython.int:
    return text.pages[text.index[code >> PAGE_BITS] << PAGE_BITS | code & 0xFF]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def run_end(text: Text, start: Size, kinds: cython.int) -> Size:
    """[kinds]*"""
    while True:
        here: Classed = character(text, start)
        if not here.kind & kinds:
            return start
        start += here.width


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def short_run_end(text: Text, start: Size, kinds: cython.int, most: Size) -> Size:
    """[kinds]{0,most}"""
    while most > 0:
        here: Classed = character(text, start)
        if not here.kind & kinds:
            break
        start += here.width
        most -= 1
    return start


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def contraction_end(text: Text, start: Size, forms: cython.int) -> Size:
    """'s|'t|'re|'ve|'m|'ll|'d"""
    if start + 2 > text.size or text.data[start] != ord("'") or forms == NO_CONTRACTIONS:
        return start
    any_case: cython.bint = forms == IN_ANY_CASE
    lowercase: cython.int = 0x20 if any_case else 0
    first: cython.int = text.data[start + 1] | lowercase
    if first in (ord("s"), ord("t"), ord("m"), ord("d")):
        return start + 2
    if start + 3 > text.size:
        return start
    second: cython.int = text.data[start + 2] | lowercase
    if (first in (ord("r"), ord("v")) and second == ord("e")) or first == second == ord("l"):
        return start + 3
    if any_case and memcmp(text.data + start + 1, b"\xc5\xbf", 2) == 0:  # "ſ" is a form of "s"
        return start + 3
    return start


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def symbols_end(text: Text, start: Size, kinds: cython.int, slashes: cython.bint) -> Size:
    r""" ?[kinds]+[\r\n]*, or with `slashes` [\r\n/]*"""  # fmt: skip
    first: Size = start + (text.data[start] == ord(" "))
    end: Size = run_end(text, first, kinds)
    if end == first:
        return start
    while end < text.size and (text.data[end] in (ord("\r"), ord("\n")) or (slashes and text.data[end] == ord("/"))):
        end += 1
    return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def spaces_end(text: Text, start: Size, lines: cython.bint, whole_tail: cython.bint) -> Size:
    r"""\s+(?!\S)|\s+; before them with `lines` \s*[\r\n]+, and before that with `whole_tail` \s+\z"""
    end: Size = start
    last: Size = start
    line_end: Size = start
    while True:
        here: Classed = character(text, end)
        if not here.kind & WHITESPACE:
            break
        last = end
        end += here.width
        if here.kind & NEWLINE:
            line_end = end
    if lines and line_end > start and not (whole_tail and end == text.size):
        return line_end
    return end if end == text.size or last == start else last


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def prefixed_end(text: Text, start: Size, first: Classed, prefixes: cython.int, kinds: cython.int) -> Size:
    """[prefixes]?[kinds]+"""
    if not first.kind & (prefixes | kinds):
        return start
    end: Size = run_end(text, start + first.width, kinds)
    return end if first.kind & kinds or end > start + first.width else start


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def cased_word_end(text: Text, start: Size) -> Size:
    """[UPPER MARK]*[LOWER MARK]+|[UPPER MARK]+"""
    end: Size = start
    lower_end: Size = start
    while True:
        here: Classed = character(text, end)
        if not here.kind & (UPPER | MARK):
            break
        end += here.width
        if here.kind & (LOWER | MARK):
            lower_end = end
    if here.kind & LOWER:
        return run_end(text, end + here.width, LOWER | MARK)
    return lower_end if lower_end > start else end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def joined_word_end(text: Text, start: Size) -> Size:
    """[SPACED]+(?:[JOINER][SPACED]+)*"""
    while True:
        end: Size = run_end(text, start, SPACED)
        joiner: Classed = character(text, end)
        start = end + joiner.width
        if not (joiner.kind & JOINER and character(text, start).kind & SPACED):
            return end


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def modifiers_end(text: Text, start: Size) -> Size:
    r"""(?:[MODIFIER]|\u200d[PICTURE])*"""
    while True:
        start = run_end(text, start, MODIFIER)
        if start + 3 >= text.size or memcmp(text.data + start, b"\xe2\x80\x8d", 3) != 0:
            return start
        picture: Classed = character(text, start + 3)
        if not picture.kind & PICTURE:
            return start
        start += 3 + picture.width


class Scanner:
    def scan(self, text: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        return 0


@cython.cclass
class ClassScanner(Scanner):
    classes: Classes

    def __init__(self, classes: Classes) -> None:
        self.classes = classes

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def read(self, text: Bytes, size: Size) -> Text:
        return Text(text, size, self.classes.index, self.classes.pages)


@cython.cclass
class FamilyScanner(ClassScanner):
    """A number has at most `digits` digits, or any number of them if that is 0."""

    digits: Size
    contractions: cython.int

    def __init__(self, classes: Classes, digits: int, contractions: int) -> None:
        self.classes = classes
        self.digits = digits or sys.maxsize
        self.contractions = contractions


@cython.final
@cython.cclass
class Gpt2Scanner(FamilyScanner):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            end: Size = contraction_end(text, start, self.contractions)
            if end == start:
                end += data[start] == ord(" ")
                first: Classed = character(text, end)
                if first.kind & LETTER:
                    end = run_end(text, end + first.width, LETTER)
                elif first.kind & NUMBER:
                    end = short_run_end(text, end + first.width, NUMBER, self.digits - 1)
                elif first.kind & (MARK | SYMBOL | OTHER):
                    end = run_end(text, end + first.width, MARK | SYMBOL | OTHER)
                else:
                    end = spaces_end(text, start, False, False)
            found[count] = Span(start, end)
            count += 1
            start = end
        return count


@cython.final
@cython.cclass
class Cl100kScanner(FamilyScanner):
    """Also Llama 3 and Qwen, which differ in whether words hold `marks`, and in the tail."""

    letters: cython.int
    whole_tail: cython.bint

    def __init__(self, classes: Classes, digits: int, contractions: int, marks: bool, whole_tail: bool) -> None:
        FamilyScanner.__init__(self, classes, digits, contractions)
        self.letters = LETTER | MARK if marks else LETTER
        self.whole_tail = whole_tail

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        symbols: cython.int = (MARK | SYMBOL | OTHER) & ~self.letters
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            first: Classed = character(text, start)
            end: Size = contraction_end(text, start, self.contractions)
            if end == start:
                end = prefixed_end(text, start, first, symbols | SPACE, self.letters)
            if end == start and first.kind & NUMBER:
                end = short_run_end(text, start + first.width, NUMBER, self.digits - 1)
            if end == start:
                end = symbols_end(text, start, symbols, False)
            if end == start:
                end = spaces_end(text, start, True, self.whole_tail and place & ENDS_SEGMENT)
            found[count] = Span(start, end)
            count += 1
            start = end
        return count


@cython.final
@cython.cclass
class O200kScanner(FamilyScanner):
    """Also Mistral's tekken."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            first: Classed = character(text, start)
            # A mark could be a prefix too, but matches as much as part of the word.
            word: Size = start + first.width if first.kind & (SPACE | SYMBOL | OTHER) else start
            end: Size = cased_word_end(text, word)
            if end > word:
                end = contraction_end(text, end, self.contractions)
            elif first.kind & NUMBER:
                end = short_run_end(text, start + first.width, NUMBER, self.digits - 1)
            else:
                end = symbols_end(text, start, MARK | SYMBOL | OTHER, True)
                if end == start:
                    end = spaces_end(text, start, True, False)
            found[count] = Span(start, end)
            count += 1
            start = end
        return count


@cython.final
@cython.cclass
class DeepSeekScanner(ClassScanner):
    """The last of DeepSeek's three splits. Numbers and control characters match only as a word's prefix."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            first: Classed = character(text, start)
            end: Size = start + 1
            if first.kind & SYMBOL and first.width == 1:
                while end < size and ord("a") <= data[end] | 0x20 <= ord("z"):
                    end += 1
            if end == start + 1:
                end = prefixed_end(text, start, first, NUMBER | SPACE | OTHER, LETTER | MARK)
            if end == start:
                end = symbols_end(text, start, SYMBOL, False)
            if end == start:
                end = spaces_end(text, start, True, False)
            found[count] = Span(start, end)
            count += end > start
            start = max(end, start + first.width)
        return count


@cython.final
@cython.cclass
class WordScanner(ClassScanner):
    """The words of our own word vocabularies."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            first: Classed = character(text, start)
            end: Size = start + first.width
            if first.kind & SPACED:
                end = joined_word_end(text, end)
            elif first.kind & FLAG_HALF and character(text, end).kind & FLAG_HALF:
                end += first.width
            elif first.kind & VISIBLE:
                end = modifiers_end(text, end)
            found[count] = Span(start, end)
            count += first.kind & VISIBLE
            start = end
        return count


@cython.final
@cython.cclass
class RunScanner(ClassScanner):
    """Matches runs of one class, of at most `most` characters. A GAP never matches, and one that is ALONE is a run.

    A run of fewer than `least_bytes` is passed over.
    """

    most: Size
    least_bytes: Size
    # Whether a character that begins with this byte can be in a run.
    may_begin: cython.uchar[256]

    def __init__(self, classes: Classes, most: int = 0, least_bytes: int = 0) -> None:
        self.classes = classes
        self.most, self.least_bytes = most, least_bytes
        text: Text = self.read(cython.NULL, 0)
        code: cython.uint
        for code in range(0x10000):
            if class_of(text, code) != GAP:
                self.may_begin[code if code < 0x80 else 0xC0 | code >> 6 if code < 0x800 else 0xE0 | code >> 12] = True
        for code in range(0xF0, 0x100):
            self.may_begin[code] = True

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def skip_gap(self, data: Bytes, size: Size, start: Size) -> Size:
        """Pass over most of a gap without decoding it."""
        begins = cython.address(self.may_begin[0])
        while start + 4 <= size and not (
            begins[data[start]] | begins[data[start + 1]] | begins[data[start + 2]] | begins[data[start + 3]]
        ):
            start += 4
        while start < size and not begins[data[start]]:
            start += 1
        return start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            first: Classed = character(text, start)
            end: Size = start + first.width
            if first.kind != GAP:
                if self.most:
                    end = short_run_end(text, end, first.kind, self.most - 1)
                elif first.kind != ALONE:
                    end = run_end(text, end, first.kind)
                found[count] = Span(start, end)
                count += end - start >= self.least_bytes
            elif self.most:
                end = self.skip_gap(data, size, end)
            start = end
        return count


@cython.final
@cython.cclass
class AutomatonScanner(ClassScanner):
    """Any other pattern, as automata.py compiles it. Each thread needs its own.

        table:     | a row of cells for each state: the text's edge, then each class | questions |
        cell:      | where the next state's row begins, or with ASKS the question | ASKS | MATCHED |
        question:  | a state's row | whether to read backward | the cell for no match | the cell for a match |

    The first row is the dead state's, and the second, at `width`, is where a search begins.
    """

    held: View
    table: cython.pointer[cython.const[uint32_t]]
    width: uint32_t
    shown: str
    reads_left: Size

    def __init__(self, classes: Classes, table: object, width: int, shown: str) -> None:
        self.classes, self.held, self.width, self.shown = classes, View(table), width, shown
        self.table = cython.cast(cython.pointer[cython.const[uint32_t]], self.held.data)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        if start == 0:
            self.reads_left = FREE_READS + READS_PER_BYTE * size
        # As in tokenizers, no match is empty where the last one ended.
        last_end: Size = start if start else -1
        count: cython.int = 0
        while start <= size and count < MOST_MATCHES:
            end: Size = self.match_end(text, start)
            if self.reads_left < 0:
                with cython.gil:
                    raise too_slow(self.shown, data[start : min(size, start + 120)].decode(errors="ignore"))
            if end > last_end:
                found[count] = Span(start, end)
                count += 1
                last_end = end
            start = end if end > start else self.next_start(text, start + max(1, character(text, start).width))
        return count

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def next_start(self, text: Text, start: Size) -> Size:
        """Pass over the places at which two characters rule out a match, without a branch on the first."""
        table = self.table
        first_row = table + self.width
        here: Classed = character(text, start)
        while start < text.size:
            following: Classed = character(text, start + here.width)
            cell: uint32_t = first_row[here.kind]
            if cell & (ASKS | MATCHED) or table[(cell >> FLAG_BITS) + following.kind]:
                break
            start += here.width
            here = following
        return start

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def match_end(self, text: Text, start: Size) -> Size:
        """-1 if no match begins at `start`."""
        table = self.table
        row: uint32_t = self.width
        position: Size = start
        end: Size = -1
        while row:
            here: Classed = character(text, position)
            cell: uint32_t = table[row + here.kind]
            if cell & ASKS:
                cell = self.answer(text, position, cell)
            end = position if cell & MATCHED else end
            row = cell >> FLAG_BITS
            position += here.width
        self.reads_left -= position - start
        return end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def answer(self, text: Text, position: Size, cell: uint32_t) -> uint32_t:
        while cell & ASKS:
            question = self.table + (cell >> FLAG_BITS)
            cell = question[3] if self.matches(text, position, question[0], question[1]) else question[2]
        return cell

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def matches(self, text: Text, position: Size, row: uint32_t, backward: cython.bint) -> cython.bint:
        while row and self.reads_left >= 0:
            # A question costs several times what a plain step does.
            self.reads_left -= 3
            here: Classed = character_before(text, position) if backward else character(text, position)
            cell: uint32_t = self.answer(text, position, self.table[row + here.kind])
            if cell & MATCHED:
                return True
            row = cell >> FLAG_BITS
            position += -here.width if backward else here.width
        return False


def too_slow(shown: str, text: str) -> InputError:
    return InputError(
        f"the pattern {shown} backtracks too much on the text that begins {text[:30]!r}; "
        "use a pattern without nested or overlapping repeats"
    )

"""Scanners find the matches of a split pattern in UTF-8 text. Each one is a family of patterns, written out by hand.

    Classes:  | index: uint16[PAGE_COUNT], a page for each 256 code points | pages of 256 one-byte classes |

`scan` writes the next matches from `start` on, in order, and returns how many; fewer than MOST_MATCHES means that
they were the last. No scanner reads a character more than three times, or a byte outside the text, even where
the text is not valid UTF-8. Each `..._end` function returns where a match that begins at `start` ends, or `start`
when none begins there; its docstring is the part of the pattern that it stands for.
"""

import cython
from cython.cimports.libc.stdint import uint16_t
from cython.cimports.libc.string import memcmp
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, Span
from cython.cimports.textembed.native._buffers import Bytes, Size, View

# A character, as a pattern sees it.
Classed = cython.struct(kind=cython.int, width=cython.int)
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
def contraction_end(text: Text, start: Size, any_case: cython.bint) -> Size:
    """'s|'t|'re|'ve|'m|'ll|'d"""
    if start + 2 > text.size or text.data[start] != ord("'"):
        return start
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


@cython.final
@cython.cclass
class Gpt2Scanner(ClassScanner):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def scan(self, data: Bytes, size: Size, start: Size, place: cython.int, found: cython.pointer[Span]) -> cython.int:
        text: Text = self.read(data, size)
        count: cython.int = 0
        while start < size and count < MOST_MATCHES:
            end: Size = contraction_end(text, start, False)
            if end == start:
                end += data[start] == ord(" ")
                first: Classed = character(text, end)
                if first.kind & LETTER:
                    end = run_end(text, end + first.width, LETTER)
                elif first.kind & NUMBER:
                    end = run_end(text, end + first.width, NUMBER)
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
class Cl100kScanner(ClassScanner):
    """Also Llama 3 and Qwen, which differ in a number's `digits`, in whether words hold `marks`, and in the tail."""

    digits: cython.int
    letters: cython.int
    whole_tail: cython.bint

    def __init__(self, classes: Classes, digits: int, marks: bool = False, whole_tail: bool = False) -> None:
        self.classes = classes
        self.digits = digits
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
            end: Size = contraction_end(text, start, True)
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
class O200kScanner(ClassScanner):
    """Also Mistral's tekken, which differs in a number's `digits` and has no `contractions`."""

    digits: cython.int
    contractions: cython.bint

    def __init__(self, classes: Classes, digits: int, contractions: bool) -> None:
        self.classes = classes
        self.digits = digits
        self.contractions = contractions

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
                if self.contractions:
                    end = contraction_end(text, end, True)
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

    def __init__(self, classes: Classes, most: int = 0, least_bytes: int = 0) -> None:
        self.classes = classes
        self.most, self.least_bytes = most, least_bytes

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
            start = end
        return count

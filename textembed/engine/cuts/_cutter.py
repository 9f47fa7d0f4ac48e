"""Find the places where text may be cut without changing its IDs. Which those are is data: see engine/cuts/rules.py.

A rule names the classes that four characters must have, for a cut between the middle two. Up to 16 rules are
matched at once, by the shift-or (bitap) algorithm. A class's mask has a bit set for each rule that the class fails,
at each of the four positions:

    mask:    | 4th: 16 rules | 3rd | 2nd | 1st |
    failed = failed << 16 | mask

so after each character, the top 16 bits tell which rules fail for the last four. Class 0 is that of unknown
characters and of whatever lies outside the text. No rule may have it second or third.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.textembed.engine.normalizers._normalizer import ENDS_SEGMENT, STARTS_DOCUMENT, STARTS_SEGMENT
from cython.cimports.textembed.engine.pretokenizers._added_tokens import AddedTokens, Match
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation, load_bytes

# How many bytes a BlockCutter scans at once, on its way back from the end.
WINDOW = cython.declare(cython.const[Size], 256)
# The two characters that a rule looks at on either side of a cut.
CONTEXT = cython.declare(cython.const[Size], 8)
# So many bytes are scanned before the vector kernel is loaded, so that a line of text does not wait for it.
WORTH_VECTORS = cython.declare(cython.const[Size], 1 << 14)
# A sentence is scanned faster without it.
SHORTEST_FOR_VECTORS = cython.declare(cython.const[Size], 40)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _are_eight_ascii(text: Bytes) -> cython.bint:
    """Taking eight at once makes English 15% faster to encode."""
    return not load_bytes(text, 8) & HIGH_BITS


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _step(scan: cython.pointer[Scan], mask: uint64_t, width: Size, cuts: cython.pointer[Size]) -> cython.bint:
    """Take in a character. A cut is always written, and counts only if this returns true: no branch."""
    scan.failed = scan.failed << 16 | mask
    cuts[0] = scan.previous
    scan.previous = scan.at
    scan.at += width
    return scan.failed < ALL_FAIL


class AsciiScanner:
    def scan(self, text: Bytes, at: cython.pointer[Size], stop: Size, cuts: cython.pointer[Size]) -> Size:
        """Move `at`, which three ASCII characters precede, to the end of their run or to `stop`. Count the cuts."""
        return 0


class Cutter:
    """The flags say whether a stretch's pieces can depend on its being at the start of a segment, or at the end."""

    def __init__(self, classes: object, masks: list[int], *, start_matters: bool, end_matters: bool) -> None:
        self.places = (STARTS_DOCUMENT | STARTS_SEGMENT) * start_matters | ENDS_SEGMENT * end_matters
        self.classes = View(classes)
        if self.classes.size != CLASSIFIED_CHARACTERS:
            raise ValueError("the table of character classes has the wrong size")
        for number in range(256):
            self.class_masks[number] = masks[number if number < len(masks) else 0]
        for code in range(128):
            self.ascii_masks[code] = self.class_masks[self.classes.data[code]]
        self.until_vectors = WORTH_VECTORS

    def expect(self, size: Size) -> cython.int:
        """Count down `until_vectors`. From now on, text must have a Buffer's slack, and `cuts` room for four more."""
        self.until_vectors -= size
        if self.until_vectors <= 0:
            with cython.gil:
                self.use_vectors()
        return 0

    def use_vectors(self) -> None:
        from textembed.native.builds import avx2_build

        masks = list(self.ascii_masks)
        if len(set(masks)) <= 16 and (kernel := avx2_build(__name__)):
            scanner = kernel.VectorScanner(masks)
            # Another thread may have made one meanwhile, and be using it.
            self.vectors = self.vectors or scanner

    def begin(self, at: Size) -> Scan:
        """As if one character of class 0 had been seen, and every rule that began before it had failed."""
        return Scan(self.class_masks[0] | ~cython.cast(uint64_t, 0xFFFF), at, at)

    def scan(self, scan: cython.pointer[Scan], text: Bytes, stop: Size, cuts: cython.pointer[Size]) -> Size:
        """Go on to the first character at or after `stop`. `cuts` needs room for one more than the bytes scanned.

        Invalid UTF-8 gives meaningless cuts, and no read further than three bytes past `stop`.
        """
        state: Scan = scan[0]
        classes = self.classes.data
        count: Size = 0
        while state.at < stop:
            here = text + state.at
            code: uint32_t = here[0]
            if code < 0x80:
                if state.at + 8 <= stop and _are_eight_ascii(here):
                    index: cython.int
                    for index in range(3):
                        count += _step(cython.address(state), self.ascii_masks[here[index]], 1, cuts + count)
                    if self.vectors is None or stop - state.at < SHORTEST_FOR_VECTORS:
                        for index in range(3, 8):
                            count += _step(cython.address(state), self.ascii_masks[here[index]], 1, cuts + count)
                    else:
                        at: Size = state.at
                        count += self.vectors.scan(text, cython.address(at), stop, cuts + count)
                        state.at, state.previous = at, at - 1
                    # Only the last three characters still matter. Working `failed` out from them alone
                    # lets the processor start on the next eight before these are done.
                    last = text + state.at - 3
                    state.failed = (self.ascii_masks[last[0]] << 16 | self.ascii_masks[last[1]]) << 16
                    state.failed |= self.ascii_masks[last[2]]
                else:
                    count += _step(cython.address(state), self.ascii_masks[code], 1, cuts + count)
            elif code < 0xE0:
                code = (code & 0x1F) << 6 | here[1] & 0x3F
                count += _step(cython.address(state), self.class_masks[classes[code]], 2, cuts + count)
            elif code < 0xF0:
                code = (code & 0x0F) << 12 | (here[1] & 0x3F) << 6 | here[2] & 0x3F
                count += _step(cython.address(state), self.class_masks[classes[code]], 3, cuts + count)
            else:
                code = (code & 0x07) << 18 | (here[1] & 0x3F) << 12 | (here[2] & 0x3F) << 6 | here[3] & 0x3F
                number: uint8_t = classes[code] if code < CLASSIFIED_CHARACTERS else 0
                count += _step(cython.address(state), self.class_masks[number], 4, cuts + count)
        scan[0] = state
        return count

    def finish(self, scan: cython.pointer[Scan], cuts: cython.pointer[Size]) -> Size:
        """The cut before the last character, if there is one."""
        return _step(scan, self.class_masks[0], 0, cuts)


@cython.final
@cython.cclass
class BlockCutter:
    """Finds where a long document may be divided between blocks: at the last safe cut that is clear of added tokens.

    `added` finds every added token that matters, the longest of which has `longest_added` bytes.
    """

    cutter: Cutter
    added: AddedTokens
    reach: Size

    def __init__(self, cutter: Cutter, added: AddedTokens | None, longest_added: int) -> None:
        self.cutter, self.added = cutter, added
        # Three bytes more, since a character that is cut short must not be read to its end.
        self.reach = 3 + (0 if added is None else longest_added + 2 * CONTEXT)

    def __call__(self, window: object) -> int:
        held: View = View(window)
        with cython.nogil:
            cut: Size = self._last_cut(held.data, held.size)
        return cut

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _last_cut(self, text: Bytes, size: Size) -> Size:
        cuts = cython.declare(Size[272])
        stop: Size = size - self.reach
        while stop > 0:
            start: Size = max(0, stop - WINDOW)
            while start < stop and is_continuation(text[start]):
                start += 1
            scan: Scan = self.cutter.begin(start)
            count: Size = self.cutter.scan(cython.address(scan), text, stop, cuts)
            while count:
                count -= 1
                if self.added is None or self._is_clear(text, cuts[count]):
                    return cuts[count]
            stop -= WINDOW - 2 * CONTEXT
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _is_clear(self, text: Bytes, cut: Size) -> cython.bint:
        # The window may start in the middle of a document, and so of a token.
        start: Size = cut - self.reach
        match = cython.declare(Match)
        while start >= 0 and self.added.find(text, cut + self.reach - 3, start, cython.address(match)):
            if match.start >= cut + CONTEXT:
                break
            if match.end > cut - CONTEXT:
                return False
            start = max(start, match.start) + 1
        return start >= 0

"""Find where a long document may be divided between blocks: at a safe cut that is clear of added tokens."""

import cython
from cython.cimports.textembed.engine.cuts._cutter import Cutter, Scan
from cython.cimports.textembed.engine.pretokenizers._added_tokens import AddedTokens, Match
from cython.cimports.textembed.native._buffers import Bytes, Size, View
from cython.cimports.textembed.native._intrinsics import is_continuation

WINDOW = cython.declare(cython.const[Size], 256)
# The two characters that a rule looks at on either side of a cut.
CONTEXT = cython.declare(cython.const[Size], 8)


@cython.final
@cython.cclass
class BlockCutter:
    """A `Cut`. `added` finds every added token that matters, the longest of which has `longest_added` bytes."""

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

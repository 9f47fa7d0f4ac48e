"""Find, for each question `a b c`, the candidate with the highest cos b - cos a + cos c.

    cosines:  | word 0: a number for each candidate of this block | word 1 | ... |
    rows:     | a b c | a b c | ...        which of those words each question has

A NaN rules its candidate out. Of equal scores, the first wins. Sizes and rows are checked before the loops start.
"""

import cython
from cython.cimports.libc.stdint import int32_t
from cython.cimports.textembed.native._buffers import Size, View
from cython.cimports.textembed.native._intrinsics import all_ones_if

# This many candidates of a thousand words fit the second-level cache.
TILE = cython.declare(Size, 128)


def improve_answers(cosines: object, width: Size, first: int32_t, rows: object, best: object, answers: object) -> None:
    """Where one of the `width` candidates, numbered from `first`, beats `best` (float32), note it in `answers`."""
    cosine_view: View = View(cosines)
    row_view: View = View(rows)
    best_view: View = View(best)
    answer_view: View = View(answers)
    table = cython.cast(cython.p_const_float, cosine_view.data)
    words = cython.cast(cython.pointer[cython.const[int32_t]], row_view.data)
    scores = cython.cast(cython.p_float, best_view.data)
    winners = cython.cast(cython.pointer[int32_t], answer_view.data)
    count: Size = best_view.size // 4
    question: Size
    i: Size
    if width < 1 or row_view.size != 12 * count or answer_view.size != 4 * count:
        raise ValueError("the questions and their answers differ in number")
    for i in range(3 * count):
        if not 0 <= words[i] < cosine_view.size // (4 * width):
            raise IndexError("a question's word has no row of cosines")
    start: Size = 0
    with cython.nogil:
        while start < width:
            stop: Size = min(start + TILE, width)
            for question in range(count):
                a: cython.p_const_float = table + words[3 * question] * width
                b: cython.p_const_float = table + words[3 * question + 1] * width
                c: cython.p_const_float = table + words[3 * question + 2] * width
                # Most tiles hold nothing better, which a loop without branches finds out.
                record: cython.float = scores[question]
                better: cython.int = 0
                for i in range(start, stop):
                    better |= all_ones_if(b[i] - a[i] + c[i] > record)
                for i in range(start, stop if better else start):
                    if b[i] - a[i] + c[i] > scores[question]:
                        scores[question] = b[i] - a[i] + c[i]
                        winners[question] = first + i
            start = stop

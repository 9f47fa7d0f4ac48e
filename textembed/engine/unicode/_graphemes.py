"""Extended grapheme clusters, by the rules of Unicode Standard Annex 29 (GB3 to GB13).

A character's value in the table:

    | CONJUNCT_EXTEND | LINKER | CONSONANT | PICTOGRAPH | KIND |

KIND is its Grapheme_Cluster_Break, with CR and LF as CONTROL and the zero-width joiner as EXTEND.
"""

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.textembed.engine.unicode._character_table import CharacterTable, Entry
from cython.cimports.textembed.native._buffers import Bytes, Size


def grapheme_end(table: CharacterTable, text: Bytes, position: Size, end: Size) -> Size:
    """Where the grapheme ends that starts at `position`, which is before `end`."""
    last: Entry = table.read(text + position)
    position += last.width
    if last.value & KIND == CONTROL:
        return position + (last.code == 0x0D and position < end and text[position] == 0x0A)

    # What the grapheme ends with so far: a pictograph and its extenders; a consonant, its marks, and a linker
    # among them; half a flag.
    in_emoji: cython.bint = last.value & PICTOGRAPH != 0
    in_conjunct: cython.bint = last.value & CONSONANT != 0
    linked: cython.bint = False
    in_flag: cython.bint = last.value & KIND == REGIONAL_INDICATOR
    while position < end:
        entry: Entry = table.read(text + position)
        kind: uint32_t = entry.value & KIND
        if not (
            kinds_join(last.value & KIND, kind)
            or (in_emoji and last.code == ZERO_WIDTH_JOINER and entry.value & PICTOGRAPH)
            or (linked and entry.value & CONSONANT)
            or (in_flag and kind == REGIONAL_INDICATOR)
        ):
            break
        in_emoji = entry.value & PICTOGRAPH != 0 or (in_emoji and kind == EXTEND)
        linked = in_conjunct and (entry.value & LINKER != 0 or (linked and entry.value & CONJUNCT_EXTEND != 0))
        in_conjunct = entry.value & CONSONANT != 0 or (in_conjunct and entry.value & (LINKER | CONJUNCT_EXTEND) != 0)
        in_flag = kind == REGIONAL_INDICATOR and not in_flag
        last = entry
        position += entry.width
    return position


def stands_apart(table: CharacterTable, code: uint32_t) -> cython.bint:
    """Whether a grapheme always ends between this character and another of which that holds too."""
    return table.get(code) & KIND in (OTHER, CONTROL, OPEN_SYLLABLE, CLOSED_SYLLABLE) and code != 0x0D


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def kinds_join(left: uint32_t, right: uint32_t) -> cython.bint:
    """The rules that look at two neighbours alone. `left` is not CONTROL."""
    if right in (EXTEND, SPACING_MARK):
        return True
    if left == PREPEND:
        return right != CONTROL
    if left == LEAD:
        return right in (LEAD, VOWEL, OPEN_SYLLABLE, CLOSED_SYLLABLE)
    if left in (VOWEL, OPEN_SYLLABLE):
        return right in (VOWEL, TAIL)
    return left in (TAIL, CLOSED_SYLLABLE) and right == TAIL

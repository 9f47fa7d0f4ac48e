"""Large tables that are read at random, in huge pages where the system has them."""

import mmap
from contextlib import suppress

HUGE_PAGE = 1 << 21


def zeroed_pages(size: int, *, touched_in_order: bool = False) -> mmap.mmap:
    """At least `size` bytes of zeros. A page takes up memory only once it is touched.

    Memory that is `touched_in_order` starts with small pages, so that a little use costs little.
    """
    huge = size > HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE")
    memory = mmap.mmap(-1, (size // HUGE_PAGE + 2) * HUGE_PAGE if huge else size, access=mmap.ACCESS_COPY)
    if huge:
        # Linux can be built without them.
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, HUGE_PAGE * touched_in_order)
    return memory

"""A batch's IDs as lists of int."""

import cython
from cython.cimports.libc.stdint import int64_t
from cython.cimports.textembed.engine.encoding._encoder import as_list
from cython.cimports.textembed.native._buffers import Size, View


def fill_lists(lists: list[list[int]], ids: object, offsets: object, id_size: cython.int) -> None:
    """Give each of the empty `lists` the unsigned IDs between two of the int64 `offsets`."""
    held: View = View(ids)
    bounds: View = View(offsets)
    starts = cython.cast(cython.pointer[int64_t], bounds.data)
    index: Size
    for index in range(min(len(lists), bounds.size // 8 - 1)):
        if not 0 <= starts[index] <= starts[index + 1] <= held.size // id_size:
            raise ValueError("the offsets of documents are out of order")
        _swap_items(lists[index], as_list(held.data, starts[index], starts[index + 1], id_size))


@cython.cfunc
def _swap_items(first: list[int], second: list[int]) -> cython.int:
    one, other = cython.cast(cython.pointer[ListObject], first), cython.cast(cython.pointer[ListObject], second)
    one.items, other.items = other.items, one.items
    one.size, other.size = other.size, one.size
    one.allocated, other.allocated = other.allocated, one.allocated
    return 0

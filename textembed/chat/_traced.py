"""Strings that remember who wrote each part of them, so that a template's output can be told from a message's.

    "<|im_start|>user\\n" + content + "<|im_end|>"   ->   leaves: | TEMPLATE | GIVEN | TEMPLATE |

A plain `str` is DATA, so an operation that knows nothing of this can only make text less trusted.
"""

from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_GET_LENGTH, PyUnicode_Join, PyUnicode_Substring


@cython.final
@cython.no_gc
@cython.cclass
class Traced(str):
    """Either a leaf, with one `source`, or `leaves` end to end."""


def traced(text: Any, source: cython.int) -> Traced:
    leaf: Traced = Traced.__new__(Traced, text)
    leaf.source = source
    return leaf


def leaves_of(text: Any) -> list[Any]:
    if type(text) is Traced and cython.cast(Traced, text).leaves is not None:
        return cython.cast(Traced, text).leaves
    return [text]


def source_of(leaf: Any) -> cython.int:
    return cython.cast(Traced, leaf).source if type(leaf) is Traced else DATA


def size_of(text: Any) -> cython.Py_ssize_t:
    """Characters, and something for each leaf, since leaves without text take memory too."""
    if type(text) is Traced and cython.cast(Traced, text).leaves is not None:
        return PyUnicode_GET_LENGTH(text) + len(cython.cast(Traced, text).leaves)
    return PyUnicode_GET_LENGTH(text) + 1


def joined(texts: list[Any]) -> Any:
    if len(texts) == 1:
        return texts[0]
    leaves: list[Any] = []
    text: Any
    for text in texts:
        if type(text) is Traced and cython.cast(Traced, text).leaves is not None:
            leaves.extend(cython.cast(Traced, text).leaves)
        else:
            leaves.append(text)
    whole: Traced = traced(PyUnicode_Join("", texts), DATA)
    whole.leaves = leaves
    return whole


def part_of(text: Any, part: Any, start: cython.Py_ssize_t) -> Any:
    """`part`, which stands at `start` in `text`, with its sources. All marks stay, so that they still pair up."""
    end: cython.Py_ssize_t = start + PyUnicode_GET_LENGTH(part)
    if type(text) is not Traced:
        return part
    if end - start == PyUnicode_GET_LENGTH(text):
        return text
    if cython.cast(Traced, text).leaves is None:
        return traced(part, source_of(text))
    kept: list[Any] = []
    leaf: Any
    for leaf in cython.cast(Traced, text).leaves:
        size: cython.Py_ssize_t = PyUnicode_GET_LENGTH(leaf)
        if source_of(leaf) >= LOOP_START or (start <= 0 and size <= end):
            kept.append(leaf)
        elif start < size and end > 0:
            kept.append(traced(PyUnicode_Substring(leaf, max(start, 0), end), source_of(leaf)))
        start, end = start - size, end - size
    whole: Traced = traced(part, DATA)
    whole.leaves = kept
    return whole

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

from support.models import normal
from textembed import rope, sinusoidal
from textembed.errors import UsageError


@given(st.integers(0, 150), st.integers(1, 9), st.integers(0, 2_000_000))
def test_sinusoidal_follows_the_formula_for_any_width(length, dim, start):
    expected = [
        [(math.cos if c % 2 else math.sin)(position / 10000 ** ((c - c % 2) / dim)) for c in range(dim)]
        for position in range(start, start + length)
    ]
    table = sinusoidal(length, dim, start=start)
    assert table.dtype == np.float32
    np.testing.assert_allclose(table, np.reshape(expected, (length, dim)), atol=1e-7)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [("interleaved", [-1.1426, 1.9221, 2.9599, 4.0298]), ("half", [-1.9841, 1.9599, 2.4624, 4.0198])],
)
def test_rope_worked_example(layout, expected):
    np.testing.assert_allclose(rope([[1, 2, 3, 4]] * 2, layout=layout), [[1, 2, 3, 4], expected], atol=5e-5)


def test_rope_is_exact_at_position_one_million():
    angles = [1_000_000 / 10000 ** (2 * i / 64) for i in range(32)]
    rotated = rope([[1] * 32 + [0] * 32], start=1_000_000)
    np.testing.assert_allclose(rotated[0], [*map(math.cos, angles), *map(math.sin, angles)], atol=1e-7)


@pytest.mark.parametrize("layout", ["half", "interleaved"])
def test_rope_products_depend_only_on_distance(layout):
    query, key = (rope(np.tile(row, (200, 1)), layout=layout) for row in normal(2, 16))
    np.testing.assert_allclose(np.sum(query[7:] * key[:-7], axis=1), query[7] @ key[0], atol=1e-5)
    assert abs(query[7] @ key[0] - query[8] @ key[0]) > 1e-2


@pytest.mark.parametrize("call", [{"x": [[1, 2, 3]]}, {"x": [1, 2]}, {"layout": "odd"}, {"base": 0}])
def test_rope_refuses(call):
    with pytest.raises(UsageError):
        rope(**{"x": [[1, 2]]} | call)

"""`frozen` against the dataclass that it stands in for."""

import dataclasses
from dataclasses import field

import pytest

from textembed.support.frozen import frozen


def define(decorator):
    namespace = {
        "__annotations__": {"a": int, "b": str, "c": tuple},
        "b": "x",
        "c": field(default_factory=tuple, compare=False),
    }
    return decorator(type("Step", (), namespace))


OURS, THEIRS = define(frozen), define(dataclasses.dataclass(frozen=True))


@pytest.mark.parametrize(("values", "named"), [((1,), {}), ((1, "y", (2,)), {}), ((), {"c": (3,), "a": 2})])
def test_it_behaves_as_a_frozen_dataclass(values, named):
    ours, theirs = OURS(*values, **named), THEIRS(*values, **named)
    assert (repr(ours), hash(ours), OURS.__match_args__) == (repr(theirs), hash(theirs), THEIRS.__match_args__)
    assert ours == OURS(*values, **named) != theirs
    assert repr(dataclasses.replace(ours, a=9)) == repr(dataclasses.replace(theirs, a=9))
    assert dataclasses.replace(ours, a=9) != ours == dataclasses.replace(ours, c=(9,))
    with pytest.raises(dataclasses.FrozenInstanceError):
        ours.a = 3


@pytest.mark.parametrize(("values", "named"), [((), {}), ((1, "y", (), 4), {}), ((1,), {"a": 2}), ((1,), {"d": 2})])
@pytest.mark.parametrize("kind", [OURS, THEIRS])
def test_wrong_arguments_are_refused(kind, values, named):
    with pytest.raises(TypeError):
        kind(*values, **named)

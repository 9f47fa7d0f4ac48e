"""NumPy's scalars as Python's own values, which do not overflow and can be saved as JSON."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def plain(value: Any) -> Any:
    if isinstance(value, str):
        # Any subclass, which a kernel would refuse.
        return str.__str__(value)
    return value.item() if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0 else value


def plain_arguments[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """For a public function that computes with its options, or saves them."""

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return function(*map(plain, arguments), **{name: plain(value) for name, value in keywords.items()})

    return call

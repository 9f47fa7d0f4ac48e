"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which for a tokenizer's description took a sixth of a
small job. These classes share their methods, and still work with `fields`, `replace` and `match`.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, NoReturn, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen[Class](cls: type[Class]) -> type[Class]:
    # For want of one, `dataclass` would work out a signature.
    cls.__doc__ = cls.__doc__ or cls.__name__
    declared = fields(dataclass(cls, init=False, repr=False, eq=False))  # type: ignore[arg-type]
    names = [each.name for each in declared]
    known, values_of = set(names), attrgetter(*(each.name for each in declared if each.compare))
    defaults = {each.name: each.default for each in declared if each.default is not MISSING}
    factories = [(each.name, each.default_factory) for each in declared if each.default_factory is not MISSING]

    def initialize(self: Any, *values: Any, **named: Any) -> None:
        given = dict(zip(names, values, strict=False), **named)
        state = vars(self)
        state.update(defaults, **given)
        for name, factory in factories:
            state.setdefault(name, factory())
        if len(given) < len(values) + len(named) or state.keys() != known:
            raise TypeError(f"{cls.__name__} takes each of these once: {', '.join(names)}")

    methods = {
        "__init__": initialize,
        "__eq__": lambda self, other: values_of(self) == values_of(other) if type(other) is cls else NotImplemented,
        "__hash__": lambda self: hash(values_of(self)),
        "__repr__": lambda self: f"{cls.__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})",
        "__setattr__": _refuse,
        "__delattr__": _refuse,
    }
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change the field {name!r}")

"""Run a chat template as transformers does, in Jinja's immutable sandbox, and within `limits`.

The `Runtime` does the common operations. Here are the rest: each is sized beforehand, and traced afterwards.
"""

import codecs
import json
import operator
import re
from collections.abc import Callable, Iterator, Set
from datetime import datetime
from functools import cache, partial
from typing import Any

from jinja2 import TemplateError, Undefined, runtime
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup, escape

from textembed.chat._runtime import Namespace, Runtime
from textembed.chat._traced import DATA, LOOP_START, MIXED, TEMPLATE, joined, leaves_of, source_of, traced  # type: ignore[attr-defined]
from textembed.chat.compiler import Program
from textembed.chat.limits import LARGEST_NUMBER_BITS, LimitError

_HELPERS = (
    "add",
    "attribute",
    "call",
    "item",
    "key",
    "made",
    "mark_in",
    "method",
    "resolve",
    "round",
    "round_at",
    "slice",
    "step",
)
_OPERATORS = {"*": operator.mul, "**": operator.pow, "%": operator.mod, "-": operator.sub}
_PLAIN_JSON = json.JSONEncoder(ensure_ascii=False)
# Tests and filters that take no time to speak of, and make nothing.
_HARMLESS = {"default", "d", "iterable", "sequence", "number", "integer"}
_CONTAINERS = (list, tuple, dict)
# While an operation is tried again, each leaf from outside the template is replaced by one of these characters.
_FIRST_STAND_IN = 0x100000
_STAND_INS = re.compile("([\U00100000-\U0010fffd])")

# How many times an operation can repeat its largest argument, by the value that it is applied to.
_REPEATS: dict[str, Callable[[Any], int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill", "to_bytes", "batch", "slice"), lambda value: 1),
    **dict.fromkeys(("wordwrap", "translate", "replace", "trim"), lambda value: len(str(value))),
    "indent": lambda value: len(str(value).splitlines()) + 1,
    "expandtabs": len,
    "round": lambda value: 1000,
}
# These search from the right, or for any of several characters.
_SEARCHES = {"strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition"}
# These can take quadratic time, and cannot be stopped meanwhile. The square of the value's size is divided by this.
_QUADRATIC = {"wordwrap": 1000, "striptags": 1000, "pprint": 1000, "encode": 1, "decode": 1}


class _Safe(Markup):
    """Text that went through the `safe` filter. Adding to it escapes the other text, as it does in transformers."""

    _traced: str | None = None

    def __repr__(self) -> str:
        return repr(Markup(self))


class Sandbox(ImmutableSandboxedEnvironment):
    """Renders one conversation at a time."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.runtime = fast = Runtime(self)
        self.globals |= {"namespace": Namespace, "raise_exception": _raise_exception, "strftime_now": _strftime_now}
        # Not the type itself, whose methods could change any dict.
        self.globals["dict"] = make_dict = lambda *pairs, **values: self.make_dict(*pairs, **values)
        make_dict.fromkeys = self._dict_from_keys  # type: ignore[attr-defined]
        del self.globals["lipsum"], self.filters["urlize"]
        self._context = runtime.Context(self, {}, None, {})
        tests: dict[str, Any] = self.tests
        self.tests = {name: self._guarded(name, test) for name, test in tests.items()}
        jinjas = {name: self._guarded(name, function) for name, function in self.filters.items()}
        self.filters = jinjas | {
            "length": len,
            "count": len,
            "trim": fast.trim,
            "string": lambda value: value if isinstance(value, str) else fast.text(value),
            "safe": self._safe,
            "join": self._join,
            "replace": self._replace,
            "tojson": self._tojson,
        }
        names = {name: getattr(runtime, name) for name in runtime.exported} | program.constants
        names |= {name: getattr(fast, name) for name in _HELPERS}
        names |= {
            "environment": self,
            "undefined": cache(Undefined),
            "cond_expr_undefined": cache(Undefined),
            "Namespace": Namespace,
            "LoopContext": self.loop if program.needs_full_loop else fast.loop,
            "concat": fast.join,
            "str_join": fast.join,
            "operate": self._operate,
        }
        exec(program.code, names)
        self._root = names["root"]

    def render(self, variables: dict[str, Any], largest: int, allowance: int, results: set[int]) -> list[str]:
        """The leaves of the output."""
        self._context.vars = {}
        return self.runtime.run(self._root(self._context), self.globals | variables, largest, allowance, results)

    # What the runtime leaves to us

    def loop(self, *arguments: Any) -> runtime.LoopContext:
        return runtime.LoopContext(*arguments)

    def getitem(self, obj: Any, argument: Any) -> Any:
        self.runtime.step()
        return super().getitem(obj, argument)

    def make_dict(self, pairs: Any = (), /, **values: Any) -> dict[Any, Any]:
        return dict(pairs if isinstance(pairs, dict) else self.runtime.stepping(pairs), **values)

    def _dict_from_keys(self, keys: Any, value: Any = None, /) -> dict[Any, Any]:
        return dict.fromkeys(self.runtime.stepping(keys), value)

    def text(self, value: Any) -> str:
        if isinstance(value, _Safe) and value._traced is not None:
            return value._traced
        return traced(str(value), TEMPLATE) if isinstance(value, int) else str(value)

    def add_texts(self, left: str, right: str) -> Any:
        if not isinstance(left, Markup) and not isinstance(right, Markup):
            return self.runtime.join((left, right))
        return self._safe(self.runtime.join([text if escape(text) == text else escape(text) for text in (left, right)]))

    def call_method(self, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not isinstance(owner, str | bytes | int) or not hasattr(owner, name):
            return self.runtime.call(self.getattr(owner, name), *arguments, **keywords)
        if name == "join" and len(arguments) == 1:
            arguments = (list(arguments[0]),)
            self.runtime.expect(len(owner) * len(arguments[0]))  # type: ignore[arg-type]

        def method(value: Any, /, *arguments: Any, **keywords: Any) -> Any:
            return self.getattr(value, name)(*arguments, **keywords)

        return self._apply(name, method, owner, *arguments, **keywords)

    def call_function(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        # A method that was looked up earlier, as by `set f = text.center`.
        method = function if isinstance(function, Undefined) else getattr(function, "__wrapped__", function)
        if not isinstance(method, Undefined) and isinstance(getattr(method, "__self__", None), str | bytes | int):
            return self.call_method(method.__self__, method.__name__, arguments, keywords)
        if function is not _raise_exception:
            self.runtime.made((arguments, keywords))
        if function is _strftime_now:
            self.runtime.expect(
                256 * self.runtime.weight((arguments, keywords))
            )  # the room that Python may make for it
        elif getattr(method, "__name__", None) == "fromkeys":
            function = self._dict_from_keys
        result = self.call(self._context, function, *arguments, **keywords)
        return result if isinstance(result, range) else self.runtime.made(result)

    def _operate(self, sign: str, left: Any, right: Any) -> Any:
        if sign == "%":
            is_format = isinstance(left, str | bytes)
            return self._apply("format", operator.mod, left, right) if is_format else left % right
        if sign == "-" and (isinstance(left, Set) or isinstance(right, Set)):
            left, right = set(self.runtime.stepping(left)), set(self.runtime.stepping(right))
        if isinstance(left, int) and isinstance(right, int):
            if sign == "**" and abs(left) > 1 and (left.bit_length() - 1) * right > LARGEST_NUMBER_BITS:
                raise LimitError(f"made a number of more than the limit of {LARGEST_NUMBER_BITS:,} bits")
        elif sign == "*":
            count, repeated = (left, right) if isinstance(left, int) else (right, left)
            if isinstance(count, int):
                self.runtime.expect(count * self.runtime.weight(repeated))
                if isinstance(repeated, str) and not isinstance(repeated, Markup):
                    return self.runtime.join([repeated] * count)
        return self.runtime.made(_OPERATORS[sign](left, right))

    # Filters

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        if wanted := getattr(function, "jinja_pass_arg", None):
            given = {"context": self._context, "eval_context": self._context.eval_ctx, "environment": self}
            function = partial(function, given[wanted.name])
        return function if name in _HARMLESS else partial(self._apply, name, function)

    def _safe(self, value: Any) -> Markup:
        text = self.runtime.text(value)
        safe = _Safe(text)
        safe._traced = text
        return safe

    def _join(self, values: Any, d: Any = "", attribute: Any = None) -> Any:
        if attribute is not None:
            values = self.filters["map"](values, attribute=attribute)
        return self.runtime.join_with(d, values)

    def _replace(self, text: Any, old: Any, new: Any, count: int | None = None) -> str:
        text, old, new = map(self.runtime.text, (text, old, new))
        return self.runtime.method(text, "replace", old, new, -1 if count is None else count)  # type: ignore[no-any-return]

    def _tojson(
        self, x: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
    ) -> str:
        """transformers' filter, which does not escape HTML as Jinja's does."""
        if not (ensure_ascii or separators or sort_keys) and indent is None:
            return self.runtime.made(_PLAIN_JSON.encode(x))  # type: ignore[no-any-return]
        self.runtime.expect(self._largest((indent, separators)) * 200)
        encoder = json.JSONEncoder(ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)
        return str(self.runtime.join(encoder.iterencode(x)))

    # Any other operation

    def _apply(self, name: str, function: Callable[..., Any], value: Any, /, *arguments: Any, **keywords: Any) -> Any:
        self.runtime.step()
        if name in _QUADRATIC and (name not in ("encode", "decode") or _is_slow_codec(*arguments, **keywords)):
            self.runtime.expect(self.runtime.weight(value) ** 2 // _QUADRATIC[name])
        if name in _REPEATS:
            self.runtime.expect(_REPEATS[name](value) * self._largest((*arguments, *keywords.values())))
        elif name in ("format", "format_map"):
            self.runtime.expect(self._formatted_size(str(value), (*arguments, *keywords.values())))
        elif name in _SEARCHES:
            self.runtime.expect_search(value, (*arguments, *keywords.values()))
        elif name == "unique":
            value = self.runtime.stepping(value)
        elif name in ("list", "sort", "groupby"):
            self.runtime.expect(8 * operator.length_hint(value))
        elif name == "sum":
            value = list(value)
            self.runtime.expect(len(value) * self.runtime.weight(value) // 1000)  # a sum of lists is quadratic
        result = self.runtime.made(function(value, *arguments, **keywords))
        if (type(result) is not str and source_of(result) != DATA) or not isinstance(result, str):
            return result
        if type(result) is str or (name in ("format", "format_map") and not isinstance(result, Markup)):
            return _trace(str(result), function, (value, *arguments), keywords)
        return result

    def _largest(self, arguments: tuple[Any, ...]) -> Any:
        return max((abs(each) if isinstance(each, int) else self.runtime.weight(each) for each in arguments), default=1)

    def _formatted_size(self, form: str, arguments: tuple[Any, ...]) -> int:
        fields = re.findall(r"%(?:\([^)]*\))?[-+ #\d.*]*|\{[^}]*", form)
        widths = sum(int(digits[:12]) for field in fields for digits in re.findall(r"\d+", field))
        if any("*" in field or "{" in field[1:] for field in fields):
            # An argument is the width.
            widths += len(fields) * max((int(digits[:12]) for digits in re.findall(r"\d+", repr(arguments))), default=0)
        return widths + len(fields) * int(self.runtime.weight(arguments)) // 2


def _trace(result: str, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    """Find who wrote the result of an operation, by trying it again with stand-ins for all but the template's text."""
    leaves = [leaf for leaf in _leaves((arguments, tuple(keywords.values()))) if source_of(leaf) < LOOP_START]
    sources = set(map(source_of, leaves))
    if TEMPLATE not in sources or sources == {TEMPLATE}:
        return traced(result, sources.pop()) if len(sources) == 1 else result
    replaced: dict[str, str] = {}

    def stand_in(leaf: str) -> str:
        if source_of(leaf) == TEMPLATE:
            return leaf
        character = chr(_FIRST_STAND_IN + len(replaced))
        replaced[character] = leaf
        return character

    def disguised(value: Any) -> Any:
        if isinstance(value, str):
            return "".join(map(stand_in, leaves_of(value)))
        if isinstance(value, dict):
            return {key: disguised(each) for key, each in value.items()}
        return type(value)(map(disguised, value)) if isinstance(value, list | tuple) else value

    try:
        outline = function(*disguised(arguments), **disguised(keywords))
        rebuilt = joined([replaced.get(part, traced(part, TEMPLATE)) for part in _STAND_INS.split(outline)])
    except TypeError, ValueError, LookupError:
        rebuilt = None
    is_hidden = any(leaf is _OPAQUE for leaf in leaves)
    return rebuilt if rebuilt == result and not is_hidden else traced(result, MIXED)


# Text that an operation may have taken from somewhere that stand-ins do not reach.
_OPAQUE = traced("", DATA)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from leaves_of(value)
    elif isinstance(value, _CONTAINERS):
        if isinstance(value, dict) and any(source_of(key) != TEMPLATE for key in value):
            yield _OPAQUE
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif not isinstance(value, int | float | None | Undefined):
        yield _OPAQUE


def _raise_exception(message: Any) -> None:
    raise TemplateError(str(message))


def _strftime_now(form: str) -> str:
    return datetime.now().strftime(form)


def _is_slow_codec(encoding: str = "utf-8", errors: str = "strict") -> bool:
    return codecs.lookup(encoding).name in ("punycode", "idna")

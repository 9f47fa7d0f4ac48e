"""What a compiled template calls as it runs: the common operations, fast, traced and counted.

Anything unusual goes to the `sandbox`, which does it as Jinja does.
"""

from typing import Any

import cython
from cython.cimports.cpython.unicode import PyUnicode_GET_LENGTH
from cython.cimports.posix.time import CLOCK_THREAD_CPUTIME_ID, clock_gettime, timespec
from cython.cimports.textembed.chat._traced import (
    ASSISTANT_TURN,
    CALLING_TURN,
    NO_TURN,
    OTHER_TURN,
    TEMPLATE,
    USER_TURN,
    Traced,
    joined,
    part_of,
    size_of,
    source_of,
    traced,
)
from cython.cimports.textembed.native._buffers import Size
from jinja2 import Undefined
from jinja2.runtime import Macro
from jinja2.utils import missing

from textembed.chat.limits import DEEPEST, LARGEST_NUMBER_BITS, MEMORY, SECONDS, UNWATCHED, LimitError, peak_memory

# The clock is read after this much work, of which a character made is 1 and a round of a loop is STEP.
CLOCK_EVERY = cython.declare(cython.const[Size], 1 << 17)
STEP = cython.declare(cython.const[Size], 1 << 11)
# What an item of a list or a dict counts for, in characters.
ITEM = cython.declare(cython.const[Size], 8)
# And what a new string or namespace takes in memory, besides what it holds.
OBJECT = cython.declare(cython.const[Size], 32)
MARKS = cython.declare(tuple, tuple(traced("", source) for source in range(CALLING_TURN + 1)))
STRIPS = cython.declare(frozenset, frozenset(("strip", "lstrip", "rstrip", "removeprefix", "removesuffix")))
SPLITS = cython.declare(frozenset, frozenset(("split", "rsplit", "splitlines", "partition", "rpartition")))
DICT_READERS = cython.declare(frozenset, frozenset(("get", "items", "keys", "values")))
VIEWS = cython.declare(tuple, (type({}.items()), type({}.keys()), type({}.values())))


@cython.final
@cython.cclass
class Namespace:
    """Jinja's, but it does not print what it holds: that could be changed after its size was checked."""

    values: dict  # type: ignore[type-arg]

    def __init__(self, values: Any) -> None:
        self.values = values

    def __getattr__(self, name: str) -> Any:
        if name not in self.values:
            raise AttributeError(name)
        return self.values[name]

    def __setitem__(self, name: Any, value: Any) -> None:
        self.values[name] = value

    def __repr__(self) -> str:
        return "<Namespace>"


@cython.final
@cython.cclass
class Loop:
    """The `loop` variable over items that are all at hand, for templates that only read LOOP_FIELDS of it."""

    items: list  # type: ignore[type-arg]
    index: Size

    def __iter__(self) -> "Loop":
        return self

    def __next__(self) -> tuple[Any, "Loop"]:
        if self.index + 1 >= len(self.items):
            raise StopIteration
        self.index += 1
        return self.items[self.index], self

    @cython.cfunc
    def field(self, name: str) -> Any:
        if name == "index0":
            return self.index
        if name == "last":
            return self.index + 1 == len(self.items)
        if name == "first":
            return self.index == 0
        if name == "index":
            return self.index + 1
        if name == "previtem":
            return self.items[self.index - 1] if self.index else NO_PREVIOUS
        if name == "nextitem":
            return self.items[self.index + 1] if self.index + 1 < len(self.items) else NO_NEXT
        return len(self.items)


LOOP_FIELDS = frozenset(("index0", "last", "first", "index", "previtem", "nextitem", "length"))
NO_PREVIOUS, NO_NEXT = Undefined("there is no previous item"), Undefined("there is no next item")


@cython.final
@cython.cclass
class Runtime:
    """For one rendering at a time. No value may be larger than `largest`, nor all that is made than `allowance`."""

    sandbox: Any
    largest: Size
    allowance: Size
    # The allowance at which memory is measured next, and what was measured first.
    next_look: Size
    first_peak: Size
    until_clock: Size
    deadline: cython.double
    # The identities of tool results that stand inside an assistant's message.
    results: Any
    variables: dict  # type: ignore[type-arg]
    absent: dict  # type: ignore[type-arg]

    def __init__(self, sandbox: Any) -> None:
        self.sandbox, self.absent = sandbox, {}

    def run(self, pieces: Any, variables: Any, largest: Size, allowance: Size, results: Any) -> list[Any]:
        """Gather the leaves of a template's output."""
        self.largest, self.allowance, self.results = largest, allowance, results
        self.next_look, self.first_peak = max(allowance - UNWATCHED, 0), 0
        self.variables, self.until_clock, self.deadline = variables, CLOCK_EVERY, 0
        leaves: list[Any] = []
        size: Size = 0
        for piece in pieces:
            piece = self.text(piece)
            size += size_of(piece)
            self.check_size(size)
            if type(piece) is Traced and cython.cast(Traced, piece).leaves is not None:
                leaves.extend(cython.cast(Traced, piece).leaves)
            else:
                leaves.append(piece)
        return leaves

    # Limits

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1, check=False)
    def check_size(self, size: Size) -> cython.int:
        if size > self.largest:
            raise LimitError(f"made more than the limit of {self.largest:,} characters")
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def work(self, amount: Size) -> cython.int:
        self.until_clock -= amount
        if self.until_clock < 0:
            now = cython.declare(timespec)
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, cython.address(now))
            seconds: cython.double = now.tv_sec + now.tv_nsec / 1e9
            self.until_clock, self.deadline = CLOCK_EVERY, self.deadline or seconds + SECONDS
            if seconds > self.deadline:
                raise LimitError(f"ran for more than the limit of {SECONDS} seconds")
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def spend(self, size: Size) -> cython.int:
        self.check_size(size)
        self.allowance -= size
        if self.allowance < self.next_look:
            self.check_memory()
        return self.work(size)

    def check_memory(self) -> None:
        if self.allowance < 0:
            raise LimitError("made more text along the way than its limit allows")
        peak: Size = peak_memory()
        self.next_look, self.first_peak = max(self.allowance - UNWATCHED // 16, 0), self.first_peak or peak
        if peak - self.first_peak > MEMORY:
            raise LimitError(f"took more than the limit of {2 * MEMORY // 10**6:,} MB")

    def step(self) -> None:
        self.work(STEP)

    def stepping(self, items: Any) -> Any:
        """For building a set or a dict, which takes quadratic time if its keys have been chosen to collide."""
        for item in items:
            self.work(STEP)
            yield item

    def expect(self, size: Any) -> None:
        """Refuse an operation beforehand, if it could make this much."""
        self.check_size(min(max(size, 0), self.largest + 1))

    @cython.ccall
    def weight(self, value: Any, depth: cython.int = 0) -> Size:
        """About as many characters as the value would print as. What it holds twice counts twice."""
        if isinstance(value, str):
            return size_of(value)
        if isinstance(value, int):
            if value.bit_length() > LARGEST_NUMBER_BITS:
                raise LimitError(f"made a number of more than the limit of {LARGEST_NUMBER_BITS:,} bits")
            return value.bit_length() // 3
        if isinstance(value, (bytes, range)):
            return len(value)
        if not isinstance(value, (list, tuple, dict, set)) and type(value) not in VIEWS:
            return 0
        if depth > 4 * DEEPEST:
            raise LimitError("nested its values too deeply")
        size: Size = 0
        for item in value.items() if isinstance(value, dict) else value:
            size += ITEM + self.weight(item, depth + 1)
            self.check_size(size)
        return size

    @cython.ccall
    def made(self, value: Any) -> Any:
        self.spend(self.weight(value))
        return value

    # Loops

    def loop(self, items: Any, undefined: Any, *recursion: Any) -> Any:
        if recursion or not (isinstance(items, (list, tuple, range)) or type(items) in VIEWS):
            return self.sandbox.loop(items, undefined, *recursion)
        loop: Loop = Loop.__new__(Loop)
        loop.items, loop.index = items if type(items) is list else list(items), -1
        if loop.items is not items:
            self.work(ITEM * len(loop.items))
        return loop

    def round(self, item: Any, outputs: Size) -> Any:
        """The mark for a round of a loop that has `outputs` places to write from."""
        self.work(STEP)
        self.spend(ITEM * outputs)
        if type(item) is not dict:
            return MARKS[NO_TURN]
        role = cython.cast(dict, item).get("role")
        # A message's role is TEMPLATE, unlike a "role" among a tool's arguments.
        if source_of(role) != TEMPLATE:
            return MARKS[OTHER_TURN if self.results and id(item) in self.results else NO_TURN]
        if role == "assistant":
            return MARKS[CALLING_TURN if cython.cast(dict, item).get("tool_calls") else ASSISTANT_TURN]
        return MARKS[USER_TURN if role == "user" else OTHER_TURN]

    def round_at(self, items: Any, index: Any, outputs: Size) -> Any:
        """The same for a loop that counts, and looks each item up."""
        is_there = type(items) is list and type(index) is int and 0 <= index < len(items)
        return self.round(items[index] if is_there else index, outputs)

    def mark_in(self, owner: Any, name: Any, mark: Any) -> None:
        """Put a mark in the variable where a loop gathers its text."""
        if type(owner) is Namespace:
            text = cython.cast(Namespace, owner).values.get(name)
            if type(text) is Traced or type(text) is str:
                owner[name] = self.join((text, mark))

    # Looking things up

    def resolve(self, name: str) -> Any:
        return self.variables.get(name, missing)

    def attribute(self, owner: Any, name: str) -> Any:
        """`owner.name`, where a dict has no attribute of that name."""
        if type(owner) is dict:
            value = cython.cast(dict, owner).get(name, self)
            return self.absent_key(name) if value is self else value
        if type(owner) is Namespace and name in cython.cast(Namespace, owner).values:
            return cython.cast(Namespace, owner).values[name]
        if type(owner) is Loop:
            return cython.cast(Loop, owner).field(name)
        return self.sandbox.getattr(owner, name)

    @cython.cfunc
    def absent_key(self, name: str) -> Any:
        undefined = self.absent.get(name)
        return self.absent.setdefault(name, Undefined(obj={}, name=name)) if undefined is None else undefined

    def key(self, owner: Any, name: str) -> Any:
        """`owner["name"]`, likewise."""
        return self.attribute(owner, name) if type(owner) is dict else self.sandbox.getitem(owner, name)

    def item(self, owner: Any, key: Any) -> Any:
        if type(owner) is list and type(key) is int and -len(owner) <= key < len(owner):
            return cython.cast(list, owner)[key + len(owner) if key < 0 else key]
        if type(owner) is Traced and type(key) is int and -len(owner) <= key < len(owner):
            return self.part(owner, owner[key], key % len(owner))
        return self.sandbox.getitem(owner, key)

    def slice(self, owner: Any, start: Any, stop: Any, step: Any) -> Any:
        where = slice(start, stop, step)
        part = owner[where]
        if type(owner) is Traced and (step is None or step == 1):
            return self.part(owner, part, where.indices(len(owner))[0])
        self.spend(len(part))
        return part

    # Text

    @cython.ccall
    def text(self, value: Any) -> Any:
        if type(value) is Traced or type(value) is str:
            return value
        return self.made(self.sandbox.text(value))

    @cython.ccall
    def join(self, values: Any) -> Any:
        """`a ~ b ~ c`, and the output of a macro."""
        texts: list[Any] = []
        size: Size = 0
        for value in values:
            value = self.text(value)
            size += size_of(value)
            self.check_size(size)
            texts.append(value)
        self.spend(OBJECT + size)
        return joined(texts)

    @cython.ccall
    def join_with(self, separator: Any, values: Any) -> Any:
        texts: list[Any] = []
        for value in values:
            texts.append(separator)
            texts.append(value)
        return self.join(texts[1:])

    def add(self, *operands: Any) -> Any:
        for operand in operands:
            if type(operand) is not Traced and type(operand) is not str:
                break
        else:
            return self.join(operands)
        total = operands[0]
        for operand in operands[1:]:
            if isinstance(total, str) and isinstance(operand, str):
                total = self.sandbox.add_texts(total, operand)
            elif type(total) is int:
                total = total + operand
            else:
                total = self.made(total + operand)
        return total

    @cython.cfunc
    def part(self, text: Any, part: Any, start: Size) -> Any:
        self.spend(OBJECT + PyUnicode_GET_LENGTH(part) + size_of(text) - PyUnicode_GET_LENGTH(text))
        return part_of(text, part, start)

    @cython.ccall
    def expect_search(self, text: Any, arguments: tuple) -> None:  # type: ignore[type-arg]
        """Stripping, and searching from the right, may compare each character with each of the argument's."""
        self.work(len(text))
        if arguments and isinstance(arguments[0], (str, bytes)) and len(arguments[0]) > 64:
            self.expect(len(text) * len(arguments[0]) // 64)

    @cython.cfunc
    def strip(self, text: Any, name: str, arguments: tuple) -> Any:  # type: ignore[type-arg]
        self.expect_search(text, arguments)
        part = getattr(text, name)(*arguments)
        if len(part) == len(text):
            return text
        if name == "strip":
            return self.part(text, part, len(text) - len(text.lstrip(*arguments)))
        return self.part(text, part, len(text) - len(part) if name in ("lstrip", "removeprefix") else 0)

    def trim(self, value: Any, chars: Any = None) -> Any:
        if type(value) is Traced or type(value) is str or not isinstance(value, str):
            return self.strip(self.text(value), "strip", (chars,))
        return self.sandbox.call_method(value, "strip", (chars,), {})

    @cython.cfunc
    def split(self, text: Any, name: str, arguments: tuple) -> Any:  # type: ignore[type-arg]
        if name.startswith("r"):
            self.expect_search(text, arguments)
        found = getattr(text, name)(*arguments)
        gap: Size = len(arguments[0] or "") if arguments and name in ("split", "rsplit") else 0
        parts = []
        start: Size = 0
        for part in found:
            # What whitespace or line ends leave out cannot be mistaken for the next part.
            start = start if gap else text.find(part, start)
            parts.append(self.part(text, part, start))
            start += len(part) + gap
        return parts if type(found) is list else tuple(parts)

    @cython.ccall
    def replace(self, text: Any, old: Any, new: Any, count: Any = -1) -> Any:
        self.work(len(text))
        if old not in text:
            return text
        return self.join_with(new, self.split(text, "split", (old, count)))

    # Calls

    def method(self, owner: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        self.work(STEP)
        if keywords:
            pass
        elif type(owner) is dict and name in DICT_READERS:
            return getattr(owner, name)(*arguments)
        elif type(owner) is Traced or type(owner) is str:
            if name in ("startswith", "endswith"):
                return getattr(owner, name)(*arguments)
            if name in STRIPS:
                return self.strip(owner, name, arguments)
            if name in SPLITS:
                return self.split(owner, name, arguments)
            if name == "replace" and 1 < len(arguments) < 4 and arguments[0] and isinstance(arguments[1], str):
                return self.replace(owner, *arguments)
        return self.sandbox.call_method(owner, name, arguments, keywords)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        self.work(STEP)
        if function is Namespace:
            values = self.sandbox.make_dict(*arguments, **keywords) if arguments else keywords
            self.spend(OBJECT + 2 * ITEM * len(values))
            return Namespace(values)
        if type(function) is not Macro:
            return self.sandbox.call_function(function, arguments, keywords)
        if function.catch_varargs or function.catch_kwargs:
            self.made((arguments, keywords))
        elif not keywords and not function.caller and len(arguments) == len(function.arguments):
            return function._func(*arguments)
        return function(*arguments, **keywords)

r"""Compile a pattern to a deterministic automaton that finds the matches that a backtracking engine would.

The tree becomes a graph of instructions. A state is the instructions at which a match could go on, in the order in
which backtracking would try them; those behind one that has matched are dropped. Reading a character tells whether a
match ends *before* it, so a look-ahead of one character, such as `(?!\S)`, costs nothing. Any other look-around is a
`Question`, which the scanner answers by running the automaton from another state.
"""

from array import array
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from textembed.engine.patterns._scanners import ASKS, FLAG_BITS, MATCHED  # type: ignore[attr-defined]
from textembed.engine.patterns.alphabets import Alphabet, alphabet_of
from textembed.engine.patterns.syntax import naming
from textembed.engine.patterns.tree import (
    ATOMIC,
    LOOK_AROUNDS,
    Characters,
    Choice,
    Group,
    Node,
    Repeat,
    Sequence,
    can_be_empty,
    parse,
)

# A class is one byte, and one more stands for the text's edge.
MOST_CLASSES = 255
# About half a second of compiling. o200k's pattern takes a fiftieth of it.
MOST_WORK = 1_000_000
MOST_QUESTIONS_AT_ONCE = 12
# The state from which nothing more can match, and that in which a search begins.
DEAD, START = 0, 1


class Step(NamedTuple):
    """Whether a match ends before the character, and the state after it."""

    matched: bool
    state: int


class Question(NamedTuple):
    """Does anything match here from `state`, reading forward or `backward`?"""

    state: int
    backward: bool
    no: "Move"
    yes: "Move"


Move = Step | Question


class Automaton(NamedTuple):
    alphabet: Alphabet
    # For each state, the move on each class, and last that at the text's edge.
    moves: list[list[Move]]

    def classes(self) -> bytes:
        """The column of each code point in `table`."""
        return b"".join(bytes([number + 1]) * length for number, length in self.alphabet.runs)

    def table(self) -> bytes:
        """The moves, laid out as AutomatonScanner draws them."""
        width = self.alphabet.size + 1
        questions = array("I")

        @cache
        def cell(move: Move) -> int:
            if isinstance(move, Step):
                return int(move.state * width << FLAG_BITS | MATCHED * move.matched)
            questions.extend((move.state * width, move.backward, cell(move.no), cell(move.yes)))
            return int(len(self.moves) * width + len(questions) - 4 << FLAG_BITS | ASKS)

        rows = array("I", [cell(move) for row in self.moves for move in (row[-1], *row[:-1])])
        return (rows + questions).tobytes()


class _Read(NamedTuple):
    classes: frozenset[int]
    then: int


class _Fork(NamedTuple):
    first: int
    second: int


class _Look(NamedTuple):
    start: int
    backward: bool
    wanted: bool
    then: int


class _NoAutomatonError(Exception):
    pass


# The instruction at which a match is complete.
_MATCH = 0


@lru_cache(maxsize=32)
def automaton_for(pattern: str) -> Automaton | None:
    """None if the pattern refers back to a group, repeats what can be empty, or is too large."""
    with naming(pattern):
        tree = parse(pattern)
        alphabet = alphabet_of(tree)
    if alphabet is None or alphabet.size > MOST_CLASSES:
        return None
    try:
        return Automaton(alphabet, _Compiler(alphabet).compile(tree))
    except _NoAutomatonError:
        return None


def parts_of(move: Move) -> Iterator[Move]:
    """The move, and all that its answers lead to."""
    yield move
    if isinstance(move, Question):
        yield from parts_of(move.no)
        yield from parts_of(move.yes)


class _Compiler:
    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.program: list[_Read | _Fork | _Look | None] = [None]
        # Each state's instructions, and whether it reads backward.
        self.states: list[tuple[tuple[int, ...], bool]] = [((), False)]
        self.numbers = {self.states[DEAD]: DEAD}
        self.known_moves: dict[tuple[int, int], Move] = {}
        self.in_look_arounds: set[int] = set()
        self.work = 0

    def compile(self, tree: Node) -> list[list[Move]]:
        self.state((self.emit(tree, _MATCH, False),), False)
        # The list of states grows on the way.
        return [self.row(state) for state, _ in enumerate(self.states)]

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MOST_WORK:
            raise _NoAutomatonError

    def add(self, instruction: _Read | _Fork | _Look | None) -> int:
        self.program.append(instruction)
        return len(self.program) - 1

    def emit(self, node: Node, then: int, backward: bool) -> int:
        """The first of the instructions that match `node`, and go on at `then`."""
        self.spend(10)
        match node:
            case Characters():
                return self.add(_Read(self.alphabet.classes[node], then))
            case Sequence(items):
                for item in items if backward else reversed(items):
                    then = self.emit(item, then, backward)
                return then
            case Choice(items):
                start = self.emit(items[-1], then, backward)
                for item in reversed(items[:-1]):
                    start = self.add(_Fork(self.emit(item, then, backward), start))
                return start
            # Engines differ on when a loop that has matched nothing ends.
            case Repeat(body, _, most) if most in (0, 1) or not can_be_empty(body):
                return self.emit_repeat(node, then, backward)
            case Group(opening, body) if opening in LOOK_AROUNDS:
                behind, first = "<" in opening, len(self.program)
                start = self.emit(body, _MATCH, behind)
                self.in_look_arounds.update(range(first, len(self.program)))
                return self.add(_Look(start, behind, "=" in opening, then))
            case Group(opening, body) if opening == ATOMIC and not backward:
                return self.emit_atomic(body, then)
        raise _NoAutomatonError

    def emit_repeat(self, node: Repeat, then: int, backward: bool) -> int:
        start = then
        for _ in range(1 if node.most is None else node.most - node.least):
            fork = self.add(None)
            again = self.emit(node.body, fork if node.most is None else start, backward)
            self.program[fork] = _Fork(then, again) if node.lazy else _Fork(again, then)
            start = fork
        for _ in range(node.least):
            start = self.emit(node.body, start, backward)
        return start

    def emit_atomic(self, body: Node, then: int) -> int:
        """Only the first way through counts: a fork's second way is open where its first cannot reach the group's end.

        A twin of the instructions, which stops at that end, is asked whether it can.
        """
        first = len(self.program)
        start = self.emit(body, then, False)
        count = len(self.program) - first
        self.emit(body, _MATCH, False)
        for index in range(first, first + count):
            fork, twin = self.program[index], self.program[index + count]
            if isinstance(fork, _Fork) and isinstance(twin, _Fork) and index not in self.in_look_arounds:
                self.program[index] = _Fork(fork.first, self.add(_Look(twin.first, False, False, fork.second)))
        return start

    def state(self, instructions: tuple[int, ...], backward: bool) -> int:
        key = (instructions, backward and bool(instructions))
        if key not in self.numbers:
            self.numbers[key] = len(self.states)
            self.states.append(key)
        return self.numbers[key]

    def row(self, state: int) -> list[Move]:
        return [self.move(state, character) for character in range(self.alphabet.size + 1)]

    def move(self, state: int, character: int) -> Move:
        if (state, character) not in self.known_moves:
            self.known_moves[state, character] = self.follow(state, character, {})
        return self.known_moves[state, character]

    def follow(self, state: int, character: int, answers: dict[int, bool]) -> Move:
        """Try every way on in order, up to a match or to a look-around that has no answer yet."""
        instructions, backward = self.states[state]
        waiting, seen = list(reversed(instructions)), set()
        reached: dict[int, None] = {}
        while waiting and waiting[-1] != _MATCH:
            if (index := waiting.pop()) in seen:
                continue
            seen.add(index)
            self.spend(1)
            instruction = self.program[index]
            if isinstance(instruction, _Read):
                if character in instruction.classes:
                    reached[instruction.then] = None
            elif isinstance(instruction, _Fork):
                waiting += instruction.second, instruction.first
            elif instruction:
                asked = self.state((instruction.start,), instruction.backward)
                answer = answers.get(asked)
                if answer is None and instruction.backward == backward:
                    answer = self.foresee(asked, character)
                if answer is None:
                    if len(answers) == MOST_QUESTIONS_AT_ONCE:
                        raise _NoAutomatonError
                    no, yes = (self.follow(state, character, answers | {asked: each}) for each in (False, True))
                    return no if no == yes else Question(asked, instruction.backward, no, yes)
                if answer == instruction.wanted:
                    waiting.append(instruction.then)
        self.spend(3)
        return Step(bool(waiting), self.state(tuple(reached), backward))

    def foresee(self, state: int, character: int) -> bool | None:
        """Whether anything matches from `state`, if the next character alone decides that."""
        move = self.move(state, character)
        if isinstance(move, Question):
            return None
        if move.matched or move.state == DEAD:
            return move.matched
        return True if self.has_matched(move.state) else None

    def has_matched(self, state: int) -> bool:
        """Whether forks alone lead to a match."""
        waiting, seen = list(self.states[state][0]), set()
        while waiting and _MATCH not in seen:
            if (index := waiting.pop()) not in seen:
                seen.add(index)
                self.spend(1)
                if isinstance(fork := self.program[index], _Fork):
                    waiting += fork
        return _MATCH in seen

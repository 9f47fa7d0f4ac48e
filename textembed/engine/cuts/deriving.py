"""Work out the safe cuts of any pattern from its automaton. These rules read one character on either side.

A place between two characters is *quiet* if the pattern finds the same matches when the text is divided there: no
search reads on past it, each ends as it would at the text's end, and the next begins as it would at the text's start.
It is a safe cut if a piece also surely ends there. A place that is only quiet is left to the next pre-tokenizer.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from textembed import spec as specs
from textembed.engine.cuts.rules import ANY, KNOWN, WORD_EDGES, Rule
from textembed.engine.patterns import published
from textembed.engine.patterns.automata import DEAD, START, Automaton, Move, Question, Step, automaton_for, parts_of
from textembed.engine.patterns.tree import can_be_empty, parse

# The classes of rules.py, before and after a place.
Pairs = set[tuple[int, int]]
_MOST_TRIES = 64
_USUAL = [*b"\t\n", *range(0x20, 0x7F)]


def derive_rules(steps: Sequence[specs.PreTokenizer], classes: bytearray) -> list[Rule]:
    """Where more cuts are needed and that gives them, the unusual characters of each class become UNKNOWN."""
    safe, _ = safe_and_quiet_pairs(steps, classes)
    if not safe & WORD_EDGES:
        usual = _only_usual(steps, classes)
        if (more := safe_and_quiet_pairs(steps, usual)[0]) > safe:
            safe, classes[:] = more, usual
    return _as_rules(safe)


def quiet_rules(steps: Sequence[specs.PreTokenizer], classes: bytearray) -> list[Rule]:
    return _as_rules(safe_and_quiet_pairs(steps, classes)[1])


def _as_rules(pairs: Pairs) -> list[Rule]:
    afters = {before: frozenset(after for after in KNOWN if (before, after) in pairs) for before in KNOWN}
    return [Rule(frozenset([before]), after) for before, after in afters.items() if after]


def safe_and_quiet_pairs(steps: Sequence[specs.PreTokenizer], classes: bytes | bytearray) -> tuple[Pairs, Pairs]:
    """Where a piece surely ends; and where dividing the text does no more than divide the piece that lies there."""
    safe: Pairs = set()
    quiet: Pairs = set(product(KNOWN, KNOWN))
    for index, step in enumerate(steps):
        is_last = index + 1 == len(steps)
        if step == specs.ByteLevel(add_prefix_space=False, use_regex=False) and is_last:
            break
        split = _as_split(step)
        automaton = automaton_for(split.pattern.text) if split else None
        if not split or not automaton:
            return safe, safe
        still_quiet, ends, starts = _Proof(automaton).pairs(classes)
        if split.behavior in ("Isolated", "Removed"):
            quiet &= still_quiet
            drops_gaps = split.behavior == "Removed" and split.invert
            safe |= quiet if drops_gaps else quiet & (ends | starts)
        elif split.invert or can_be_empty(parse(split.pattern.text)):
            return safe, safe
        else:
            safe |= quiet & {"MergedWithPrevious": ends, "MergedWithNext": starts}.get(split.behavior, set())
            return safe, safe
        if isinstance(step, specs.ByteLevel) and not is_last:
            # Later patterns see other characters.
            return safe, safe
    return safe, safe | quiet


def _only_usual(steps: Sequence[specs.PreTokenizer], classes: bytearray) -> bytearray:
    r"""Without the characters that a pattern tells from all the usual ones of their class, as `\d` does "²"."""
    known = bytearray(classes)
    for split in filter(None, map(_as_split, steps)):
        if automaton := automaton_for(split.pattern.text):
            columns = automaton.classes()
            usual = {(classes[code], columns[code]) for code in _USUAL}
            kept = {
                column: bytes(
                    kind * ((kind, column) in usual or kind not in dict(usual)) for kind in sorted(ANY)
                ).ljust(256)
                for column in range(1, automaton.alphabet.size + 1)
            }
            for _, span in automaton.alphabet.spans():
                known[span] = known[span].translate(kept[columns[span.start]])
    return known


def _as_split(step: specs.PreTokenizer) -> specs.Split | None:
    match step:
        case specs.Split(specs.Pattern(_, True)):
            return step
        case specs.Split(specs.Pattern(text, False), behavior, invert):
            regex = "".join(rf"\x{{{ord(character):X}}}" for character in text)
            return specs.Split(specs.Pattern(regex, True), behavior, invert)
        case specs.ByteLevel(use_regex=True):
            return specs.Split(specs.Pattern(published.GPT2, True))
        case specs.Digits(individual_digits):
            return specs.Split(specs.Pattern(r"\p{N}" if individual_digits else r"\p{N}+", True))
    return None


class _Proof:
    """Its characters are the automaton's own classes."""

    def __init__(self, automaton: Automaton) -> None:
        self.alphabet, self.moves = automaton
        self.edge = self.alphabet.size
        self.sure = self._sure_states()
        asked = {part for row in self.moves for move in row for part in parts_of(move) if isinstance(part, Question)}
        self.looks_back = any(question.backward for question in asked)
        self.looks_far_back = not all(self._reads_one(question.state) for question in asked if question.backward)
        self.searching = self._states_after([START])
        self.looking = self._states_after(question.state for question in asked if not question.backward)

    def pairs(self, classes: bytes | bytearray) -> tuple[Pairs, Pairs, Pairs]:
        """The places that are quiet; of those, where a match surely ends; and where one surely starts."""
        if self.looks_far_back:
            return set(), set(), set()
        kinds: list[set[int]] = [set() for _ in range(self.edge)]
        for character, span in self.alphabet.spans():
            kinds[character] |= KNOWN.intersection(classes[span])
        quiet, ends, starts = (set(product(KNOWN, KNOWN)) for _ in range(3))
        for before, after in product(range(self.edge), repeat=2):
            pairs = set(product(kinds[before], kinds[after]))
            if pairs & quiet and not self._is_quiet(before, after):
                quiet -= pairs
            if pairs & ends & quiet and not self._match_ends(before, after):
                ends -= pairs
            if pairs & starts & quiet and not self._match_starts(before, after):
                starts -= pairs
        return quiet, ends & quiet, starts & quiet

    def _is_quiet(self, before: int, after: int) -> bool:
        for state in self.searching[before] | self.looking[before]:
            at_end = self._steps(state, before, self.edge)
            if len(at_end) > 1 or self._steps(state, before, after) != at_end:
                return False
        first = self.moves[START][after]
        return self._settled(first, before, after) == self._settled(first, self.edge, after) and not self._hides(first)

    def _match_ends(self, before: int, after: int) -> bool:
        """Some search reads `before`, and whichever does has a match that ends with it."""
        is_read = all(part.state != DEAD for part in parts_of(self.moves[START][before]) if isinstance(part, Step))
        steps = (step for state in self.searching[before] for step in self._steps(state, before, after))
        return is_read and all(step.matched for step in steps)

    def _match_starts(self, before: int, after: int) -> bool:
        """A search that begins with `after` matches it, whatever follows."""
        waiting = {(step.state, after) for step in self._steps(START, before, after)}
        seen = set(waiting)
        while waiting and DEAD not in dict(waiting):
            state, last = waiting.pop()
            # Knowing the last character settles a look-behind, as in `\b\w+\b`.
            if state not in self.sure and (not self.looks_back or len(seen) > _MOST_TRIES):
                return False
            for character in range(0 if state in self.sure else self.edge + 1):
                reached = {(step.state, character) for step in self._steps(state, last, character) if not step.matched}
                waiting |= reached - seen
                seen |= reached
        return not waiting

    def _steps(self, state: int, before: int, after: int) -> set[Step]:
        """All that could happen between two characters."""
        move = self._settled(self.moves[state][after], before, after)
        return {part for part in parts_of(move) if isinstance(part, Step)}

    def _settled(self, move: Move, before: int, after: int) -> Move:
        """Without the questions that the two characters answer."""
        if isinstance(move, Step):
            return move
        steps = self._steps(move.state, after, before) if move.backward else self._steps(move.state, before, after)
        if all(step.matched or step.state in self.sure for step in steps):
            return self._settled(move.yes, before, after)
        if steps == {Step(False, DEAD)}:
            return self._settled(move.no, before, after)
        return move._replace(no=self._settled(move.no, before, after), yes=self._settled(move.yes, before, after))

    def _hides(self, move: Move) -> bool:
        """Whether a look-ahead begins with a question of its own, which may be about the character before."""
        asked = (part.state for part in parts_of(move) if isinstance(part, Question))
        return any(isinstance(inner, Question) for state in asked for inner in self.moves[state])

    def _reads_one(self, state: int) -> bool:
        """Whether one character answers the question."""
        return all(
            isinstance(move, Step) and (move.matched or move.state == DEAD or move.state in self.sure)
            for move in self.moves[state]
        )

    def _next_steps(self, state: int) -> Iterator[tuple[int, Step]]:
        for character, move in enumerate(self.moves[state]):
            yield from ((character, part) for part in parts_of(move) if isinstance(part, Step))

    def _sure_states(self) -> set[int]:
        """Those from which something matches, whatever text follows."""
        sources: list[set[int]] = [set() for _ in self.moves]
        for state in range(len(self.moves)):
            for _, step in self._next_steps(state):
                if not step.matched:
                    sources[step.state].add(state)
        sure, failing = set(range(len(self.moves))), {DEAD}
        while failing:
            sure -= failing
            failing = {source for state in failing for source in sources[state]} & sure
        return sure

    def _states_after(self, starts: Iterable[int]) -> list[set[int]]:
        """For each character, the states in which a search from one of `starts` can be, just after reading it."""
        after: list[set[int]] = [set() for _ in range(self.edge + 1)]
        waiting = set(starts)
        seen = set(waiting)
        while waiting:
            for character, step in self._next_steps(waiting.pop()):
                if step.state != DEAD:
                    after[character].add(step.state)
                    waiting |= {step.state} - seen
                    seen.add(step.state)
        return after

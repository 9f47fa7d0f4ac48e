"""A vocabulary's normalizers, run one after the other. One `Normalizer` serves one thread.

A step reads the normalizer's `text` and edits it from left to right:

    text    | kept | dropped | kept | dropped | not yet seen
                                              ^ consumed
    draft   | kept | written | kept | written |

The draft starts at the first edit, and becomes the text when the step is done. So a step that changes nothing
copies nothing, and two buffers serve in turn however many steps there are.

With tracking, `origins` has a Span for each byte of `text`: the bytes of the input character that it came from.
Text is valid UTF-8 before and after every step.
"""

from collections.abc import Sequence

import cython
from cython.cimports.cpython.object import PyObject
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._utf8 import Character, decode, encode, step_back

# Past this many bytes a text may only double, so that the longest that the reader allows still fits in memory.
LARGE = cython.declare(cython.const[Size], 1 << 28)


class Step:
    """One normalizer. It may hold scratch space, so it belongs to one `Normalizer`."""

    def apply(self, normalizer: Normalizer, place: cython.int) -> cython.int:
        """Edit `normalizer.text`, which is not empty."""
        return 0

    def is_independent(self, first: uint32_t, last: uint32_t) -> cython.bint:
        """Whether text with these characters at its ends is normalized the same beside any other such text."""
        return False


class Normalizer:
    """After `apply`, the result is in `text`, `size` and `origins`, until the next call."""

    def __init__(self, steps: Sequence[Step], track: bool = False, error: type[Exception] = ValueError) -> None:
        self.track, self.error = track, error
        self.steps = tuple(steps)
        self.step_count = len(self.steps)
        # A tuple cannot be indexed without the GIL.
        self.step_addresses = Buffer()
        step: Step
        for step in self.steps:
            address: cython.p_void = cython.cast(cython.p_void, step)
            self.step_addresses.append(cython.address(address), cython.sizeof(address))
        self.even_text, self.odd_text = Buffer(), Buffer()
        self.even_origins, self.odd_origins, self.input_origins = Buffer(), Buffer(), Buffer()

    def normalize(self, text: object, place: cython.int = STARTS_DOCUMENT | STARTS_SEGMENT | ENDS_SEGMENT) -> bytes:
        """The normalized form of valid UTF-8."""
        view: View = View(text)
        with cython.nogil:
            self.apply(view.data, view.size, place)
        return self.text[: self.size]

    def last_origins(self) -> list[tuple[int, int]]:
        """With tracking: for each byte of the last result, where its character starts and ends in the input."""
        return [(self.origins[index].start, self.origins[index].end) for index in range(self.size * self.track)]

    def apply(self, text: Bytes, size: Size, place: cython.int) -> cython.int:
        self.begin(text, size)
        step: Size
        for step in range(self.step_count):
            self.run(step, place)
        return 0

    def begin(self, text: Bytes, size: Size) -> cython.int:
        self.text, self.size = text, size
        self.draft = cython.NULL
        self.largest_draft = min(size * MOST_GROWTH + GROWTH_ALLOWANCE, max(2 * size, LARGE))
        if self.track:
            self.origins = cython.cast(cython.pointer[Span], self.input_origins.reserve(size * cython.sizeof(Span)))
            origin: Span = Span(0, 0)
            index: Size
            for index in range(size):
                if index == origin.end:
                    origin = Span(index, index + decode(text + index).width)
                self.origins[index] = origin
        return 0

    def run(self, step: Size, place: cython.int) -> cython.int:
        if self.size:
            cython.cast(Step, cython.cast(cython.pp_void, self.step_addresses.data)[step]).apply(self, place)
            self.commit()
        return 0

    def drop(self, start: Size, end: Size) -> cython.int:
        """Keep the text up to `start`, and leave out what lies between there and `end`."""
        if not self.draft:
            self.drafts += 1
            self.consumed = 0
            if self.drafts & 1:
                self.draft = cython.cast(cython.pointer[PyObject], self.odd_text)
                self.draft_origins = cython.cast(cython.pointer[PyObject], self.odd_origins)
            else:
                self.draft = cython.cast(cython.pointer[PyObject], self.even_text)
                self.draft_origins = cython.cast(cython.pointer[PyObject], self.even_origins)
            cython.cast(Buffer, self.draft).size = 0
            if self.size > cython.cast(Buffer, self.draft).capacity:
                cython.cast(Buffer, self.draft).reserve(self.size)
            cython.cast(Buffer, self.draft_origins).size = 0
        kept: Size = start - self.consumed
        if kept:
            append(cython.cast(Buffer, self.draft), self.text + self.consumed, kept)
            if self.track:
                cython.cast(Buffer, self.draft_origins).append(self.origins + self.consumed, kept * cython.sizeof(Span))
        self.consumed = end
        return 0

    def write(self, content: Bytes, size: Size, source: Size) -> cython.int:
        """After `drop`: add content that comes from the byte at `source`, or at -1 from the very start."""
        if cython.cast(Buffer, self.draft).size + size > self.largest_draft:
            with cython.gil:
                if self.largest_draft < LARGE:
                    raise self.error(f"the vocabulary's normalizers make this text over {MOST_GROWTH} times as long")
                raise self.error(
                    f"normalizing text with no safe place to cut it takes over {self.largest_draft >> 20} MiB; "
                    "divide it into documents"
                )
        append(cython.cast(Buffer, self.draft), content, size)
        if self.track:
            origin: Span = self.origins[source] if source >= 0 else Span(0, 0)
            _: Size
            for _ in range(size):
                cython.cast(Buffer, self.draft_origins).append(cython.address(origin), cython.sizeof(Span))
        return 0

    def replace(self, start: Size, end: Size, content: Bytes, size: Size) -> cython.int:
        """As in tokenizers, the content comes from the last character that it replaces."""
        self.drop(start, end)
        return self.write(content, size, end - 1)

    def written_origins(self, size: Size) -> cython.pointer[Span]:
        """With tracking: the origins of the draft's last `size` bytes."""
        start: Size = cython.cast(Buffer, self.draft).size - size
        return cython.cast(cython.pointer[Span], cython.cast(Buffer, self.draft_origins).data) + start

    def narrow(self, start: Size, end: Size) -> cython.void:
        """Keep only a slice, with no copy. There must be no draft."""
        self.text += start
        self.size = end - start
        if self.track:
            self.origins += start

    def commit(self) -> cython.int:
        """Make the draft, if there is one, the text."""
        if self.draft:
            self.drop(self.size, self.size)
            self.text = cython.cast(Buffer, self.draft).data
            self.size = cython.cast(Buffer, self.draft).size
            if self.track:
                self.origins = cython.cast(cython.pointer[Span], cython.cast(Buffer, self.draft_origins).data)
            self.draft = cython.NULL
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(-1, check=False)
def append(draft: Buffer, source: Bytes, size: Size) -> cython.int:
    """`Buffer.append`, with no call for the few bytes that most edits move. Llama 2 gains 7% by it."""
    if size > 8 or size > draft.capacity - draft.size:
        return draft.append(source, size)
    end: cython.pointer[uint8_t] = draft.data + draft.size
    draft.size += size
    # Copies that overlap cover every size with no loop.
    if size >= 4:
        memcpy(end, source, 4)
        memcpy(end + size - 4, source + size - 4, 4)
    elif size:
        end[0], end[size >> 1], end[size - 1] = source[0], source[size >> 1], source[size - 1]
    return 0


def shared_classes(normalizer: Normalizer, classes: object, limit: uint32_t, ignore_padding: cython.bint) -> bytes:
    """For each code point below `limit`: if it is independent, the class of all that it normalizes to; else 0."""
    known: View = View(classes)
    shared: bytearray = bytearray(limit)
    encoded = cython.declare(uint8_t[4])
    code: uint32_t
    for code in range(limit):
        if not 0xD800 <= code < 0xE000 and run_alone(normalizer, code, encoded):
            text: Bytes = normalizer.text
            size: Size = normalizer.size
            padding: cython.bint = ignore_padding and size > 2 and text[0] == 0x20 and text[size - 1] == 0x20
            shared[code] = shared_class(text + padding, size - 2 * padding, known)
    return bytes(shared)


def is_independent(normalizer: Normalizer, code: uint32_t) -> bool:
    """Whether every step treats this character on its own, so that text may be cut beside it."""
    encoded = cython.declare(uint8_t[4])
    return run_alone(normalizer, code, encoded) != 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def run_alone(normalizer: Normalizer, code: uint32_t, scratch: cython.pointer[uint8_t]) -> cython.int:
    """Normalize a character, and return whether it was independent at every step, and something is left."""
    normalizer.begin(scratch, encode(code, scratch))
    first: uint32_t = code
    last: uint32_t = code
    index: Size
    for index in range(normalizer.step_count):
        if normalizer.text != scratch:
            first = decode(normalizer.text).code
            last = decode(normalizer.text + step_back(normalizer.text, normalizer.size)).code
        if not cython.cast(Step, normalizer.steps[index]).is_independent(first, last):
            return False
        normalizer.run(index, 0)
        if not normalizer.size:
            return False
    return True


@cython.cfunc
@cython.exceptval(check=False)
def shared_class(text: Bytes, size: Size, classes: View) -> uint8_t:
    shared: uint8_t = 0
    position: Size = 0
    while position < size:
        character: Character = decode(text + position)
        if character.code >= classes.size or (position and classes.data[character.code] != shared):
            return 0
        shared = classes.data[character.code]
        position += character.width
    return shared

"""From IDs to text: all at once, or as they arrive."""

import codecs
import contextlib
import operator
from collections import deque
from collections.abc import Iterable
from typing import Any

from textembed.engine.decoding._decoder import Joiner, NotAnId
from textembed.engine.decoding.steps import ByteFallback, ByteLevel, Spaces, Strip, fallback_byte, run_steps
from textembed.engine.models._model import ADDED, EXISTS, RAW_BYTES, SPECIAL
from textembed.engine.tables import Tables
from textembed.engine.unicode import standins
from textembed.errors import InputError

Ids = Iterable[int]

# What is still to be done to the start of a document: FIRST_TOKEN, plus STRIP for each character to strip.
_FIRST_TOKEN, _STRIP = 1, 2
_EACH_BYTE = "textembed.replace_each_byte"
codecs.register_error(_EACH_BYTE, lambda error: ("\ufffd", error.start + 1))


class Decoder:
    """Takes IDs as any iterable or one-dimensional array of whole numbers. Safe to share between threads."""

    def __init__(self, tables: Tables) -> None:
        decoder, tokens = tables.decoder, tables.tokens
        self._steps = decoder.steps
        self._edits = decoder.edits
        self._stepwise = decoder.stepwise
        self._rewrites = decoder.rewrites_earlier_text
        self._respelled = decoder.respelled
        self._falls_back = isinstance(decoder.to_bytes, ByteFallback)
        self._byte_level = isinstance(decoder.to_bytes, ByteLevel)
        self._joins_by_spaces = isinstance(decoder.steps[0], Spaces)
        self._sentencepiece = decoder.sentencepiece_strip
        strip = decoder.strip or Strip(" ", start=0, stop=0)
        self._stripped = strip.character.encode()
        first_differs = decoder.first_differs or self._sentencepiece in ("first", "all")
        self._start = first_differs * _FIRST_TOKEN + min(strip.start, 1 << 29) * _STRIP
        self._text, self._starts, self._flags = tokens.text, memoryview(tokens.starts).cast("I"), tokens.flags
        self._added = [id for id, _ in tables.added]
        self._joiner = Joiner(decoder.slots, decoder.pool, self._opening)

    def decode_bytes(self, ids: Ids, skip_special: bool = False) -> bytes:
        """The exact bytes, which are not UTF-8 where the IDs hold part of a character."""
        if self._stepwise:
            return self._run_steps(ids, skip_special).encode()
        try:
            return self._joiner.to_bytes(ids, skip_special, self._start)
        except NotAnId, OverflowError:
            return self.decode_bytes(self._checked(ids), skip_special)

    def decode(self, ids: Ids, skip_special: bool = False) -> str:
        """The text, with U+FFFD for bytes that are not UTF-8."""
        if self._stepwise:
            return self._run_steps(ids, skip_special)
        try:
            return self._joiner.to_text(ids, skip_special, self._start, self._byte_level)
        except NotAnId, OverflowError:
            return self.decode(self._checked(ids), skip_special)
        except UnicodeDecodeError:
            # The references differ in how many U+FFFD they give for fallback bytes.
            if self._sentencepiece:
                return self.decode_bytes(ids, skip_special).decode(errors=_EACH_BYTE)
            return self._run_steps(ids, skip_special)

    def stream(self, skip_special: bool = False) -> DecodeStream:
        return DecodeStream(self, skip_special)

    def token_bytes(self, id: int) -> bytes:
        """The text that a token stands for in the middle of a document: b" ring" for "Ġring" and "▁ring"."""
        [id] = self._checked([id])
        if self._flags[id] & ADDED or self._joins_by_spaces:
            return self._stored(id)
        return self._joiner.to_bytes([id], False, 0)

    def all_token_bytes(self) -> list[bytes]:
        """`token_bytes` of every ID, with b"" for one that no token has."""
        texts = self._joiner.texts()
        for id in range(len(texts)) if self._joins_by_spaces else self._added:
            texts[id] = self._stored(id)
        return texts

    def _resume(self, ids: Ids, skip_special: bool, state: int) -> tuple[bytes, int]:
        try:
            return self._joiner.resume(ids, skip_special, state)
        except NotAnId, OverflowError:
            return self._resume(self._checked(ids), skip_special, state)

    def _opening(self, id: int, state: int) -> tuple[bytes, int]:
        """A token's text near the start of a document, and what then remains to be done there."""
        text = self._joiner.to_bytes([id], False, 0)
        token = self._spelled(id)
        if self._sentencepiece:
            kept = text[1:] if token.startswith("▁") else text
            return kept, 0 if (kept if self._sentencepiece == "all" else text) else state
        if state & _FIRST_TOKEN:
            token = run_steps(self._edits, [token, ""])[0]
            byte = fallback_byte(token) if self._falls_back else None
            text = (
                bytes([byte]) if byte is not None else standins.decoded(token) if self._byte_level else token.encode()
            )
        count = state // _STRIP
        kept = text[:count].lstrip(self._stripped) + text[count:]
        return kept, 0 if kept else (count - len(text)) * _STRIP

    def _is_unsettled(self, last: int) -> bool:
        """Whether a stepwise chain may yet change the text up to this ID. A bad fallback byte spoils its run."""
        falls_back = ByteFallback in map(type, self._steps)
        return self._rewrites or (falls_back and fallback_byte(self._spelled(last)) is not None)

    def _run_steps(self, ids: Ids, skip_special: bool) -> str:
        return "".join(run_steps(self._steps, list(map(self._spelled, self._kept(ids, skip_special)))))

    def _kept(self, ids: Ids, skip_special: bool) -> list[int]:
        skipped = SPECIAL if skip_special else 0
        return [id for id in self._checked(ids) if not self._flags[id] & skipped]

    def _stored(self, id: int) -> bytes:
        return bytes(self._text[self._starts[id] : self._starts[id + 1]])

    def _spelled(self, id: int) -> str:
        if id in self._respelled:
            return self._respelled[id]
        return standins.from_bytes(self._stored(id)) if self._flags[id] & RAW_BYTES else self._stored(id).decode()

    def _checked(self, values: Iterable[Any]) -> list[int]:
        """The values as plain ints, or an error about the first that is no token's ID."""
        values = list(_listed(values))
        with contextlib.suppress(NotAnId, OverflowError):
            self._joiner.to_bytes(values, False, 0)
            return values
        ids = []
        for value in values:
            if isinstance(value, bool) or not isinstance(value, int):
                value = _as_int(value)
            if not 0 <= value < len(self._flags):
                shown = f"the ID {value}" if value.bit_length() <= 128 else "an ID"
                raise InputError(f"{shown} is not in the vocabulary, whose IDs run from 0 to {len(self._flags) - 1}")
            if not self._flags[value] & EXISTS:
                raise InputError(f"the ID {value} is not in the vocabulary, which has no token with that number")
            ids.append(int(value))
        return ids


class DecodeStream:
    """Decodes one document as its IDs arrive, and holds back a character until its last byte has come."""

    def __init__(self, decoder: Decoder, skip_special: bool) -> None:
        self._decoder = decoder
        self._skip_special = skip_special
        self._characters = codecs.getincrementaldecoder("utf-8")(_EACH_BYTE if decoder._falls_back else "replace")
        self._state = decoder._start
        # For a stepwise chain: the last few runs of IDs whose text was given, and the IDs that are held back.
        self._context: deque[list[int]] = deque(maxlen=8)
        self._held: list[int] = []

    def step(self, ids: int | Ids) -> str:
        """The text that one more ID, or several, complete. It may be empty."""
        return self._characters.decode(self.step_bytes(ids))

    def step_bytes(self, ids: int | Ids) -> bytes:
        """The bytes of the next IDs, for a caller that joins them itself. Use either this or `step`."""
        is_several = type(ids) is not int and isinstance(ids, Iterable) and getattr(ids, "ndim", 1) != 0
        several: Any = ids if is_several else [ids]
        if self._decoder._stepwise:
            self._held += self._decoder._kept(several, self._skip_special)
            return self._release(final=False).encode()
        data, self._state = self._decoder._resume(several, self._skip_special, self._state)
        return data

    def finish(self) -> str:
        """What is still held back: U+FFFD if the document ends inside a character. A new document may follow."""
        text = self._characters.decode(self._release(final=True).encode(), final=True)
        self._state = self._decoder._start
        self._context.clear()
        return text

    def _release(self, *, final: bool) -> str:
        """The text that the held IDs add to that of their context."""
        if not self._held or (not final and self._decoder._is_unsettled(self._held[-1])):
            return ""
        context = [id for run in self._context for id in run]
        given, text = self._decoder.decode(context), self._decoder.decode(context + self._held)
        if not final and (text.endswith("\ufffd") or len(text) <= len(given)):
            return ""
        self._context.append(self._held)
        self._held = []
        return text[len(given) :]


def _listed(ids: Any) -> Iterable[Any]:
    if isinstance(ids, str | bytes | bytearray | dict | set) or not isinstance(ids, Iterable):
        raise InputError(f"IDs come as a list or an array of whole numbers, not as {type(ids).__name__}")
    if (dimensions := getattr(ids, "ndim", 1)) != 1:
        raise InputError(f"these IDs have {dimensions} dimensions; decode one document, a flat list, at a time")
    return ids.tolist() if hasattr(ids, "tolist") else ids


def _as_int(value: Any) -> int:
    plain = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(plain, (list, tuple)):
        raise InputError("these IDs are nested; decode one document, a flat list, at a time")
    if isinstance(plain, bool) or not hasattr(plain, "__index__"):
        raise InputError(f"{plain!r:.60} is not an ID: IDs are whole numbers, of an integer type")
    return operator.index(plain)

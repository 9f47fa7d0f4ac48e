"""From renderings to IDs and masks."""

from array import array
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from textembed.chat._encoder import RenderingEncoder
from textembed.chat._layout import Rendering
from textembed.chat._traced import MIXED, TEMPLATE  # type: ignore[attr-defined]
from textembed.chat.masks import Span
from textembed.engine.encoding._memo import Memo
from textembed.engine.encoding._offsets import OffsetEncoder
from textembed.engine.encoding.encoders import Walkers, id_size
from textembed.engine.pretokenizers._added_tokens import (  # type: ignore[attr-defined]
    LSTRIP,
    RSTRIP,
    SINGLE_WORD,
    SPECIAL,
    AddedTokens,
)
from textembed.engine.tables import Tables
from textembed.errors import InputError
from textembed.ids.block import IdBlock, as_ids

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


_START, _END = itemgetter(0), itemgetter(1)
_FLAGS = {"special": SPECIAL, "lstrip": LSTRIP, "rstrip": RSTRIP, "single_word": SINGLE_WORD}


class RenderingEncoders(Walkers):
    """Lends each thread an encoder, and one with offsets for edges that are not at a safe cut."""

    tables: Tables

    def __init__(self, tokenizer: "Tokenizer", allow_special: bool) -> None:
        super().__init__(tokenizer._tables, allow_special=allow_special)
        self._tokenizer = tokenizer
        self.memo = (tokenizer._encoders or tokenizer._make_encoders())[allow_special].memo
        self._finder = self.tables.pretokenizer.raw_tokens.make(allow_special=True)
        self._guarded = bytearray(0 if allow_special else tokenizer.size)
        for id in () if allow_special else tokenizer.special_ids:
            self._guarded[id] = 1
        # A few vocabularies look for special tokens in normalized text, whose bytes no longer line up with who wrote
        # them. The template's are then looked for in raw text, and that is compared with allowing them all.
        self._permissive = None
        if not allow_special and self.tables.pretokenizer.normalized_tokens.has_special:
            self._finder, self._permissive = _finder_with_all_specials(self.tables), RenderingEncoders(tokenizer, True)

    def make(self) -> tuple[RenderingEncoder, "_Windows"]:
        tables, allow_special = self.tables, self.allow_special
        common: dict[str, Any] = {"id_size": id_size(tables.size), "markers": ([], [])}
        encoder = RenderingEncoder(
            (self._finder, *self.stages()[1:]),
            tables.model.make(tables.tokens, allow_special=allow_special),
            self.memo,
            safe_cuts=self._cuts.make(self._cuts.blocks) if self._cuts else None,
            guarded=bytes(self._guarded),
            **common,
        )
        stages = None, None, None, tables.pretokenizer.make(allow_special=allow_special, track=True)
        model = tables.model.make(tables.tokens, allow_special=allow_special)
        return encoder, _Windows(OffsetEncoder(stages, model, Memo(), trims=False, keeps_prefix=False, **common))

    def check(self, rendering: Rendering) -> None:
        """Refuse a special token in text that a template has blended with a message's beyond telling apart."""
        if MIXED in rendering.sources and self._finder and not self.allow_special:
            for start, end, id in self._finder.find_all(rendering.text):
                if self._guarded[id] and MIXED in rendering.sources[start:end]:
                    raise InputError(
                        f"cannot tell whether the chat template or a message wrote {self._tokenizer.token(id)}, "
                        "since the template reformats the two together"
                    )

    def encode(self, renderings: list[Rendering], spans: list[list[Span]], skip_unknown: bool) -> IdBlock:
        encoded = self._encode(renderings, spans, skip_unknown)
        if self._permissive is None:
            return encoded
        if bytes(self._permissive.encode(renderings, [[]] * len(spans), skip_unknown).ids) == bytes(encoded.ids):
            return encoded
        permitted = self._permissive.encode(renderings, spans, skip_unknown)
        chosen = [
            guarded if guarded[0] == free[0] or self._spells_special(rendering) else free
            for rendering, guarded, free in zip(renderings, encoded.masked(), permitted.masked(), strict=True)
        ]
        ids, masks = zip(*chosen, strict=True)
        block = IdBlock(as_ids(b"".join(ids), encoded.ids.itemsize), memoryview(array("q", accumulate(map(len, ids)))))
        block.mask, block.unknown = memoryview(b"".join(masks)), encoded.unknown
        return block

    def _encode(self, renderings: list[Rendering], spans: list[list[Span]], skip_unknown: bool) -> IdBlock:
        encoder, windows = kernels = self.take()
        ids, ends, mask, unknown = encoder.encode_renderings(renderings, spans, skip_unknown, windows.count_before)
        self.give_back(kernels, sum(len(rendering.text) for rendering in renderings))
        block = IdBlock(as_ids(ids, id_size(self.tables.size)), memoryview(ends).cast("q"))
        block.mask, block.unknown = memoryview(mask), unknown
        return block

    def _spells_special(self, rendering: Rendering) -> bool:
        """Whether, with all special tokens allowed, one would come from text that is not the template's."""
        text = rendering.text.decode()
        ids, offsets = self._tokenizer.encode_with_offsets(text, allow_special=True, template=False, unknown="skip")
        character = byte = 0
        for id, (start, end) in zip(ids, offsets, strict=True):
            spelling = text[start:end].strip()
            if self._guarded[id] and (id != self._tokenizer.unknown_id or spelling == self._tokenizer.token(id)):
                start = text.index(spelling, start)
                character, byte = start, byte + len(text[character:start].encode())
                if set(rendering.sources[byte : byte + len(spelling.encode())]) - {TEMPLATE}:
                    return True
        return False


class _Windows:
    """Counts the IDs before an edge that is not at a safe cut. A token with any trained text is trained on."""

    def __init__(self, encoder: OffsetEncoder) -> None:
        self._offsets = lru_cache(1)(lambda text, place: encoder.encode_with_offsets(text, False, True, place)[1])
        # Most windows are a newline and a reply's first word, and so come again and again.
        self._remembered = lru_cache(1 << 14)(self._count)

    def count_before(self, window: bytes, place: int, position: int, is_start: bool) -> int:
        return (self._remembered if len(window) < 32 else self._count)(window, place, position, is_start)

    def _count(self, window: bytes, place: int, position: int, is_start: bool) -> int:
        offsets, edge = self._offsets(window.decode(), place), len(window[:position].decode())
        return bisect_right(offsets, edge, key=_END) if is_start else bisect_left(offsets, edge, key=_START)


def _finder_with_all_specials(tables: Tables) -> AddedTokens | None:
    """For raw text, also of the special tokens that the vocabulary looks for only after normalizing."""
    from textembed.engine.pretokenizers.compiling import compile_finder
    from textembed.spec import AddedToken

    raw, normalized = (
        dict(zip(entries[2::4], entries[3::4], strict=True))
        for finder in (tables.pretokenizer.raw_tokens, tables.pretokenizer.normalized_tokens)
        for entries in [array("I", bytes(finder.entries))]
    )
    flags = raw | {id: each for id, each in normalized.items() if each & SPECIAL}
    tokens = [
        AddedToken(id=id, content=content, **{name: bool(flags[id] & flag) for name, flag in _FLAGS.items()})
        for id, content in tables.added
        if id in flags
    ]
    return compile_finder([token.content.encode() for token in tokens], tokens).make(allow_special=True)

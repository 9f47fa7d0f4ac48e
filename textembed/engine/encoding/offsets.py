"""Encode text, and tell which characters each token came from."""

from textembed.engine.encoding._encoder import UnrepresentableError
from textembed.engine.encoding._memo import Memo
from textembed.engine.encoding._offsets import OffsetEncoder
from textembed.engine.encoding.encoders import id_size, unrepresentable
from textembed.engine.models.loading import make_model
from textembed.engine.pretokenizers.loading import make_added_tokens, make_pretokenizer
from textembed.engine.tables import Tables
from textembed.errors import lone_surrogate
from textembed.support.scalars import plain

# Origins take 16 bytes for each byte of text, so an encoder that has seen a longer text is not kept.
LONGEST_BEFORE_REUSE = 1 << 18


class OffsetEncoders:
    """Lends each thread an encoder, as `Encoders` does."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._idle: dict[bool, list[OffsetEncoder]] = {False: [], True: []}

    def encode(
        self, text: str, allow_special: bool, template: bool, skip_unknown: bool
    ) -> tuple[list[int], list[tuple[int, int]]]:
        idle = self._idle[allow_special]
        try:
            encoder = idle.pop()
        except IndexError:
            encoder = self._make(allow_special)
        try:
            encoded = encoder.encode_with_offsets(plain(text), template, skip_unknown)
        except UnrepresentableError as error:
            raise unrepresentable(error) from None
        except UnicodeEncodeError as error:
            raise lone_surrogate("the text", text[error.start], error.start) from None
        if len(text) <= LONGEST_BEFORE_REUSE:
            idle.append(encoder)
        return encoded

    def _make(self, allow_special: bool) -> OffsetEncoder:
        tables, settings = self._tables, self._tables.settings
        added = make_added_tokens(tables, allow_special=allow_special)
        return OffsetEncoder(
            (added, None, None, make_pretokenizer(tables, allow_special=allow_special, track=True)),
            make_model(tables, allow_special=allow_special),
            Memo(),
            id_size=id_size(settings["size"]),
            markers=tuple(settings["markers"]),
            **settings["offsets"],
        )

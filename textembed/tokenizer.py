"""The Tokenizer: a vocabulary of any family, ready to encode and decode."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from textembed.engine.cache import cached_tables, content_key
from textembed.engine.encoding._encoder import allows_special, encode_text, skips_unknown, with_shortcut
from textembed.engine.encoding.encoders import Encoders, OffsetEncoders, id_size
from textembed.engine.models._model import RAW_BYTES
from textembed.errors import VocabularyError
from textembed.support.inputs import saving, tracked
from textembed.vocab.locate import locate

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from textembed.chat.encoding import Chats, EncodedChat
    from textembed.chat.options import ChatOptions
    from textembed.corpus import CorpusLike, Progress
    from textembed.engine.decoding.decoder import Decoder, DecodeStream
    from textembed.engine.tables import Tables
    from textembed.ids.batch import Batch
    from textembed.ids.block import IdBlock
    from textembed.ids.length_limit import LengthLimit
    from textembed.ids.stream import BlockEncoder
    from textembed.native._lexicon import Lexicon
    from textembed.spec import Side, Spec
    from textembed.support.files import StrPath

Unknown = Literal["token", "skip"]


class Tokenizer:
    """Turns text into IDs and back. It is safe to share between threads, to pickle, and to use after a fork.

    Every way to encode takes the same options:

    - `allow_special`: let text such as "<|endoftext|>" give a special token's ID. Otherwise it is ordinary text.
    - `template`: add the vocabulary's markers, such as [CLS] and [SEP].
    - `unknown`: text with no token becomes the unknown token. Where there is none, it is an error, or with
      "skip" it is dropped.

    `encode`, `encode_pair` and `encode_batch` also take a limit: a document of more than `max_len` IDs is an error,
    or with `truncate` is cut. It keeps its markers, and loses tokens on `truncate_side`, by default the model's.
    """

    def __init__(
        self,
        name: str,
        source: Spec | tuple[bytes, ...],
        pattern: str | None = None,
        settings: dict[str, bytes] | None = None,
    ) -> None:
        """Use `load`. The members with an underscore serve the rest of textembed."""
        self.name = name
        self._source = source
        self._pattern = pattern
        self._settings = settings or {}
        # By `allow_special`. No cached_property, which would be slow enough to show in a short `encode`.
        self._encoders: tuple[Encoders, Encoders] | None = None

    @classmethod
    @tracked
    def load(cls, source: StrPath | None = None, *, pattern: str | None = None) -> Self:
        """Open a vocabulary file, a model's folder, or a name such as "gpt2" or "cl100k_base".

        None stands for TEXTEMBED_VOCAB, else ./vocab.json, else the built-in vocabulary. `pattern` is for a
        tiktoken rank file that textembed does not know.
        """
        found = locate(source)
        tokenizer = cls(found.name, tuple(found.read()), pattern, found.read_settings())
        tokenizer._tables  # noqa: B018 (a bad vocabulary is reported now, not at the first text)
        return tokenizer

    @classmethod
    def _from_spec(cls, spec: Spec, name: str = "vocabulary") -> Self:
        """A tokenizer for a description made in code. It is compiled when it is first used."""
        return cls(name, spec)

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write a `tokenizer.json`. An existing file is replaced only with `force`."""
        from textembed.support.outputs import atomic_write
        from textembed.vocab.tokenizer_json import to_json

        with saving(self), atomic_write(path, force=force) as file:
            file.write(to_json(self._spec).encode())

    def save_pretrained(self, folder: StrPath, *, force: bool = False) -> None:
        """Write a folder that transformers' `AutoTokenizer` loads with the same IDs, roles and chat templates."""
        from textembed.vocab.config.writing import write_pretrained

        with saving(self):
            write_pretrained(self._spec, folder, force=force)

    # Encoding

    @with_shortcut
    def encode(
        self,
        text: str,
        *,
        allow_special: bool = False,
        template: bool = True,
        unknown: Unknown = "token",
        max_len: int | None = None,
        truncate: bool = False,
        truncate_side: Side | None = None,
    ) -> list[int]:
        """The IDs of one document."""
        encoders = self._encoders or self._make_encoders()
        limit = self._length_limit(template, max_len, truncate, truncate_side)
        ids = encode_text(encoders, text, allow_special, template, unknown)
        return limit.apply_to_list(ids, "the text") if limit else ids

    def encode_pair(
        self,
        first: str,
        second: str,
        *,
        allow_special: bool = False,
        template: bool = True,
        unknown: Unknown = "token",
        max_len: int | None = None,
        truncate: bool = False,
        truncate_side: Side | None = None,
    ) -> tuple[list[int], list[int]]:
        """The IDs of two texts in the vocabulary's template for a pair, and each ID's type."""
        from textembed.ids.block import one_document
        from textembed.ids.pairs import PairJoiner

        texts = (
            self.encode(text, allow_special=allow_special, template=False, unknown=unknown) for text in (first, second)
        )
        pair, types, _ = PairJoiner(self, template, max_len, truncate, truncate_side).join(*map(one_document, texts))
        return pair.ids.tolist(), types.tolist()

    def encode_with_offsets(
        self, text: str, *, allow_special: bool = False, template: bool = True, unknown: Unknown = "token"
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The IDs of one document, and for each the `(start, end)` of the characters that it came from.

        Tokens that share a character both span it, and a marker has `(0, 0)`.
        """
        return self._offset_encoders[allows_special(allow_special)].encode(text, template, skips_unknown(unknown))

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        pairs: Iterable[str] | None = None,
        allow_special: bool = False,
        template: bool = True,
        unknown: Unknown = "token",
        max_len: int | None = None,
        truncate: bool = False,
        truncate_side: Side | None = None,
        threads: int | None = None,
    ) -> Batch:
        """The IDs of many documents, as flat NumPy arrays that can be indexed by document.

        `pairs` has a second text for each, which is joined to it as by `encode_pair`.
        """
        from textembed.ids.batch import encode_texts, join_pairs

        options = allow_special, template and pairs is None, unknown
        if pairs is None:
            limit = self._length_limit(template, max_len, truncate, truncate_side)
            return encode_texts(self, texts, options, threads, limit)
        from textembed.ids.pairs import PairJoiner

        joiner = PairJoiner(self, template, max_len, truncate, truncate_side)
        return join_pairs(joiner, *(encode_texts(self, side, options, threads) for side in (texts, pairs)))

    def encode_corpus(
        self,
        corpus: CorpusLike,
        *,
        allow_special: bool = False,
        template: bool = True,
        unknown: Unknown = "token",
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[IdBlock]:
        """Stream files of any size, a block at a time and in order."""
        from textembed.corpus import as_corpus
        from textembed.ids.stream import BlockEncoder

        encoder = BlockEncoder(self, allow_special, template, unknown)
        return encoder.map(lambda ids, _: ids, as_corpus(corpus), threads, progress)

    def encode_chat(
        self,
        messages: Sequence[Any],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        generation_prompt: bool | None = None,
        chat_template: str | None = None,
        allow_special: bool = False,
        unknown: Unknown = "token",
        **variables: Any,
    ) -> EncodedChat:
        """Apply the model's chat template, or the text of another, and give its `text`, `ids` and `loss_mask`.

        By default, a generation prompt is added unless the last message is the assistant's. `variables` go to the
        template. Only the template can write a special token, unless `allow_special`.
        """
        encoder = self._chats.encoder(chat_template, variables, generation_prompt, allow_special, unknown, tools)
        return encoder.encode(messages)

    def encode_chats(
        self,
        conversations: Iterable[Sequence[Any] | Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        generation_prompt: bool | None = None,
        chat_template: str | None = None,
        allow_special: bool = False,
        unknown: Unknown = "token",
        threads: int | None = None,
        **variables: Any,
    ) -> list[EncodedChat]:
        """`encode_chat` for each list of messages, or record with `messages`, or with `prompt` and `completion`."""
        encoder = self._chats.encoder(chat_template, variables, generation_prompt, allow_special, unknown, tools)
        return encoder.encode_all(conversations, threads)

    def _block_encoder(
        self,
        allow_special: bool,
        template: bool,
        unknown: str,
        chat: ChatOptions | bool | None = None,
        masks: bool = True,
    ) -> BlockEncoder:
        if chat:
            from textembed.chat.blocks import ChatBlockEncoder

            return ChatBlockEncoder(self, chat, allow_special, unknown, masks)
        from textembed.ids.stream import BlockEncoder

        return BlockEncoder(self, allow_special, template, unknown)

    @cached_property
    def _chats(self) -> Chats:
        from textembed.chat.encoding import Chats

        return Chats(self)

    def _length_limit(
        self, template: bool, max_len: int | None, truncate: bool, side: Side | None
    ) -> LengthLimit | None:
        if max_len is None and not truncate and side is None:
            return None
        from textembed.ids.length_limit import length_limit

        return length_limit(self, max_len, truncate, side, self.markers if template else ((), ()))

    def _make_encoders(self) -> tuple[Encoders, Encoders]:
        self._encoders = Encoders(self._tables, allow_special=False), Encoders(self._tables, allow_special=True)
        return self._encoders

    @cached_property
    def _offset_encoders(self) -> tuple[OffsetEncoders, OffsetEncoders]:
        return OffsetEncoders(self._tables, allow_special=False), OffsetEncoders(self._tables, allow_special=True)

    # Decoding

    def decode(self, ids: Iterable[int], *, skip_special: bool = False) -> str:
        """The text of one document's IDs, with U+FFFD for any part of a character."""
        return self._decoder.decode(ids, skip_special)

    def decode_batch(self, documents: Iterable[Iterable[int]], *, skip_special: bool = False) -> list[str]:
        """The text of each document, from a Batch, a `(B, T)` array or a list of lists."""
        decode = self._decoder.decode
        return [decode(ids, skip_special) for ids in documents]

    def decode_bytes(self, ids: Iterable[int], *, skip_special: bool = False) -> bytes:
        """The exact bytes of one document's IDs."""
        return self._decoder.decode_bytes(ids, skip_special)

    def decode_stream(self, *, skip_special: bool = False) -> DecodeStream:
        """A decoder for IDs that arrive one by one. It holds back a character until its last byte has come."""
        return self._decoder.stream(skip_special)

    @cached_property
    def _decoder(self) -> Decoder:
        from textembed.engine.decoding.decoder import Decoder

        return Decoder(self._tables)

    # Tokens

    def token(self, id: int) -> str | None:
        """A token as the vocabulary spells it ("Ġring"), or None if there is none with this ID."""
        from textembed.engine.unicode import standins

        flags = self._tables.tokens.flags[id] if 0 <= id < self.size else 0
        if not flags:
            return None
        return standins.from_bytes(self._lexicon[id]) if flags & RAW_BYTES else self._lexicon[id].decode()

    def token_id(self, token: str) -> int | None:
        """The ID of a token as the vocabulary spells it, or None."""
        from textembed.engine.unicode import standins

        if token in self._added:
            return self._added[token]
        try:
            return self._lexicon.number(standins.to_bytes(token) if self._tables.byte_level else token.encode())
        except UnicodeEncodeError:
            return None

    def token_bytes(self, id: int) -> bytes:
        """The text that a token stands for: b" ring" for "Ġring"."""
        return self._decoder.token_bytes(id)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return self._tables.tokens.lexicon()

    @cached_property
    def _added(self) -> dict[str, int]:
        return {content: id for id, content in self._tables.added}

    # What the vocabulary is

    @cached_property
    def _spec(self) -> Spec:
        """The whole description, parsed when it is first asked for."""
        return self._read_spec()

    def _read_spec(self) -> Spec:
        if not isinstance(self._source, tuple):
            return self._source
        from textembed.vocab.reading import read_spec

        return read_spec(self._source, self.name, pattern=self._pattern, settings=self._settings)

    @cached_property
    def _tables(self) -> Tables:
        """The compiled vocabulary, from the cache where it came from files."""
        return cached_tables(self._digest, self._compile) if isinstance(self._source, tuple) else self._compile()

    def _compile(self) -> Tables:
        from textembed.engine.compiler import compile_spec

        # A large vocabulary's spec takes 50 MB, so it is kept only if it has been asked for.
        spec = vars(self).get("_spec") or self._read_spec()
        try:
            return compile_spec(spec)
        except VocabularyError as error:
            raise VocabularyError(f"cannot use the vocabulary {self.name}: {error}") from None

    @cached_property
    def _digest(self) -> str:
        """A hash of the source, which changes with anything that could change an ID."""
        source = self._source if isinstance(self._source, tuple) else (repr(self._source).encode(),)
        return content_key([*source, *self._settings.values(), repr((self._pattern, *self._settings)).encode()])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of which token has which ID. It survives saving and converting, so tables and ID files hold it."""
        return self._tables.fingerprint

    @cached_property
    def size(self) -> int:
        """`V`: the highest ID + 1."""
        return self._tables.size if isinstance(self._source, tuple) else self._source.size

    @cached_property
    def dtype(self) -> Literal["uint16", "uint32"]:
        """The narrowest type that holds every ID."""
        return "uint16" if id_size(self.size) == 2 else "uint32"

    @property
    def pad_id(self) -> int | None:
        return self._tables.pad_id

    @property
    def start_id(self) -> int | None:
        """The token that starts a document (BOS). Only `markers` says whether encoding adds it."""
        return self._tables.start_id

    @property
    def end_id(self) -> int | None:
        """The token that ends a document."""
        return self._tables.end_id

    @property
    def unknown_id(self) -> int | None:
        return self._tables.model.unknown_id

    @property
    def roles(self) -> dict[str, str]:
        """Special tokens by the names that chat templates know them by, such as {"eos_token": "</s>"}."""
        return dict(self._tables.roles)

    @property
    def pad_side(self) -> Side:
        return self._tables.pad_side

    @property
    def truncate_side(self) -> Side:
        """The side from which a document that is too long loses tokens."""
        return self._tables.truncate_side

    @property
    def chat_templates(self) -> dict[str, str]:
        """The model's Jinja templates by name: "default", and perhaps "tool_use" or others."""
        return dict(self._tables.chat_templates)

    @property
    def chat_template(self) -> str | None:
        return self.chat_templates.get("default")

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(self._tables.special_ids)

    @property
    def markers(self) -> tuple[list[int], list[int]]:
        """The IDs that the template puts before a document, and after it."""
        before, after = self._tables.markers
        return list(before), list(after)

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"<Tokenizer {self.name!r} of {self.size:,} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self._source, self._pattern, self._settings)

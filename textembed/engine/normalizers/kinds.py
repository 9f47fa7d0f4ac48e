"""The normalizers that a spec can hold. In `tokenizer.json`, each is its class's name and its fields, or their "key".

A new one is a class here and a case in `compiling.py`. If no step in `loading.py` does its work, it brings its own.
"""

from dataclasses import field
from typing import Literal

from textembed.spec import Replace
from textembed.support.frozen import frozen


@frozen
class CharacterRule:
    """A normalizer that has no settings."""

    name: Literal["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]


@frozen
class BertNormalizer:
    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True


@frozen
class Prepend:
    text: str = field(metadata={"key": "prepend"})


@frozen
class Strip:
    left: bool = field(default=True, metadata={"key": "strip_left"})
    right: bool = field(default=True, metadata={"key": "strip_right"})


@frozen
class Precompiled:
    """SentencePiece's character map, applied grapheme by grapheme as `tokenizers` does."""

    charsmap: bytes = field(metadata={"key": "precompiled_charsmap"})


@frozen
class SentencePieceNormalizer:
    """The whole normalizer of a `.model` file, applied as `sentencepiece` does. It writes spaces as "▁"."""

    charsmap: bytes = b""
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    # Pieces that pass through unchanged, the longest first. As normalized added tokens they are matched as spelled.
    user_defined: tuple[str, ...] = ()


Normalizer = CharacterRule | BertNormalizer | Replace | Prepend | Strip | Precompiled | SentencePieceNormalizer

"""Normalizers, pre-tokenizers and decoders, both ways.

A component's JSON is its class's fields under a "type": Digits(True) is {"type": "Digits", "individual_digits": true}.
"""

import binascii
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from textembed import spec
from textembed.engine.normalizers import kinds
from textembed.engine.patterns import published as patterns
from textembed.errors import UsageError, VocabularyError
from textembed.vocab.checks import shown
from textembed.vocab.fields import REQUIRED, Fields

# Published pipelines have under ten steps; the calculator preset has some dozens.
MAX_STEPS = 1000

_TYPE_NAMES: dict[type, str] = {spec.WordPieceDecoder: "WordPiece", spec.StripDecoder: "Strip"}
_SINGLE_CHARACTERS = {(spec.Metaspace, "replacement"), (spec.StripDecoder, "content")}


class Stage:
    """One of the file's slots: its key, the key of a Sequence's members, and the classes that may fill it."""

    def __init__(self, key: str, members_key: str, classes: Any) -> None:
        self.key = key
        self.members_key = members_key
        self.classes = {name: kind for kind in get_args(classes) for name in _type_names(kind)}

    def read(self, root: Fields) -> tuple[Any, ...]:
        return tuple(map(self._read_step, flatten(root, self.key, self.members_key)))

    def write(self, steps: Sequence[Any]) -> dict[str, Any] | None:
        members = list(map(_write_step, steps))
        if len(members) > 1:
            return {"type": "Sequence", self.members_key: members}
        return members[0] if members else None

    def _read_step(self, node: Fields) -> Any:
        name = node.get("type", str)
        if name == "CharDelimiterSplit" and self.key == "pre_tokenizer":
            return spec.Split(spec.Pattern(read_character(node, "delimiter")), "Removed")
        if name not in self.classes:
            raise lacking(self.key, name)
        kind = self.classes[name]
        values = {
            field.name: name if field.name == "name" else _read_field(node, kind, field)
            for field in dataclasses.fields(kind)
        }
        if kind is spec.Metaspace and not node.get("add_prefix_space", bool, True):
            # Files from before `prepend_scheme` say it this way.
            values["prepend_scheme"] = node.choice("prepend_scheme", ("never",), "never")
        return kind(**values)


def flatten(root: Fields, key: str, members_key: str) -> Iterator[Fields]:
    """The steps in a slot, with Sequences opened."""
    waiting = [root.child(key)] if root.has(key) else []
    for _ in range(MAX_STEPS):
        if not waiting:
            return
        node = waiting.pop()
        if node.get("type", str) == "Sequence":
            node.get(members_key, list)
            waiting.extend(reversed(list(node.children(members_key))))
        else:
            yield node
    raise VocabularyError(f"its {key} has more than {MAX_STEPS} steps")


def lacking(key: str, name: str) -> VocabularyError:
    return VocabularyError(f"it needs the {key.replace('_', '-')} {shown(name)}, which textembed does not have")


def read_character(node: Fields, key: str) -> str:
    if len(node.get(key, str)) != 1:
        raise node.wrong(key, "one character")
    return node.get(key, str)


def _type_names(kind: type) -> tuple[str, ...]:
    if kind in (kinds.SentencePieceNormalizer, spec.SentencePieceDecoder):
        return ()
    return get_args(kind.__annotations__.get("name")) or (_TYPE_NAMES.get(kind, kind.__name__),)


def _read_field(node: Fields, kind: type, field: dataclasses.Field[Any]) -> Any:
    key = field.metadata.get("key", field.name)
    default = REQUIRED if field.default is dataclasses.MISSING else field.default
    if (kind, field.name) in _SINGLE_CHARACTERS:
        return read_character(node, key)
    if field.type is spec.Pattern:
        return _read_pattern(node.child(key))
    if field.type is bytes:
        try:
            return binascii.a2b_base64(node.get(key, str), strict_mode=True)
        except ValueError:
            raise node.wrong(key, "base64") from None
    if field.type == bool | None:
        return node.get(key, bool, None)
    if isinstance(field.type, type):
        return node.get(key, field.type, default)
    return node.choice(key, get_args(field.type), default)


def _read_pattern(node: Fields) -> spec.Pattern:
    if node.has("String"):
        return spec.Pattern(node.get("String", str))
    if not isinstance(node.raw.get("Regex"), dict):
        return spec.Pattern(node.get("Regex", str), is_regex=True)
    # Schema 2.0 names the dialect; fancy_regex is tiktoken's.
    regex = node.child("Regex").get("pattern", str)
    if node.child("Regex").choice("syntax", ("oniguruma", "fancy_regex")) == "fancy_regex":
        try:
            regex = patterns.translate(regex)
        except UsageError as error:
            raise VocabularyError(f"{node.where}: {str(error).removesuffix('.')}") from None
    return spec.Pattern(regex, is_regex=True)


def _write_step(step: Any) -> dict[str, Any]:
    kind = type(step)
    node: dict[str, Any] = {"type": getattr(step, "name", None) or _type_names(kind)[0]}
    for field in dataclasses.fields(step):
        value = getattr(step, field.name)
        if isinstance(value, spec.Pattern):
            value = {"Regex" if value.is_regex else "String": value.text}
        elif isinstance(value, bytes):
            value = binascii.b2a_base64(value, newline=False).decode()
        if field.name != "name":
            node[field.metadata.get("key", field.name)] = value
    if kind is spec.ByteLevel:
        # Required, though only the post-processor of this name reads it.
        node["trim_offsets"] = True
    return node


NORMALIZERS = Stage("normalizer", "normalizers", kinds.Normalizer)
PRE_TOKENIZERS = Stage("pre_tokenizer", "pretokenizers", spec.PreTokenizer)
DECODERS = Stage("decoder", "decoders", spec.Decoder)

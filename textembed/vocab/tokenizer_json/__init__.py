"""Hugging Face's `tokenizer.json`. Schemas 1.0 and 2.0 are read; 1.0, which every release opens, is written."""

import json
from dataclasses import replace
from typing import Any

from textembed.errors import VocabularyError
from textembed.spec import BPE, Spec
from textembed.vocab.fields import Fields
from textembed.vocab.merge_lists import merges_of_ranks
from textembed.vocab.sentencepiece_models import without_sentencepiece
from textembed.vocab.tokenizer_json.added_tokens import read_added_tokens, write_added_tokens
from textembed.vocab.tokenizer_json.components import DECODERS, NORMALIZERS, PRE_TOKENIZERS
from textembed.vocab.tokenizer_json.models import Lines, read_model, write_model
from textembed.vocab.tokenizer_json.schema2 import reassemble
from textembed.vocab.tokenizer_json.settings import KEY, write_settings
from textembed.vocab.tokenizer_json.templates import read_template, write_template

# Anything shorter than this stays on one line.
WIDTH = 140


def from_json(root: Fields) -> Spec:
    """Its stored truncation and padding are never applied."""
    version = root.choice("version", ("1.0", "2.0"), "1.0")
    pre_tokenizers = PRE_TOKENIZERS.read(root)
    model = read_model(root.child("model"))
    spec = Spec(
        model,
        added_tokens=read_added_tokens(root, model),
        normalizers=NORMALIZERS.read(root),
        pre_tokenizers=reassemble(root, pre_tokenizers) if version == "2.0" else pre_tokenizers,
        template=read_template(root),
        decoders=DECODERS.read(root),
    )
    _check_markers(spec)
    return spec


def _check_markers(spec: Spec) -> None:
    markers = {item for item in spec.template.single + spec.template.pair if isinstance(item, int)}
    if others := markers - {token.id for token in spec.added_tokens}:
        for id in others.difference(spec.model.vocab.values()):
            raise VocabularyError(f"its template adds the ID {id}, which no token has")


def to_json(spec: Spec) -> str:
    """With a line for each token and each merge. Raises VocabularyError if no such file would give the same IDs."""
    try:
        spec = without_sentencepiece(spec)
        model = spec.model
        if isinstance(model, BPE) and model.merges is None:
            model = replace(model, merges=merges_of_ranks(model), ranks=None)
        added_tokens, model = write_added_tokens(spec.added_tokens, model)
    except VocabularyError as error:
        raise VocabularyError(
            f"as a tokenizer.json, this vocabulary would give other IDs: {error}; keep using its own file"
        ) from None
    settings = write_settings(spec, spec.roles)
    root = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added_tokens,
        "normalizer": NORMALIZERS.write(spec.normalizers),
        "pre_tokenizer": PRE_TOKENIZERS.write(spec.pre_tokenizers),
        "post_processor": write_template(spec),
        "decoder": DECODERS.write(spec.decoders),
        "model": ({KEY: settings} if settings else {}) | write_model(model),
    }
    return "".join([*_indented(root, "\n"), "\n"])


def _indented(value: Any, new_line: str) -> list[str]:
    """In parts, so that the long ones are not copied at each level. `new_line` has the margin."""
    if isinstance(value, Lines):
        brackets, text = value
        if len(text) - len(",\n") * text.count("\n") <= WIDTH:
            return [brackets[0], text.replace("\n", " "), brackets[1]]
        members = [[text.replace("\n", new_line + "  ")]]
    elif isinstance(value, dict):
        brackets = "{}"
        members = [[*_indented(key, ""), ": ", *_indented(each, new_line + "  ")] for key, each in value.items()]
    elif isinstance(value, list):
        brackets, members = "[]", [_indented(each, new_line + "  ") for each in value]
    else:
        return [json.dumps(value, ensure_ascii=False)]
    if sum(len(part) for member in members for part in member) <= WIDTH:
        return [brackets[0], ", ".join(map("".join, members)), brackets[1]]
    parts = [part for member in members for part in (",", new_line + "  ", *member)]
    return [brackets[0], *parts[1:], new_line, brackets[1]]

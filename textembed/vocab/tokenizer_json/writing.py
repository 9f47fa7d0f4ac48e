"""From a spec to `tokenizer.json`, schema 1.0, with a line for each token and each merge."""

import json
from dataclasses import replace
from typing import Any

from textembed.errors import VocabularyError
from textembed.spec import BPE, Spec
from textembed.vocab.merge_lists import merges_of_ranks
from textembed.vocab.sentencepiece_models import without_sentencepiece
from textembed.vocab.tokenizer_json.added_tokens import write_added_tokens
from textembed.vocab.tokenizer_json.components import DECODERS, NORMALIZERS, PRE_TOKENIZERS
from textembed.vocab.tokenizer_json.models import Lines, write_model
from textembed.vocab.tokenizer_json.settings import KEY, write_settings
from textembed.vocab.tokenizer_json.templates import write_template

# Anything shorter than this stays on one line.
WIDTH = 140


def to_json(spec: Spec) -> str:
    """Raises VocabularyError if no such file would give the same IDs."""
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
    return _indented(root, "") + "\n"


def _indented(value: Any, margin: str) -> str:
    inner = margin + "  "
    if isinstance(value, Lines):
        brackets, lines = value
    elif isinstance(value, dict):
        brackets, lines = "{}", [f"{_indented(key, '')}: {_indented(each, inner)}" for key, each in value.items()]
    elif isinstance(value, list):
        brackets, lines = "[]", [_indented(each, inner) for each in value]
    else:
        return json.dumps(value, ensure_ascii=False)
    if sum(map(len, lines)) <= WIDTH:
        return brackets[0] + ", ".join(lines) + brackets[1]
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{margin}{brackets[1]}"

"""Hugging Face's `tokenizer.json`. Schemas 1.0 and 2.0 are read; 1.0, which every release opens, is written."""

from textembed.vocab.tokenizer_json.reading import from_json
from textembed.vocab.tokenizer_json.writing import to_json

__all__ = ["from_json", "to_json"]

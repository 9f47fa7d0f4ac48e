"""tokenizers, tiktoken and sentencepiece behind one interface. Imports nothing of ours, so any Python can run it.

Each has `encode(texts, allow_special=, template=)`, which gives a list of IDs per text, `decode(ids, skip_special=)`,
and `special`, the texts of its special tokens.
"""

import base64
import json
import unicodedata
from pathlib import Path
from unittest import mock

# As spelled in Meta's llama-models and Alibaba's dashscope.
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")
LLAMA3_SPECIAL = [
    *("begin_of_text", "end_of_text", "reserved_special_token_0", "reserved_special_token_1", "finetune_right_pad_id"),
    *("step_id", "start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image"),
    *(f"reserved_special_token_{number}" for number in range(2, 246)),
]
QWEN_SPECIAL = ["endoftext", "im_start", "im_end"] + [f"extra_{number}" for number in range(205)]


def open_reference(path):
    return {".json": Tokenizers, ".tiktoken": Tiktoken, ".model": SentencePiece}[Path(path).suffix](Path(path))


class Tokenizers:
    """Release 0.23 or 1.0, whichever this Python has."""

    def __init__(self, path):
        import tokenizers

        self.is_old = tokenizers.__version__.startswith("0.")
        self.library = tokenizers.Tokenizer.from_file(str(path))
        if not self.is_old:
            self.library = self.library.compile()
        self.special = [token["content"] for token in json.loads(path.read_bytes())["added_tokens"] if token["special"]]

    def encode(self, texts, *, allow_special=False, template=True):
        if self.is_old:
            self.library.encode_special_tokens = not allow_special
            encoded = self.library.encode_batch_fast(texts, add_special_tokens=template)
        else:
            encoded = self.library.encode_batch(
                texts, add_special_tokens=template, encode_special_tokens=not allow_special
            )
        return [list(each.ids) for each in encoded]

    def decode(self, ids, *, skip_special=False):
        return self.library.decode(ids, skip_special_tokens=skip_special)


class Tiktoken:
    """A published file is known by its name; any other is given cl100k's pattern and no special tokens."""

    def __init__(self, path):
        import tiktoken
        from tiktoken_ext import openai_public

        ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, path.read_bytes().splitlines())}
        others = {"llama3": (LLAMA3_PATTERN, LLAMA3_SPECIAL), "qwen": (QWEN_PATTERN, QWEN_SPECIAL)}
        published = openai_public.ENCODING_CONSTRUCTORS
        with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value=ranks):
            settings = published.get(path.stem, openai_public.cl100k_base)()
        if path.stem not in published:
            settings["pat_str"], names = others.get(path.stem, (settings["pat_str"], []))
            settings["special_tokens"] = {f"<|{name}|>": id for id, name in enumerate(names, len(ranks))}
        self.ranks = ranks
        self.is_nfc = path.stem == "qwen"
        self.library = tiktoken.Encoding(**settings)
        self.special = list(settings["special_tokens"])
        self.special_ids = set(settings["special_tokens"].values())

    def encode(self, texts, *, allow_special=False, template=True):
        if self.is_nfc:
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        if allow_special:
            return [self.library.encode(text, allowed_special="all") for text in texts]
        return list(map(self.library.encode_ordinary, texts))

    def decode(self, ids, *, skip_special=False):
        return self.library.decode([id for id in ids if id not in self.special_ids] if skip_special else ids)


class SentencePiece:
    """It never finds special tokens in text, and always skips them when decoding."""

    def __init__(self, path):
        import sentencepiece

        self.library = model = sentencepiece.SentencePieceProcessor(model_file=str(path))
        self.special = [
            model.id_to_piece(id) for id in range(len(model)) if model.is_control(id) or model.is_unknown(id)
        ]

    def encode(self, texts, *, allow_special=False, template=True):
        return self.library.encode(texts)

    def decode(self, ids, *, skip_special=True):
        return self.library.decode(ids) if ids else ""

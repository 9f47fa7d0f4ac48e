"""Vocabulary files of every format, cut off or with damaged bytes: a clear error, or a tokenizer that works."""

import base64
import json

from fuzz import oracles
from fuzz.vocabulary_fields import TEXTS
from support.normalizers import ODD_RULES, charsmap
from support.vocabularies import model_proto, vocabulary_file
from textembed.errors import UsageError, VocabularyError

# Between a vocabulary and its merges.txt or tokenizer_config.json.
NEXT_FILE = b"\xff\xfe\xfd"


def seeds():
    added = {"5": {"content": "<x>", "special": True, "lstrip": True}}
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "added_tokens_decoder": added}
    for family in "sentencepiece-bpe", "sentencepiece-unigram":
        model = model_proto(vocabulary_file(family).read_bytes())
        del model.pieces[280 if family.endswith("bpe") else 30 :]
        model.pieces.add(piece="a b", type=4)
        model.normalizer_spec.precompiled_charsmap = charsmap(ODD_RULES)
        yield model.SerializeToString()
    tokens = [*(bytes([byte]) for byte in range(256)), b"in", b"ing", b" r"]
    yield b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
    yield b"[PAD]\n[UNK]\n[CLS]\n[SEP]\nring\n<x>\n##s\na\n" + NEXT_FILE + json.dumps(config).encode()
    yield '{"a": 0, "b": 1, "Ġ": 2, "Ġb": 3, "ab": 4}'.encode() + NEXT_FILE + "#version: 0.2\nĠ b\na b\n".encode()
    for model in (
        {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "?": 3}, "merges": ["a b"], "unk_token": "?"},
        {"type": "Unigram", "vocab": [["?", 0.0], ["a", -1.5], ["a b", -2e-1]], "unk_id": 0},
    ):
        yield json.dumps({"version": "1.0", "added_tokens": [], "model": model}).encode()


def check(data):
    files = data.split(NEXT_FILE, 2)
    try:
        tokenizer = oracles.load(*files, pattern="cl100k" if data[2:4] == b"==" else None)
    except (VocabularyError, UsageError) as error:
        assert len(str(error)) < 500, "the message is not short"
        return
    oracles.check_paths_agree(tokenizer, TEXTS, 8, allow_special=True)
    tokenizer.decode([id for id in range(min(tokenizer.size, 400)) if tokenizer.token(id) is not None])

"""The model, both ways."""

import json
import math
from collections.abc import Mapping
from json.encoder import encode_basestring as quoted
from operator import itemgetter
from typing import Any, NamedTuple

from textembed.errors import VocabularyError
from textembed.spec import BPE, TokenizerModel, Unigram, WordLevel, WordPiece
from textembed.vocab._entries import read_number, read_scored
from textembed.vocab.checks import check_vocab, checked_merges, shown
from textembed.vocab.fields import LARGEST_NUMBER, Fields
from textembed.vocab.tokenizer_json.components import lacking

_SPELLINGS = (repr, *(f"{{:.{digits}e}}".format for digits in (16, 17, 18)))


class Lines(NamedTuple):
    """A long JSON object or list, with its members already spelled: one to a line, with commas between them."""

    brackets: str
    members: str


def read_model(node: Fields) -> TokenizerModel:
    readers = {"BPE": _read_bpe, "WordPiece": _read_wordpiece, "Unigram": _read_unigram, "WordLevel": _read_wordlevel}
    kind = node.get("type", str, None) or _untagged_kind(node.raw)
    if kind not in readers:
        raise lacking("model", kind)
    return readers[kind](node)


def _untagged_kind(model: Mapping[str, Any]) -> str:
    if "merges" in model or "dropout" in model:
        return "BPE"
    if "continuing_subword_prefix" in model:
        return "WordPiece"
    return "Unigram" if isinstance(model.get("vocab"), list) else "WordLevel"


def _read_vocab(node: Fields) -> tuple[dict[str, int], str | None]:
    """The tokens, and the unknown token. Naming one that is not among them is how a file says that it has none."""
    vocab = node.get("vocab", dict)
    check_vocab(vocab)
    unknown = node.get("unk_token", str, None)
    return vocab, unknown if unknown in vocab else None


def _read_bpe(node: Fields) -> TokenizerModel:
    if node.raw.get("dropout") not in (None, 0):
        raise VocabularyError("its BPE has dropout, which gives random IDs; set model.dropout to null")
    vocab, unknown = _read_vocab(node)
    prefix = node.get("continuing_subword_prefix", str, "")
    merges = checked_merges(node.get("merges", list), vocab, prefix)
    return BPE(
        vocab,
        merges,
        unk_token=unknown,
        fuse_unk=node.get("fuse_unk", bool, False),
        byte_fallback=node.get("byte_fallback", bool, False),
        ignore_merges=node.get("ignore_merges", bool, False),
        continuing_subword_prefix=prefix,
        end_of_word_suffix=node.get("end_of_word_suffix", str, ""),
    )


def _read_wordpiece(node: Fields) -> TokenizerModel:
    vocab, unknown = _read_vocab(node)
    longest = node.get("max_input_chars_per_word", int, LARGEST_NUMBER)
    return WordPiece(vocab, unknown, node.get("continuing_subword_prefix", str), longest)


def _read_wordlevel(node: Fields) -> TokenizerModel:
    return WordLevel(*_read_vocab(node))


def _read_unigram(node: Fields) -> TokenizerModel:
    entries = node.get("vocab", list)
    # As in tokenizers, a token that is listed twice has its later ID.
    vocab, scores = read_scored(entries)
    if len(scores) < len(entries):
        raise VocabularyError(f"the entry {shown(entries[len(scores)])} is not a token with a finite score")
    check_vocab(vocab)
    unknown_id = node.get("unk_id", int, None)
    if unknown_id is not None and (unknown_id >= len(entries) or vocab[entries[unknown_id][0]] != unknown_id):
        raise node.wrong("unk_id", "the ID of a token")
    unknown = None if unknown_id is None else entries[unknown_id][0]
    return Unigram(vocab, scores, unknown, node.get("byte_fallback", bool, False))


def write_model(model: TokenizerModel) -> dict[str, Any]:
    if isinstance(model, Unigram):
        return _write_unigram(model)
    node: dict[str, Any] = {"type": type(model).__name__}
    if isinstance(model, BPE):
        node |= {
            "dropout": None,
            "unk_token": model.unk_token,
            "continuing_subword_prefix": model.continuing_subword_prefix or None,
            "end_of_word_suffix": model.end_of_word_suffix or None,
            "fuse_unk": model.fuse_unk,
            "byte_fallback": model.byte_fallback,
            "ignore_merges": model.ignore_merges,
        }
    else:
        node["unk_token"] = _absent_token(model.vocab) if model.unk_token is None else model.unk_token
    if isinstance(model, WordPiece):
        node["continuing_subword_prefix"] = model.continuing_subword_prefix
        node["max_input_chars_per_word"] = model.max_input_chars_per_word
    is_in_order = (ids := list(model.vocab.values())) == sorted(ids)
    vocab = model.vocab if is_in_order else sorted(model.vocab.items(), key=itemgetter(1))
    node["vocab"] = Lines("{}", _members(dict(vocab)))
    if isinstance(model, BPE):
        # No string holds a bare line break, so this finds only the middle of each pair.
        node["merges"] = Lines("[]", _members(model.merges or []).replace('",\n"', '", "'))
    return node


def _members(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, check_circular=False, separators=(",\n", ": "))[1:-1]


def _absent_token(vocab: Mapping[str, int]) -> str:
    name = "[UNK]"
    while name in vocab:
        name = f"[{name}]"
    return name


def _write_unigram(model: Unigram) -> dict[str, Any]:
    tokens = {id: token for token, id in model.vocab.items()}
    last = max(tokens)
    # The list cannot skip an ID, but an entry counts for nothing when its token is listed again later.
    entries = [f"[{quoted(tokens.get(id, tokens[last]))}, {_write_score(model.scores[id])}]" for id in range(last + 1)]
    unknown_id = None if model.unk_token is None else model.vocab[model.unk_token]
    return {
        "type": "Unigram",
        "unk_id": unknown_id,
        "byte_fallback": model.byte_fallback,
        "vocab": Lines("[]", ",\n".join(entries)),
    }


def _write_score(score: float) -> str:
    """A spelling that `tokenizers` reads as `score`; the nearest one where there is none.

    It turns a number's digits into a float and divides by a power of ten. That rounds twice, and lands one bit away
    from Python's reading for a quarter of T5's scores. The bit decides between splits that would otherwise tie.
    """
    if read_number(spelling := repr(float(score))) == score:
        return spelling
    neighbours = (math.nextafter(score, math.inf), math.nextafter(score, -math.inf), score)
    spellings = (spell(number) for spell in _SPELLINGS for number in neighbours)
    return next((each for each in spellings if read_number(each) == score), spelling)

"""The model, both ways. Numbers with a fraction arrive as the bytes that spell them; `scores` says why."""

import math
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

from textembed.errors import VocabularyError
from textembed.formats.checks import check_merges, check_vocab, shown
from textembed.formats.fields import LARGEST_NUMBER, Fields
from textembed.formats.merge_lists import read_merges
from textembed.formats.tokenizer_json.components import lacking
from textembed.formats.tokenizer_json.scores import read_score, write_score
from textembed.spec import BPE, Model, Unigram, WordLevel, WordPiece


class Spelled(str):
    """JSON that is written as it stands."""


def read_model(node: Fields) -> Model:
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


def _read_bpe(node: Fields) -> Model:
    if node.raw.get("dropout") not in (None, 0, b"0.0"):
        raise VocabularyError("its BPE has dropout, which gives random IDs. Set model.dropout to null")
    vocab, unknown = _read_vocab(node)
    prefix = node.get("continuing_subword_prefix", str, "")
    merges = read_merges(node.get("merges", list))
    check_merges(merges, vocab, prefix)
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


def _read_wordpiece(node: Fields) -> Model:
    vocab, unknown = _read_vocab(node)
    longest = node.get("max_input_chars_per_word", int, LARGEST_NUMBER)
    return WordPiece(vocab, unknown, node.get("continuing_subword_prefix", str), longest)


def _read_wordlevel(node: Fields) -> Model:
    return WordLevel(*_read_vocab(node))


def _read_unigram(node: Fields) -> Model:
    entries = node.get("vocab", list)
    if not set(map(type, entries)) <= {list} or not set(map(len, entries)) <= {2}:
        raise node.wrong("vocab", "a list of [token, score] pairs")
    tokens = list(map(itemgetter(0), entries))
    if not set(map(type, tokens)) <= {str}:
        raise VocabularyError(f"the token {shown(next(each for each in tokens if type(each) is not str))} is not text")
    # As in tokenizers, a token that is listed twice has its later ID.
    vocab = dict(zip(tokens, range(len(tokens)), strict=True))
    check_vocab(vocab)
    unknown_id = node.get("unk_id", int, None)
    if unknown_id is not None and (unknown_id >= len(tokens) or vocab[tokens[unknown_id]] != unknown_id):
        raise node.wrong("unk_id", "the ID of a token")
    unknown = None if unknown_id is None else tokens[unknown_id]
    scores = _read_scores(list(map(itemgetter(1), entries)))
    return Unigram(vocab, scores, unknown, node.get("byte_fallback", bool, False))


def _read_scores(spellings: list[Any]) -> list[float]:
    try:
        if set(map(type, spellings)) <= {bytes, int}:
            values = {each: read_score(each) if type(each) is bytes else float(each) for each in set(spellings)}
            if all(map(math.isfinite, values.values())):
                return list(map(values.__getitem__, spellings))
    except (ValueError, IndexError, OverflowError):
        pass
    raise VocabularyError("one of its Unigram scores is not a finite number")


def write_model(model: Model) -> dict[str, Any]:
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
    node["vocab"] = dict(sorted(model.vocab.items(), key=itemgetter(1)))
    if isinstance(model, BPE):
        node["merges"] = list(model.merges or ())
    return node


def _absent_token(vocab: Mapping[str, int]) -> str:
    name = "[UNK]"
    while name in vocab:
        name = f"[{name}]"
    return name


def _write_unigram(model: Unigram) -> dict[str, Any]:
    tokens = {id: token for token, id in model.vocab.items()}
    last = max(tokens)
    # The list cannot skip an ID, but an entry counts for nothing when its token is listed again later.
    entries = [(tokens.get(id, tokens[last]), Spelled(write_score(model.scores[id]))) for id in range(last + 1)]
    unknown_id = None if model.unk_token is None else model.vocab[model.unk_token]
    return {"type": "Unigram", "unk_id": unknown_id, "byte_fallback": model.byte_fallback, "vocab": entries}

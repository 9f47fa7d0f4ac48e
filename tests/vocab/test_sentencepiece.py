"""Small SentencePiece models with unusual pieces and options, beside sentencepiece itself."""

import random

import pytest
import sentencepiece
import tokenizers
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from support.normalizers import ODD_RULES, charsmap
from textembed import Tokenizer
from textembed.errors import VocabularyError
from textembed.vocab.sentencepiece_models import from_sentencepiece
from textembed.vocab.tokenizer_json import to_json

Kind = ModelProto.SentencePiece
CHARACTERS = [*"▁abe<>0x41sé中ﬁ \t\n\u1680\u0301🍵"]
SPELLINGS = ["<0x41>", "<0xC3>", "<0xA9>", "<0x0a>", "<s>", "<unk>", "▁▁", "a▁"]


def model_of(pieces, model_type="UNIGRAM", byte_fallback=False, unk_surface=" ⁇ ", **normalizer):
    """`pieces` are (text, score, kind). The unknown token comes first, and bytes last."""
    model = ModelProto()
    model.trainer_spec.MergeFrom(TrainerSpec(model_type=model_type, byte_fallback=byte_fallback))
    model.trainer_spec.unk_surface = unk_surface
    model.normalizer_spec.MergeFrom(type(model.normalizer_spec)(name="test", **normalizer))
    bytes_ = [(f"<0x{byte:02X}>", 0, Kind.BYTE) for byte in range(256 * byte_fallback)]
    for text, score, kind in [("<unk>", 0, Kind.UNKNOWN), *pieces, *bytes_]:
        model.pieces.add(piece=text, score=score, type=kind)
    return model.SerializeToString()


def both(data):
    return Tokenizer._from_spec(from_sentencepiece(data)), sentencepiece.SentencePieceProcessor(model_proto=data)


def random_model(chance, model_type):
    byte_fallback = chance.random() < 0.5
    alphabet = chance.sample(CHARACTERS, chance.randint(2, 9)) + ["▁"] * (chance.random() < 0.8)
    texts = list(alphabet)
    for _ in range(chance.randint(0, 25)):
        texts.append((chance.choice(texts) + chance.choice(texts))[:8])
    texts += chance.sample(SPELLINGS, 2)
    if model_type == "BPE" and chance.random() < 0.9:
        texts += "".join(texts)
    reserved = {"<unk>", *(f"<0x{byte:02X}>" for byte in range(256 * byte_fallback))}
    kinds = [Kind.NORMAL] * 12 + chance.sample([Kind.USER_DEFINED] * 3 + [Kind.CONTROL, Kind.UNUSED], 2)
    score = chance.choice([lambda: -chance.randint(0, 3), lambda: -10 * chance.random(), lambda: chance.gauss(0, 9e3)])
    # A BPE with a character that is reserved or unused is mostly refused.
    character_kinds = kinds if chance.random() < 0.4 else [Kind.NORMAL] * 12 + [Kind.USER_DEFINED]
    texts = [text for text in dict.fromkeys(texts) if text not in reserved]
    pieces = [(text, score(), chance.choice(kinds if len(text) > 1 else character_kinds)) for text in texts]
    data = model_of(
        pieces,
        model_type,
        byte_fallback,
        chance.choice([" ⁇ ", "", "▁?"]),
        add_dummy_prefix=chance.random() < 0.5,
        remove_extra_whitespaces=chance.random() < 0.5,
        precompiled_charsmap=chance.choice([b""] * 6 + [charsmap(ODD_RULES)] * 2 + [charsmap("nmt_nfkc_cf")]),
    )
    return data, [*texts, *(text.replace("▁", " ") for text in texts), *SPELLINGS, *CHARACTERS]


def is_cut_inside(model, ids):
    """Whether a token with no text stands inside a character. sentencepiece spoils that one, and textembed reads it."""
    shown = [id for id in ids if not model.is_control(id) and (not model.is_unknown(id) or model.decode([id]))]
    return bool(shown) and model.decode(shown).count("\ufffd") != model.decode(ids).count("\ufffd")


def converted(tokenizer):
    """The model as a `tokenizer.json` in tokenizers, or None where converting it is refused."""
    try:
        library = tokenizers.Tokenizer.from_str(to_json(tokenizer._spec))
    except VocabularyError:
        return None
    library.encode_special_tokens = True
    return library


def compare(seed, model_type):
    """Returns whether textembed took the model."""
    chance = random.Random(seed)
    data, fragments = random_model(chance, model_type)
    try:
        ours, theirs = both(data)
    except VocabularyError as error:
        assert model_type == "BPE" and ("unused piece" in str(error) or "no ordinary piece" in str(error))
        return False
    # tokenizers gives text the ID of a special token that is one character, and textembed never does.
    saved = None if any(len(ours.token(id)) == 1 for id in ours.special_ids) else converted(ours)
    for length in [*range(12)] * 4 + [700]:
        text = "".join(chance.choices(chance.sample(fragments, chance.randint(1, 5)), k=length))
        ids = theirs.encode(text)
        assert ours.encode(text) == ours.encode_with_offsets(text)[0] == ids, (seed, ascii(text))
        assert saved is None or saved.encode(text).ids == ids, (seed, ascii(text))
        some = [*range(min(ours.size, 12)), *ids, *map(theirs.piece_to_id, ["<0xC3>", "<0xA9>", "<0x20>", "<0xE4>"])]
        for listed in ids, chance.choices(chance.sample(some, 5), k=min(length, 9)):
            if is_cut_inside(theirs, listed):
                continue
            expected = theirs.decode(listed) if listed else ""
            stream = ours.decode_stream(skip_special=True)
            assert ours.decode(listed, skip_special=True) == expected, (seed, listed)
            assert "".join(map(stream.step, listed)) + stream.finish() == expected, (seed, listed)
    return True


@pytest.mark.parametrize("model_type", ["UNIGRAM", "BPE"])
def test_random_models_give_the_ids_and_text_of_sentencepiece(model_type):
    assert sum(compare(seed, model_type) for seed in range(150)) > 75


@pytest.mark.parametrize("model_type", ["UNIGRAM", "BPE"])
def test_text_that_spells_a_byte_piece_is_text(model_type):
    ours, theirs = both(model_of([("▁", -1, Kind.NORMAL)], model_type, byte_fallback=True))
    assert ours.encode("<0x41>") == theirs.encode("<0x41>")
    assert ours.decode(ours.encode("<0x41>")) == "<0x41>"


@pytest.mark.parametrize("model_type", ["UNIGRAM", "BPE"])
@pytest.mark.parametrize(("piece", "byte_fallback"), [("<0x41>", False), ("<0x0a>", True)])
def test_an_ordinary_piece_that_looks_like_a_byte_is_text(model_type, piece, byte_fallback):
    pieces = [(piece, 0, Kind.USER_DEFINED), ("a", -1, Kind.NORMAL)]
    ours, theirs = both(model_of(pieces, model_type, byte_fallback, add_dummy_prefix=False))
    assert ours.encode(piece) == theirs.encode(piece) == [1]
    assert ours.decode([1, 1]) == theirs.decode([1, 1]) == piece * 2


def test_a_converted_model_without_byte_fallback_has_no_bytes(tmp_path):
    options = {"add_dummy_prefix": False, "remove_extra_whitespaces": False}
    ours, _ = both(model_of([("<0x41>", 0, Kind.USER_DEFINED)], "BPE", **options))
    ours.save(tmp_path / "tokenizer.json")
    assert Tokenizer.load(tmp_path / "tokenizer.json").decode([1]) == "<0x41>"


def test_the_unknown_score_follows_the_ordinary_pieces_alone():
    ours, theirs = both(model_of([("a", 20, Kind.NORMAL), ("bb", 0, Kind.USER_DEFINED)]))
    assert ours.encode("abb") == theirs.encode("abb")


def test_user_defined_pieces_tie_in_single_precision():
    pieces = [("a", -1, Kind.NORMAL), *(("b" * size, 0, Kind.USER_DEFINED) for size in (2, 4, 7, 10, 13))]
    ours, theirs = both(model_of(pieces, add_dummy_prefix=False))
    texts = ["a" * before + "b" * size for before in range(5) for size in range(60)]
    assert list(map(ours.encode, texts)) == theirs.encode(texts)


def test_a_user_defined_piece_with_a_space_is_not_found_after_converting_either():
    pieces = [("▁", -1, Kind.NORMAL), ("a", -2, Kind.NORMAL), ("a a", 0, Kind.USER_DEFINED)]
    ours, theirs = both(model_of(pieces, "BPE", add_dummy_prefix=False, remove_extra_whitespaces=False))
    assert converted(ours).encode("a a").ids == theirs.encode("a a") == [2, 1, 2]

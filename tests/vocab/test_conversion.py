import json
import random
from dataclasses import replace
from itertools import product

import pytest
import tiktoken
import tokenizers
from tiktoken_ext.openai_public import r50k_pat_str

from support.cli import run
from support.references import open_reference
from support.texts import STORY, TRICKY, unicode_texts
from support.vocabularies import load, model_proto, pattern_for, reference, vocabulary_file
from textembed import Tokenizer, convert_vocabulary
from textembed.errors import OutputError, VocabularyError
from textembed.spec import BPE, Spec, Template
from textembed.vocab.tiktoken_files import to_ranks
from textembed.vocab.tokenizer_json import to_json

TEXTS = [STORY, *TRICKY, *unicode_texts(200), *("a" + " " * count + "b" for count in range(40))]


@pytest.mark.parametrize("family", ["tiktoken", "sentencepiece-bpe"])
def test_a_model_without_merges_gives_the_same_ids_in_tokenizers(family, tmp_path):
    done = convert_vocabulary(
        vocabulary_file(family), tmp_path / "new.json", to="tokenizer-json", pattern=pattern_for(family)
    )
    assert open_reference(done.path).encode(TEXTS) == reference(family).encode(TEXTS)


def test_merges_from_any_ranks_give_tiktokens_ids():
    chance = random.Random(0)
    words = ["".join(letters) for length in range(2, 6) for letters in product("ab", repeat=length)]
    for _ in range(60):
        vocab = {token: id for id, token in enumerate(["a", "b", *chance.sample(words, 30)])}
        ranks = {token.encode(): id for token, id in vocab.items()}
        expected = tiktoken.Encoding("x", pat_str=".+", mergeable_ranks=ranks, special_tokens={})
        saved = tokenizers.Tokenizer.from_str(to_json(Spec(BPE(vocab, None, ignore_merges=True))))
        for _ in range(40):
            text = "".join(chance.choices("ab", k=chance.randint(1, 20)))
            assert saved.encode(text).ids == expected.encode(text)


def test_runs_of_spaces_may_tie(tmp_path):
    model = model_proto(vocabulary_file("sentencepiece-bpe").read_bytes())
    kept = [piece for piece in model.pieces if "▁▁" not in piece.piece]
    del model.pieces[:]
    model.pieces.extend(kept)
    for length in (2, 4, 8, 3, 5, 6):
        model.pieces.add(piece="▁" * length, score=-1e9)
    (tmp_path / "tied.model").write_bytes(model.SerializeToString())
    done = convert_vocabulary(tmp_path / "tied.model", tmp_path / "new.json", to="tokenizer-json")
    assert open_reference(done.path).encode(TEXTS) == open_reference(tmp_path / "tied.model").encode(TEXTS)


def test_other_ties_are_refused():
    with pytest.raises(VocabularyError, match="same score"):
        to_json(Spec(BPE({"a": 0, "b": 1, "ab": 2, "ba": 3}, None, ranks=[-1, -1, 0, 0])))


def test_a_byte_level_bpe_gives_the_same_ids_in_tiktoken(tmp_path):
    done = convert_vocabulary(vocabulary_file("gpt2"), tmp_path / "new.tiktoken", to="tiktoken")
    assert (done.tokens, done.pattern, done.special_tokens) == (700, "gpt2", {"<|endoftext|>": 700})
    ranks = open_reference(done.path).ranks
    theirs = tiktoken.Encoding("x", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={})
    assert list(map(theirs.encode, TEXTS)) == reference("gpt2").encode(TEXTS)
    assert Tokenizer.load(done.path, pattern="gpt2").encode(STORY) == load("gpt2").encode(STORY)


@pytest.mark.parametrize(
    ("family", "to", "reason"),
    [
        ("bert", "tiktoken", "byte-level BPE"),
        ("llama2", "tiktoken", "byte-level BPE"),
        ("llama3", "tiktoken", "markers"),
        ("own-pattern", "tiktoken", "one pattern"),
        ("sentencepiece-unigram", "tokenizer-json", "ties"),
    ],
)
def test_what_would_change_ids_is_refused(family, to, reason, tmp_path):
    with pytest.raises(VocabularyError, match=f"other IDs.*{reason}"):
        convert_vocabulary(vocabulary_file(family), tmp_path / "new", to=to)
    assert not list(tmp_path.iterdir())


def test_a_rank_file_needs_ids_in_the_order_of_the_merges():
    spec = load("gpt2")._spec
    first, second, *others = spec.model.merges
    with pytest.raises(VocabularyError, match="another order"):
        to_ranks(replace(spec, model=replace(spec.model, merges=[second, first, *others])))
    with pytest.raises(VocabularyError, match="no merge makes its token 'qqq'"):
        to_ranks(replace(spec, model=replace(spec.model, vocab=spec.model.vocab | {"qqq": 800})))
    with pytest.raises(VocabularyError, match="<think>"):
        to_ranks(replace(load("llama3")._spec, template=Template()))


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "new").write_text("mine")
    with pytest.raises(OutputError, match="force=True"):
        convert_vocabulary(vocabulary_file("gpt2"), tmp_path / "new", to="tokenizer-json")
    assert (tmp_path / "new").read_text() == "mine"


def test_the_command(tmp_path):
    result = run("convert", vocabulary_file("gpt2"), "--to", "tiktoken", "-o", "ranks", cwd=tmp_path).ok()
    assert "gpt2" in result.err
    assert "<|endoftext|> = 700" in result.err
    run("convert", "ranks", "--to", "tokenizer-json", "-o", "back.json", cwd=tmp_path).fails(1, "--pattern")
    run("convert", "ranks", "--to", "tokenizer-json", "--pattern", "gpt2", "-o", "back.json", cwd=tmp_path).ok()
    merges = [
        json.loads(path.read_bytes())["model"]["merges"] for path in (tmp_path / "back.json", vocabulary_file("gpt2"))
    ]
    assert merges[0] == merges[1]


def test_a_model_folder_keeps_the_vocabulary_of_its_table(tmp_path):
    run("embed", "owl", "--dim", "2", "--save-model", tmp_path / "m").ok()
    before = run("encode", STORY, "-v", tmp_path / "m").ok().out
    load("sentencepiece-bpe").save_pretrained(tmp_path / "m", force=True)
    assert [run("encode", STORY, flag, tmp_path / "m").ok().out for flag in ("-v", "-m")] == [before] * 2


def test_a_static_model_takes_no_tokens_from_the_vocabulary_that_it_replaces(tmp_path):
    run("embed", "owl", "--dim", "2", "--save-model", tmp_path / "m").ok()
    load("sentencepiece-bpe").save_pretrained(tmp_path / "out")
    run("convert", tmp_path / "m", "--to", "model2vec", "-o", tmp_path / "out", "--force").ok()
    assert Tokenizer.load(tmp_path / "out").fingerprint == Tokenizer.load(tmp_path / "m").fingerprint

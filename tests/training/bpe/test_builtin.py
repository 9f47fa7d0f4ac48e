from support.cli import run
from support.saved import SAMPLES, assert_same_ids_when_saved
from support.texts import TRICKY
from textembed import Tokenizer
from textembed.vocab.locate import BUILT_IN


def test_the_built_in_vocabulary_is_what_the_sample_corpora_give(tmp_path):
    """Its IDs never change, so new samples go beside these, and not among them."""
    paths = [SAMPLES / name for name in ("calculator.txt", "code", "glossary.jsonl", "scripts", "stories")]
    result = run("train-bpe", *paths, "--vocab-size", 2048, "--special", "<|endoftext|>", "-o", tmp_path / "new.json")
    assert "warning" not in result.ok().err
    assert (tmp_path / "new.json").read_bytes() == BUILT_IN.read_bytes()


def test_it_knows_the_first_example_and_can_encode_anything():
    tokenizer = Tokenizer.load(BUILT_IN)
    assert list(map(tokenizer.token_bytes, tokenizer.encode("the ring fell"))) == [b"the", b" ring", b" fell"]
    assert tokenizer.token(tokenizer.end_id) == "<|endoftext|>"
    assert_same_ids_when_saved(tokenizer, TRICKY)

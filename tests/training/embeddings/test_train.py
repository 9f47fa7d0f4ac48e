import random
from pathlib import Path

import numpy as np
import pytest

from textembed import Corpus, TrainingInterrupted, build_vocab, train_bpe, train_embeddings
from textembed.errors import InputError, OutputError, UsageError

STORIES = Path(__file__).parents[3] / "sample_corpora" / "stories"
OBJECTIVES = ["skipgram", "cbow", "next-token"]
TOPICS = [["cat", "dog", "fox", "owl"], ["red", "blue", "green", "grey"], ["one", "two", "six", "ten"]]


def topical(documents=600, length=8):
    """Each document keeps to one topic."""
    rng = random.Random(0)
    return [" ".join(rng.choices(rng.choice(TOPICS), k=length)) for _ in range(documents)]


def train(texts, *arguments, **settings):
    return train_embeddings(Corpus.from_texts(texts), *arguments, **{"dim": 12, "epochs": 2, "threads": 1} | settings)


def nearest(model, word, count):
    rows = model.table / np.maximum(np.linalg.norm(model.table, axis=1, keepdims=True), 1e-9)
    order = np.argsort(-rows @ rows[model.tokenizer.token_id(word)])
    return {model.tokenizer.token(int(id)) for id in order[1 : count + 1]}


@pytest.mark.parametrize(("objective", "threads"), [("skipgram", 1), ("skipgram", 3), ("cbow", 2), ("next-token", 1)])
def test_words_of_one_topic_end_up_together(objective, threads):
    model = train(topical(), objective=objective, threads=threads, epochs=12)
    for first, *others in TOPICS:
        assert nearest(model, first, 3) == set(others)
    curve = model.settings["loss"]["training"]
    assert model.finished and curve[-1][1] < curve[0][1] - 0.3


def test_no_window_crosses_a_documents_end():
    with pytest.raises(InputError, match="stand together"):
        train(topical(length=1))
    assert nearest(train(topical(3000, length=2), window=20, epochs=5), "cat", 3) == {"dog", "fox", "owl"}


@pytest.mark.parametrize("objective", ["skipgram", "cbow"])
def test_the_defaults_find_sensible_neighbours_in_the_sample_stories(objective):
    model = train_embeddings(STORIES, objective=objective, threads=1)
    assert nearest(model, "king", 1) == {"queen"}
    assert nearest(model, "gold", 1) == {"silver"}
    assert len(nearest(model, "fox", 5) & {"dog", "cat", "wolf"}) >= 2


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_seed_gives_the_same_bytes(objective):
    first, again, other = (train(topical(), objective=objective, seed=seed).table.tobytes() for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_pad_and_absent_tokens_keep_rows_of_zeros(objective):
    tokenizer = build_vocab(Corpus.from_texts([*topical(), "absent"]))
    model = train([f"{text} [PAD]" for text in topical()], tokenizer, objective=objective, allow_special=True)
    empty = {tokenizer.token(int(id)) for id in np.flatnonzero(~model.table.any(axis=1))}
    assert empty == {"[PAD]", "[UNK]", "absent"}
    assert not np.signbit(model.table[model.table == 0]).any(), "they would be printed as -0"


def test_min_count_leaves_out_rare_tokens_of_a_given_vocabulary():
    texts = [*topical(), "cat rare dog rare"]
    tokenizer = build_vocab(Corpus.from_texts(texts))
    assert [train(texts, tokenizer, min_count=n).rows(tokenizer.token_id("rare")).any() for n in (2, 3)] == [
        True,
        False,
    ]


def test_next_token_learns_positions_and_holds_out_the_tail():
    model = train(topical(), train_bpe(Corpus.from_texts(topical()), vocab_size=270), objective="next-token", seq_len=7)
    assert model.positions.table.shape == (7, 12)
    validation = model.settings["loss"]["validation"]
    assert len(validation) == 5 and validation[-1][0] == model.settings["steps"]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_two_words_are_enough(objective):
    assert train_embeddings(Corpus.from_texts(["Hello world"]), objective=objective).rows(2).any()


def test_a_generator_gives_the_same_model_as_a_list(tmp_path):
    assert train(iter(topical()), scratch=tmp_path).table.tobytes() == train(topical()).table.tobytes()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_an_interrupt_brings_the_model_so_far(objective):
    def interrupt(step):
        if step.number == 3:
            raise KeyboardInterrupt

    with pytest.raises(TrainingInterrupted) as raised:
        train(topical(), objective=objective, on_step=interrupt)
    model = raised.value.model
    assert not model.finished and model.settings["steps_done"] == 3 and model.table.any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": "glove"}, "skipgram, cbow or next-token"),
        ({"dim": 0}, "`dim`"),
        ({"dim": 2.5}, "whole number"),
        ({"epochs": float("nan")}, "`epochs`"),
        ({"seed": -1}, "`seed`"),
        ({"seq_len": 8}, "`seq_len` has no meaning for skipgram"),
        ({"objective": "next-token", "window": 2}, "`window` has no meaning"),
        ({"objective": "next-token", "seq_len": 4096}, "square of `seq_len`"),
    ],
)
def test_bad_settings_are_refused_before_the_corpus_is_read(settings, message):
    with pytest.raises(UsageError, match=message):
        train((1 / 0 for _ in "x"), **settings)


@pytest.mark.parametrize("texts", [[], [""], ["alone"]])
def test_too_little_text_is_an_error(texts):
    with pytest.raises(InputError):
        train(texts)


def test_a_missing_scratch_folder_is_named(tmp_path):
    with pytest.raises(OutputError, match="nowhere"):
        train(topical(), scratch=tmp_path / "nowhere")


def test_next_token_takes_many_small_steps_on_a_tiny_corpus():
    settings = train_embeddings(Corpus.from_texts(["a b c d e " * 40]), objective="next-token").settings
    assert settings["batch_size"] == 1
    assert settings["steps"] > 50


def test_a_vocabularys_name_is_not_a_tokenizer():
    with pytest.raises(UsageError, match=r"Tokenizer.load\('gpt2'\)"):
        train_embeddings(Corpus.from_texts(["a b"]), "gpt2")

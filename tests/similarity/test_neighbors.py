import numpy as np
import pytest

from support.cli import run
from support.models import byte_tokenizer, normal, word_model, word_tokenizer
from textembed import Model, neighbors
from textembed.errors import InputError, UsageError
from textembed.similarity.words import parse_query

# Royal, male, female, and the rest.
ROWS = {
    "[PAD]": [0, 0, 0, 0],
    "king": [5, 5, 0, 0],
    "queen": [1, 0, 1, 0],
    "man": [0, 1, 0, 0],
    "woman": [0, 0, 1, 0],
    "King": [5, 5, 0, 1],
    "e-mail": [0, 0, 0, 1],
    "-": [0, 0, -1, 1],
    "c++": [-1, 0, 0, 1],
    "[red]環\x1b": [1, 0, 0, 1],
    "broken": [np.nan, np.inf, 0, 0],
}
MODEL = word_model(ROWS)


def tokens(found):
    return [neighbor.token.decode() for neighbor in found]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("k", [1, 40, 5000])
def test_neighbors_are_the_highest_cosines(dtype, k):
    table = normal(3000, 100).astype(dtype)
    units = table / np.linalg.norm(table.astype(float), axis=1, keepdims=True)
    query = units[5] - units[7] + units[9]
    cosines = np.delete(units @ query / np.linalg.norm(query), [5, 7, 9])
    found = neighbors(Model(word_tokenizer([f"w{i}" for i in range(3000)]), table), "w5 - w7 + w9", k).found
    np.testing.assert_allclose([neighbor.similarity for neighbor in found], np.sort(cosines)[::-1][:k], atol=1e-6)
    assert found[0].id == np.delete(np.arange(3000), [5, 7, 9])[cosines.argmax()]


def test_own_words_and_rows_with_no_direction_are_left_out():
    result = neighbors(MODEL, "king - man + woman", 100)
    assert tokens(result.found)[0] == "queen"
    assert set(tokens(result.found)) == set(ROWS) - {"king", "King", "man", "woman", "[PAD]", "broken"}
    assert tokens(result.left_out) == ["King"]
    assert tokens(neighbors(MODEL, "king", 1, keep_variants=True).found) == ["King"]


def test_a_capital_letter_is_a_neighbor_of_its_small_one():
    assert tokens(neighbors(word_model({"a": [1, 0], "b": [0, 1], "A": [1, 0.1]}), "a").found) == ["A", "b"]


def test_a_hyphen_that_was_meant_as_a_minus():
    with pytest.raises(InputError, match="try 'king - man'"):
        neighbors(MODEL, "king-man + woman")


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("king-man+woman", "+king -man +woman"),
        (" king −man  +woman ", "+king -man +woman"),
        ("king – man + woman", "+king -man +woman"),
        ("king- man+ woman", "+king -man +woman"),
        ("king - man+woman", "+king -man +woman"),
        ("c++ + e-mail+king", "+c++ +e-mail +king"),
        ("-man + king", "-man +king"),
        ("e-mail - c++", "+e-mail -c++"),
        ("-", "+-"),
        ("king - '-'", "+king --"),
    ],
)
def test_queries(query, terms):
    parsed = parse_query(MODEL.tokenizer, query)
    assert " ".join(f"{'+' if term.sign > 0 else '-'}{term.text}" for term in parsed) == terms


@pytest.mark.parametrize(
    ("query", "error", "words"),
    [
        ("", UsageError, "cannot read"),
        ("king -", UsageError, "cannot read"),
        ("king + + man", UsageError, "cannot read"),
        ("king - dog", InputError, "'dog' is not in the vocabulary"),
        ("king banana", InputError, "^'banana' is not in the vocabulary"),
        ("man + queeen king", InputError, "^'queeen' is not .* try 'queen'"),
        ("QUEEN", InputError, "try 'queen'"),
        ("king - king", InputError, "cancel"),
        ("[PAD]", InputError, "zero"),
    ],
)
def test_bad_queries(query, error, words):
    with pytest.raises(error, match=words):
        neighbors(MODEL, query)


def test_a_byte_level_word_has_its_space(tmp_path):
    tokenizer = byte_tokenizer(["king", " king", "ing", " o"])
    assert [parse_query(tokenizer, query)[0].ids for query in ("king", '"king"', "ing")] == [(257,), (256,), (258,)]
    Model(tokenizer, normal(260, 8)).save(tmp_path / "m")
    assert "'o king' is 2 tokens (␣o ␣king), so the mean" in run("neighbors", "o king", "-m", tmp_path / "m").ok().err


def test_several_tokens_do_not_lead_to_the_middle_of_a_leaning_table():
    table = normal(400, 64)
    table[4] = table[1] + table[2] + table[3] + 2 * table[4]
    table[5] = 0
    model = Model(word_tokenizer([f"w{i}" for i in range(400)]), table + 1)
    units = model.table / np.linalg.norm(model.table, axis=1, keepdims=True)
    assert np.argmax(units @ model.rows([1, 2, 3]).mean(axis=0)) == 5
    assert tokens(neighbors(model, "w1 w2 w3", 1).found) == ["w4"]


def test_a_misspelt_word_gets_a_suggestion(tmp_path):
    MODEL.save(tmp_path)
    with pytest.raises(InputError, match="try 'queen'"):
        neighbors(tmp_path / "model.json", "queeen")


def test_an_unquoted_minus_man_is_not_taken_for_the_model(tmp_path):
    MODEL.save(tmp_path / "m")
    assert "give it once, and put text in quotes" in run("neighbors", "king", "-man", "-m", tmp_path / "m").err


def test_the_command(tmp_path):
    MODEL.save(tmp_path / "m")
    command = "neighbors", "-m", tmp_path / "m"
    assert run(*command, "man", "-k", 1).ok().out == "king\t0.707107\t1\n"
    assert run(*command, "king", "-", "man", "+", "woman", "--format", "json").json()[0]["token"] == "queen"
    assert "[red]環\\x1b" in run(*command, "king", "--format", "table").ok().out
    run(*command, "dog").fails(1, "'dog'")
    run("neighbors", "king").fails(2, "-m")
    run("neighbors", "king", "-m", tmp_path / "absent").fails(1, "absent")

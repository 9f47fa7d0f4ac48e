import gzip

import numpy as np
import pytest

from support.cli import run
from support.models import byte_tokenizer, normal, word_model, word_tokenizer
from textembed import Model, evaluate
from textembed.errors import InputError
from textembed.similarity import evaluation

MODEL = word_model({"a": [1, 0], "b": [3, 4], "c": [4, 3], "d": [0, 2], "A": [-1, 0]})
# The cosines are 0.6, 0.8, 0 and 0.8, with the ranks 2, 3.5, 1 and 3.5.
PAIRS = "A\tb\t5\na\tc\t7.5\na\td\t1\nb\td\t4\na\tdog\t3\n"


def score(tmp_path, text, model=MODEL, **keywords):
    (tmp_path / "set").write_bytes(text.encode() if isinstance(text, str) else text)
    return evaluate(model, tmp_path / "set", **keywords)


def in_columns(form):
    return "".join(form.format(*line.split(), n=n) + "\n" for n, line in enumerate(PAIRS.splitlines()))


FORMS = {
    "tabs": PAIRS,
    "comments": "# Word 1\tWord 2\n" + PAIRS,
    "spaces": PAIRS.replace("\t", "  "),
    "csv": "Word 1,Word 2,Human (mean),1,2\n" + PAIRS.replace("\t", ",").replace("\n", ",0,9\n"),
    "european": "w1;w2;score\n" + PAIRS.replace("\t", ";").replace(".", ","),
    "quoted": "".join('"' + line.replace("\t", '", "') + '"\n' for line in PAIRS.splitlines()),
    "simlex": "word1\tword2\tPOS\tSimLex999\n"
    + "".join("{}\t{}\tN\t{}\n".format(*line.split()) for line in PAIRS.splitlines()),
    "pandas": ",w1,w2,score\n"
    + "".join(f"{n},{','.join(line.split())}\n" for n, line in enumerate(PAIRS.splitlines())),
    "title": "Ratings\n\nWord 1\tWord 2\tScore\n" + PAIRS,
    "score first": ",similarity,word1,word2\n" + in_columns("{n},{2},{0},{1}") + "5,,,\n",
    "words swapped with others": "ID\tWord 2\tSD\tWord 1\tMean score\n" + in_columns("{n}\t{1}\t0.5\t{0}\t{2}"),
    "r": '"sim","w1","w2"\n' + in_columns('"{n}",{2},"{0}","{1}"'),
    "an empty numbered row": in_columns("{n},{0},{1},{2}") + "5,,,\n",
    "title and other headings": "Ratings\nleft;right;how alike\n" + in_columns("{0};{1};{2}"),
    "gzip": gzip.compress(PAIRS.encode()),
    "windows": PAIRS.replace("\n", "\r\n\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_word_pairs_in_every_form(tmp_path, form):
    result = score(tmp_path, FORMS[form])
    assert (result.kind, result.used, result.total) == ("pairs", 4, 5)
    assert result.score == pytest.approx(np.corrcoef([2, 3.5, 1, 3.5], [3, 4, 1, 2])[0, 1])
    assert result.pearson == pytest.approx(np.corrcoef([0.6, 0.8, 0, 0.8], [5, 7.5, 1, 4])[0, 1])


@pytest.mark.parametrize(
    ("text", "sections"),
    [
        ("word1,word2,word3,target\na,c,b,d\nb,d,a,dog\n", []),
        ("a b c d\na c b d\nb d a dog\n", []),
        (",type,target,word1,word2,word3\n0,JJ,d,a,c,b\n1,NN,dog,b,d,a\n2,,,,,\n", ["JJ", "NN"]),
        ("Questions\n\nWord 1\tWord 2\tWord 3\tWord 4\n: one\na\tc\tb\td\nb\td\ta\tdog\n", ["one"]),
        ("My small analogy set\n: one\na c b d\n: two\nb d a dog\n", ["one", "two"]),
    ],
)
def test_analogies_under_a_heading(tmp_path, text, sections):
    result = score(tmp_path, text)
    assert (result.kind, result.score, result.used, result.total) == ("analogies", 1, 1, 2)
    assert [section.name for section in result.sections] == sections


def test_accents_match_composed_or_not(tmp_path):
    model = word_model({"caf\xe9": [1, 0], "the\u0301": [1, 1]})
    assert score(tmp_path, "cafe\u0301 th\xe9 5", model).used == 1


def test_case_and_top(tmp_path):
    sensitive = score(tmp_path, PAIRS, case_sensitive=True)
    assert sensitive.pearson == pytest.approx(np.corrcoef([-0.6, 0.8, 0, 0.8], [5, 7.5, 1, 4])[0, 1])
    assert score(tmp_path, PAIRS, top=3).used == 2
    assert score(tmp_path, PAIRS, top=1).score is None


@pytest.mark.parametrize("block", [5000, 1 << 21])
def test_analogies_agree_with_brute_force(tmp_path, monkeypatch, block):
    monkeypatch.setattr(evaluation, "_BLOCK_COSINES", block)
    words = [f"w{i}" for i in range(400)] + [f"W{i}" for i in range(100)]
    table = normal(500, 6)
    units = table / np.linalg.norm(table, axis=1, keepdims=True)
    lines = [": right"]
    for number, (a, b, c) in enumerate(np.random.default_rng(1).integers(150, size=(300, 3))):
        ranking = np.argsort(-units @ (units[b] - units[a] + units[c])) % 400
        best, second = list(dict.fromkeys(i for i in ranking if i not in (a, b, c)))[:2]
        lines += [": wrong"] * (number == 200) + [f"w{a} W{b} w{c} w{best if number < 200 else second}"]
    result = score(tmp_path, "\n".join([*lines, "w1 w2 w3 dog"]), Model(word_tokenizer(words), table))
    assert (result.kind, result.score, result.used, result.total) == ("analogies", 2 / 3, 300, 301)
    assert [(part.name, part.score, part.total) for part in result.sections] == [("right", 1, 200), ("wrong", 0, 101)]


def test_a_byte_level_vocabulary_is_scored_on_its_whole_words(tmp_path):
    table = np.zeros((262, 2))
    table[256:] = [[-9, 9], [1, 0], [1, 1], [0, 1], [-1, 2], [-0.3, 1.7]]
    model = Model(byte_tokenizer(["aa", " aa", " bb", " cc", " dd", "fragment"]), table)
    assert score(tmp_path, "aa bb cc dd", model).score == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no analogies"),
        ("Word 1,Word 2,1,2", "no word pairs"),
        (PAIRS + "a\tb\thigh\n", "set:6: "),
        (": s\na b c d\na b c\n", "set:3: "),
        ("Hello.", "set:1: "),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        score(tmp_path, text)


def test_the_command(tmp_path):
    MODEL.save(tmp_path / "m")
    (tmp_path / "pairs.tsv").write_text(PAIRS)
    (tmp_path / "questions.txt").write_text(": [red]\na c b d\n")
    command = "evaluate", "pairs.tsv", "questions.txt", "-m", "m", "--sections", "--format"
    rows = run(*command, "json", cwd=tmp_path).json()
    assert [(row["file"], row["section"], row["measure"], round(row["score"], 3)) for row in rows] == [
        ("pairs.tsv", None, "spearman", 0.632),
        ("questions.txt", None, "accuracy", 1),
        ("questions.txt", "[red]", "accuracy", 1),
    ]
    assert "[red]" in run(*command, "table", cwd=tmp_path).ok().out


def test_the_files_of_a_folder_are_not_scored_as_one_set(tmp_path):
    (tmp_path / "set").write_text(PAIRS)
    with pytest.raises(InputError, match="is a folder"):
        evaluate(MODEL, tmp_path)

import json
from collections import Counter

import numpy as np
import pytest

from support.cli import run
from support.texts import STORY, unicode_texts
from support.vocabularies import FAMILIES, load, options, reference, vocabulary_file
from textembed import Corpus, Model, Tokenizer, align_splits, measure_usage, merge_trees
from textembed.engine.unicode import standins

GPT2 = options("gpt2")
GPT2_FILE = json.loads(vocabulary_file("gpt2").read_bytes())
GPT2_TEXTS = {id: standins.to_bytes(token) for token, id in reference("gpt2").library.get_vocab().items()}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listed")
    tokens = {"[PAD]": 0, "ring": 1, "é": 2, "東京": 3, "мир": 4, "42": 5, "?": 6, "_x": 7, "ᚠ": 9}
    (folder / "map.json").write_text(json.dumps(tokens))
    run("build-vocab", "--from-list", "map.json", cwd=folder).ok()
    return ["-v", folder / "vocab.json"]


def test_show_describes_a_vocabulary(listed):
    shown = run("vocab", "show", *listed, "--dim", 64, "--format", "json").json()
    assert (shown["kind"], shown["size"], shown["tokens"], shown["parameters"]) == ("WordLevel", 10, 9, 640)
    assert shown["special"] == [{"id": 0, "token": "[PAD]"}]
    assert shown["by_length"] == {"1": 3, "2": 3, "3": 1, "4": 1}
    others = dict.fromkeys(["Han", "Cyrillic", "Numbers", "Punctuation, symbols", "Other letters"], 1)
    assert shown["by_script"] == {"Latin": 3, **others}
    assert "size\t10\ntokens\t9\n" in run("vocab", "show", *listed).ok().out


@pytest.mark.parametrize("family", FAMILIES)
def test_no_view_parses_the_vocabulary_again(family, monkeypatch):
    load(family)
    monkeypatch.setattr(Tokenizer, "_spec", property(lambda self: pytest.fail("the file was parsed")))
    shown = run("vocab", "show", *options(family), "--format", "json").json()
    assert (
        sum(shown["by_script"].values()) == sum(shown["by_length"].values()) == shown["tokens"] - len(shown["special"])
    )
    assert sorted(token["token"] for token in shown["special"]) == sorted(reference(family).special)
    for view in (
        ["search", "r"],
        ["stats", "-"],
        ["show", "--ids", "all"],
        *[["tree", "ring"]] * (shown["kind"] == "BPE"),
    ):
        assert run("vocab", *view, *options(family), stdin=STORY).ok().out


@pytest.mark.parametrize(
    ("text", "ids"), [("3", [3]), ("3-5", [3, 4, 5]), ("3:5", [3, 4]), ("7-", [7, 9]), (":2", [0, 1]), ("7-99", [7, 9])]
)
def test_show_lists_a_range(listed, text, ids):
    assert [row["id"] for row in run("vocab", "show", *listed, "--ids", text, "--format", "jsonl").jsonl()] == ids


@pytest.mark.parametrize("text", ["", "x", "5-3", "10", "1-2-3", "-5"])
def test_show_refuses_a_bad_range(listed, text):
    run("vocab", "show", *listed, "--ids", text).fails(2, "range")


def test_show_gives_each_tokens_row(tmp_path):
    table = np.random.default_rng(0).standard_normal((load("gpt2").size, 40), np.float32)
    Model(load("gpt2"), table).save(tmp_path / "model")
    show = ["vocab", "show", "-m", tmp_path / "model"]
    rows = run(*show, "--ids", "5-6", "--format", "json").json()
    assert [row["row"] for row in rows] == table[5:7].tolist()
    assert f"{table[5, 0]:.3f}" in run(*show, "--ids", "5-6", "--format", "table").ok().out
    [found] = run("vocab", "search", "--id", 5, "-m", tmp_path / "model", "--format", "json").json()
    assert found == rows[0]
    assert run(*show, "--format", "json").json()["parameters"] == table.size


@pytest.mark.parametrize(
    ("arguments", "is_match"),
    [
        ([" th"], lambda text: b" th" in text),
        (["THE", "--ignore-case"], lambda text: b"the" in text.lower()),
        (["--regex", "^[0-9]+$"], lambda text: text.isdigit()),
    ],
)
def test_search_is_on_the_text_that_a_token_stands_for(arguments, is_match):
    found = [row["id"] for row in run("vocab", "search", *arguments, *GPT2, "--format", "json").json()]
    assert sorted(found) == sorted(id for id, text in GPT2_TEXTS.items() if is_match(text)) != []
    lengths = [len(GPT2_TEXTS[id].strip()) for id in found]
    assert lengths == sorted(lengths)


def test_a_listing_gives_ids_that_decode():
    ids = run("vocab", "search", " the", "--limit", 1, *GPT2, "--format", "ids").ok().out
    assert run("decode", *GPT2, stdin=ids).ok().out == " the"
    assert run("vocab", "show", vocabulary_file("gpt2"), "--ids", "3-5", "--format", "ids").ok().out == "3 4 5\n"
    run("vocab", "show", "built-in", *GPT2).fails(2, "one vocabulary")


def test_search_by_id_and_its_mistakes():
    id = GPT2_FILE["model"]["vocab"]["Ġthe"]
    assert run("vocab", "search", "--id", id, *GPT2).ok().out == f"{id}\t the\tĠthe\tordinary\n"
    assert f"--id {id}" in run("vocab", "search", "Ġthe", *GPT2).ok().err
    run("vocab", "search", "--id", 99999, *GPT2).fails(1, "99999")
    run("vocab", "search", "--regex", "(", *GPT2).fails(2, "regular expression")
    run("vocab", "search", *GPT2).fails(2, "--id")


def test_a_tree_has_the_files_merges_and_ranks():
    def check(tree):
        assert tree.text == GPT2_TEXTS[tree.id]
        if tree.parts:
            merged = GPT2_FILE["model"]["merges"][tree.rank]
            assert merged == [standins.from_bytes(part.text) for part in tree.parts]
            assert all(check(part) for part in tree.parts)
        return bool(tree.parts) == (len(tree.text) > 1)

    for line in STORY.splitlines():
        trees = merge_trees(load("gpt2"), line)
        assert [tree.id for tree in trees] == reference("gpt2").encode([line])[0]
        assert all(map(check, trees))


@pytest.mark.parametrize("family", ["llama2", "llama3", "tiktoken", "sentencepiece-bpe"])
def test_a_trees_leaves_spell_its_token(family):
    def leaves(node):
        return [leaf for part in node["parts"] for leaf in leaves(part)] or [node["text"]]

    trees = run("vocab", "tree", "in the", *options(family), "--format", "json").json()
    assert [tree["id"] for tree in trees] == reference(family).encode(["in the"], template=False)[0]
    assert [leaves(tree) for tree in trees] == [list(tree["text"]) for tree in trees]
    assert trees[-1]["text"] == " the"


def test_only_bpe_has_a_tree():
    run("vocab", "tree", "ring", *options("bert")).fails(1, "WordPiece")


@pytest.mark.parametrize("family", ["gpt2", "bert", "t5", "words", "characters"])
@pytest.mark.parametrize("block_size", [64, 1 << 20])
def test_usage_agrees_with_counting_by_hand(family, block_size):
    texts = [STORY * 4, "", "touching", "words", "a,b." * 200, *unicode_texts(40, seed=8)]
    tokenizer = load(family)
    usage = measure_usage(tokenizer, Corpus.from_texts(texts, block_size=block_size), threads=2)
    counts = Counter(id for text in texts for id in tokenizer.encode(text, template=False))
    assert {id: count for id, count in enumerate(usage.counts) if count} == counts
    assert (usage.documents, usage.tokens) == (len(texts), counts.total())
    assert (usage.characters, usage.bytes) == (len("".join(texts)), len("".join(texts).encode()))
    assert usage.words == sum(len(text.encode().split()) for text in texts)
    assert usage.unknown == counts[tokenizer.unknown_id]
    assert usage.commonest(5) == sorted(counts, key=lambda id: (-counts[id], id))[:5]
    assert usage.unused() == [id for id in range(tokenizer.size) if id not in counts]
    assert (usage.used_tokens, usage.unused_tokens) == (len(counts), tokenizer.size - len(counts))
    assert usage.commonest(tokenizer.size) == sorted(counts, key=lambda id: (-counts[id], id))


def test_stats():
    stats = ["vocab", "stats", "-", *options("words"), "--format", "json", "--top", 1]
    shown = run(*stats, stdin="the zebra, the ring").json()
    assert (shown["bytes_per_token"], shown["tokens_per_word"], shown["unknown_rate"]) == (19 / 5, 5 / 4, 1 / 5)
    assert [(token["text"], token["count"]) for token in shown["commonest"]] == [("the", 2)]
    assert run(*stats).json()["bytes_per_token"] is None
    run("vocab", "stats", "-", "--format", "table").ok()


def test_stats_plot(tmp_path):
    pytest.importorskip("matplotlib")
    plot = ["vocab", "stats", "-", *options("words"), "--plot", tmp_path / "ranks.svg"]
    run(*plot, stdin=STORY).ok()
    assert ">the<" in (tmp_path / "ranks.svg").read_text(encoding="utf-8")
    run(*plot, stdin=STORY).fails(1, "--force")


def test_aligned_splits_keep_all_the_text_and_all_the_ids():
    tokenizers = list(map(load, FAMILIES))
    for text in "", STORY, *unicode_texts(30, seed=2):
        aligned = align_splits(tokenizers, text)
        assert "".join(span.text for span in aligned) == text
        for row, tokenizer in enumerate(tokenizers):
            assert [id for span in aligned for id in span.ids[row]] == tokenizer.encode(text, template=False)


def test_splits_line_up_at_shared_boundaries():
    aligned = align_splits([load("words"), load("characters")], "the ring")
    assert [(each.text, *map(len, each.ids)) for each in aligned] == [("the", 1, 3), (" ", 0, 1), ("ring", 1, 4)]


def test_compare_on_a_text():
    records = run("vocab", "compare", "The ring", *GPT2, *options("bert"), "--format", "json").json()
    expected = [reference(family).encode(["The ring"], template=False)[0] for family in ("gpt2", "bert")]
    assert [record["ids"] for record in records] == expected
    run("vocab", "compare", "The ring", *GPT2).fails(2, "two")


@pytest.mark.parametrize("path", ["a.txt", "-"])
def test_compare_on_a_corpus(tmp_path, path):
    (tmp_path / "a.txt").write_bytes(STORY.encode())
    compare = ["vocab", "compare", "-i", path, *GPT2, *options("roberta"), "--format", "json"]
    shown = run(*compare, stdin=STORY, cwd=tmp_path).json()
    expected = [len(reference(family).encode([STORY], template=False)[0]) for family in ("gpt2", "roberta")]
    assert shown["total"] == shown["files"][0]["tokens"] == expected
    shared = reference("gpt2").library.get_vocab().keys() & reference("roberta").library.get_vocab().keys()
    assert shown["overlap"][0]["shared"] == len(shared)


def test_a_pattern_goes_only_to_the_vocabulary_that_needs_it():
    records = run("vocab", "compare", "The ring", *GPT2, *options("tiktoken"), "--format", "json").json()
    expected = [reference(family).encode(["The ring"], template=False)[0] for family in ("gpt2", "tiktoken")]
    assert [record["ids"] for record in records] == expected

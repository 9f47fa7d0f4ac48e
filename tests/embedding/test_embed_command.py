import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

from support.cli import on_terminal, run, spawn
from support.models import WORDS, normal, word_tokenizer, write_checkpoint
from textembed import InputEmbedding, Model, export_model, rope, sinusoidal

TABLE = normal(len(WORDS), 4)
GIVEN = "--table", "W.npy"
X = TABLE[[2, 3, 4]] + sinusoidal(3, 4)


@pytest.fixture(autouse=True)
def workplace(tmp_path):
    word_tokenizer().save(tmp_path / "vocab.json")
    np.save(tmp_path / "W.npy", TABLE)
    with contextlib.chdir(tmp_path):
        yield


def embed(*arguments, part="X", **keywords):
    return np.float32(run("embed", *arguments, "--format", "json", **keywords).json()[part])


def test_the_calculator_examples():
    run("build-vocab", "--preset", "calculator", "--force").ok()
    result = run("embed", "two plus three", "--format", "json")
    assert (result.json()["shape"], result.json()["ids"]) == ([1, 5, 64], [[1, 5, 31, 6, 2]])
    assert "untrained: 36 × 64 = 2,304" in result.err
    learned = "--positions", "learned", "--max-positions", 32
    assert embed("two " * 30, *learned).shape == (1, 32, 64)
    run("embed", "two " * 31, *learned).fails(1, "33 tokens", "32", "--truncate")
    result = run("embed", "two " * 31, *learned, "--truncate", "--format", "json")
    assert result.json()["ids"] == [[1, *[5] * 30, 2]]
    assert "truncated 1 document" in result.err
    assert embed("two", "--no-template").shape == (1, 1, 64)


def test_a_pipe_gets_plain_numbers():
    out = run("embed", "the ring fell", "the", *GIVEN).ok().out
    assert [len(block.splitlines()) for block in out.split("\n\n")] == [3, 3]
    assert np.array_equal(np.loadtxt(io.StringIO(out), np.float32), [*X, X[0], [0] * 4, [0] * 4])
    both = run("embed", "the", *GIVEN, "--show", "p,E").ok().out.splitlines()
    assert both[:3] == ["# P", "0 1 0 1", "# E"]


def test_jsonl_has_no_padding():
    first, second = run("embed", "the ring fell", "", *GIVEN, "--format", "jsonl").jsonl()
    assert (first["ids"], first["tokens"]) == ([2, 3, 4], ["the", "ring", "fell"])
    assert np.array_equal(np.float32(first["X"]), X)
    assert second == {"ids": [], "tokens": [], "X": []}


def test_positions():
    np.save("P.npy", normal(3, 4, seed=1).astype(float))
    text, E = ("the ring fell", *GIVEN), TABLE[[2, 3, 4]]
    assert np.array_equal(embed(*text, "--positions", "none")[0], E)
    assert np.array_equal(embed(*text, "--position-table", "P.npy")[0], E + normal(3, 4, seed=1))
    assert np.array_equal(embed(*text, "--positions", "rope")[0], rope(E, layout="half"))
    rotated = embed(*text, "--positions", "rope", "--rope-layout", "interleaved", "--rope-base", 50)
    assert np.array_equal(rotated[0], rope(E, layout="interleaved", base=50))


def test_dim_and_seed():
    assert embed("the", "--dim", 7).shape == (1, 1, 7)
    assert np.array_equal(embed("the"), embed("the", "--seed", 0))
    assert not np.array_equal(embed("the"), embed("the", "--seed", 1))


def test_files_and_their_stale_companions():
    result = run("embed", "the ring fell", "the", *GIVEN, "-o", "X.npy", "--show", "E,P,X").ok()
    assert not result.out
    assert np.array_equal(np.load("X.npy")[0], X)
    assert np.array_equal(np.load("X.E.npy") + np.load("X.P.npy"), np.load("X.npy"))
    assert np.load("X.mask.npy").tolist() == [[True] * 3, [True, False, False]]
    run("embed", "cat", "-o", "X.npy").fails(1, "--force")
    run("embed", "cat", "-o", "X.npy", "--force").ok()
    assert sorted(os.listdir()) == ["W.npy", "X.mask.npy", "X.npy", "vocab.json"]


def test_ids_in_place_of_text():
    run("encode", "the ring fell", "-o", "ids.npy").ok()
    for arguments in (2, 3, 4), ("[2, 3, 4]",), ("-i", "ids.npy"), ():
        assert np.array_equal(embed("--ids", *arguments, *GIVEN, stdin="2 3 4\n"), [X])
    assert embed("--ids", "2 3", "4 5 6").shape == (2, 3, 64)
    assert embed("--ids", 2, 3, 4, "--max-len", 2, "--truncate").shape == (1, 2, 64)
    run("embed", "--ids", 2, 9).fails(1, "9 is not an ID")
    run("embed", "--ids", 2, "-5").fails(1, "-5")
    word_tokenizer(WORDS[::-1]).save("other.json")
    run("embed", "--ids", "-i", "ids.npy", "-v", "other.json").fails(1, "was encoded with")


def test_windows_from_text_and_from_ids_agree():
    text = "the ring fell a cat sat"
    run("encode", text, "-o", "ids.npy").ok()
    windows = "--batch", 30, "--seq-len", 4, "--format", "json"
    ids = run("embed", text, *windows).json()["ids"]
    assert set(map(tuple, ids)) == {(2, 3, 4, 7), (3, 4, 7, 5), (4, 7, 5, 6)}
    assert run("embed", "--ids", "-i", "ids.npy", *windows).json()["ids"] == ids
    run("embed", "the ring", *windows).fails(1, "4", "2")


def test_a_saved_model_gives_the_same_x():
    made = embed("the ring", "--dim", 6, "--positions", "learned", "--save-model", "m")
    assert np.array_equal(embed("the ring", "-m", "m"), made)
    assert "untrained" in run("embed", "the", "-m", "m").ok().err
    run("embed", "the", "--save-model", "m").fails(1, "--force")


def test_pooling():
    lines = {"stdin": "the ring\n\nfell\n"}
    run("embed", "--lines", *GIVEN, "--pool", "mean", "-o", "means.npy", **lines).ok()
    means = np.load("means.npy")
    np.testing.assert_allclose(means, [TABLE[2:4].mean(0), [0] * 4, TABLE[4]], atol=1e-7)
    command = "embed", "--lines", *GIVEN, "--pool", "mean", "--format"
    assert np.array_equal(np.loadtxt(io.StringIO(run(*command, "plain", **lines).out), np.float32), means)
    assert np.array_equal(np.float32(run(*command, "json", **lines).json()), means)
    assert np.array_equal(np.float32(run(*command, "jsonl", **lines).jsonl()), means)
    assert "(3, 4)" in run(*command, "table", **lines).ok().out


def test_nothing_is_lost_silently():
    assert "1 unknown token" in run("embed", "the dog").ok().err
    assert run("embed", "[PAD]", "--allow-special", "--format", "json").json()["ids"] == [[0]]
    run("embed", "the ring fell", "--max-len", 2, "-o", "X.npy", "--save-model", "m").fails(1, "--truncate")
    assert sorted(os.listdir()) == ["W.npy", "vocab.json"]


@pytest.mark.parametrize(
    ("arguments", "status", "word"),
    [
        ("--pool mean", 2, "-m or --table"),
        ("--table W.npy --pool mean --show E", 2, "--pool"),
        ("--batch 2", 2, "--seq-len"),
        ("--show E,Q", 2, "E,Q"),
        ("--table W.npy -m m", 2, "not both"),
        ("--table W.npy --dim 5", 2, "4 columns"),
        ("--table vocab.json", 1, "is not a .npy file"),
        ("--table absent.npy", 1, "absent.npy"),
        ("-m W.npy", 1, "--table"),
        ("-m vocab.json", 1, "holds no vectors"),
        ("--truncate", 2, "--max-len"),
        ("-o X.txt", 2, ".npy"),
        ("--plot X.gif", 2, ".png"),
    ],
)
def test_misuse(arguments, status, word):
    run("embed", "the", *arguments.split()).fails(status, word)


@pytest.mark.parametrize("more", [[], ["--heatmap"]])
@pytest.mark.parametrize("dim", [1, 6, 768])
def test_tables_fit_and_keep_text_literal(more, dim):
    words = ["[red]", "指輪", "🍵", "\x1b[2J", "long" * 30]
    word_tokenizer(words).save("vocab.json", force=True)
    texts = [" ".join(words * 20), *words]
    out = run("embed", *texts, "--dim", dim, "--show", "E,P,X", "--format", "table", *more).ok().out
    for shown in "[red]", "指輪", "🍵", r"\x1b[2J", "(padding)", "X = E + P", f"(6, 100, {dim})":
        assert shown in out
    widths = {cell_len(line) for line in out.splitlines() if line.startswith("│")}
    assert len(widths) <= 3
    assert max(widths) <= 80
    assert len(out.splitlines()) < 250


def test_a_heat_map_has_colour_unless_that_is_turned_off():
    assert "48;5;" in on_terminal("embed", "the ring", "--heatmap").ok().out
    plain = on_terminal("embed", "the ring", "--heatmap", env={"NO_COLOR": "1"}).ok().out
    assert "48;5;" not in plain
    assert "▒" in plain


def test_max_positions_without_a_table_to_size_is_pointed_out():
    assert "--positions learned" in run("embed", "a ring", "--max-positions", 1).ok().err


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of memory")
@pytest.mark.skipif("TEXTEMBED_SANITIZED" in os.environ, reason="the sanitizer takes memory of its own")
def test_x_may_be_larger_than_memory():
    code = "from textembed_cli.app import run; import sys; run(sys.argv[1:]); print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", code, "embed", "--dim", "1024", "-o", "X.npy", "--threads", "2"]
    status = subprocess.run(command, input="the " * 64_000, capture_output=True, text=True, check=True).stdout
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    assert np.load("X.npy", mmap_mode="r").shape == (1, 64_000, 1024)
    assert peak < os.path.getsize("X.npy") / 2
    os.remove("X.npy")


def test_a_full_disk_leaves_the_earlier_files():
    resource = pytest.importorskip("resource")
    run("embed", "the", "-o", "X.npy", "--save-model", "m").ok()
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    spawn("embed", "the " * 100, "-o", "X.npy", "--force", **small).fails(1, "cannot write X.npy")
    spawn("embed", "the", "--save-model", "m", "--force", **small).fails(1, "cannot write m")
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("out", [[], ["-o", "X.npy"], ["-o", "m/X.npy"]])
def test_a_model_that_another_run_saved_meanwhile_is_kept(monkeypatch, out):
    save = InputEmbedding.save

    def save_second(embedding, folder, **options):
        spawn("embed", "the", "--dim", 3, "--save-model", folder, "--force").ok()
        save(embedding, folder, **options)

    monkeypatch.setattr(InputEmbedding, "save", save_second)
    result = run("embed", "the", "--dim", 5, *out, "--save-model", "m")
    assert (result.status, result.err.splitlines()[-1]) == (1, "error: m already exists; pass --force to replace it")
    assert np.load("m/embeddings.npy").shape[1] == 3


def test_x_and_a_picture_may_be_written_deep_into_the_new_model_folder():
    run("embed", "a ring", "-o", "m/a/b/X.npy", "--plot", "m/X.svg", "--save-model", "m").ok()
    assert {"a", "X.svg", "embeddings.npy"} <= set(os.listdir("m"))


def test_x_may_be_written_into_the_new_model_folder(tmp_path):
    run("embed", "a ring", "-o", "m/X.npy", "--save-model", "m", cwd=tmp_path).ok()
    assert {"X.npy", "embeddings.npy"} <= {path.name for path in (tmp_path / "m").iterdir()}


def test_a_mistaken_table_gets_its_own_remedy():
    np.save("turned.npy", TABLE.T)
    run("embed", "the", "--table", "turned.npy").fails(1, "transpose")
    run("embed", "the", "--positions", "learned", "--save-model", "model").ok()
    run("embed", "the", "--table", "model").fails(1, "give it with -m")
    run("embed", "the", "-m", "model", "--max-positions", 9).fails(2, "has its rows already")


def test_given_positions_are_not_called_untrained():
    run("embed", "the", *GIVEN, "--positions", "learned", "--save-model", "model").ok()
    assert "untrained" in run("embed", "the", "-m", "model").ok().err
    assert "untrained" not in run("embed", "the", "-m", "model", "--position-table", "W.npy").ok().err


def test_heat_maps_share_one_scale():
    shown = run("embed", "the ring fell", "--dim", 8, "--heatmap", "--show", "E,P,X").ok().out
    limits = re.findall(r" \+(\d[.\d]*)\s*$", shown, re.MULTILINE)
    assert (len(limits), len(set(limits))) == (3, 1)


def test_p_needs_no_text(tmp_path):
    command = "embed", "--dim", 8, "--seq-len", 5, "--show", "P"
    angles = np.arange(5)[:, None] / 10000 ** (np.arange(0, 8, 2) / 8)
    expected = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(1, 5, 8)
    np.testing.assert_allclose(np.loadtxt(run(*command).ok().out.splitlines()), expected[0], atol=1e-6)
    assert run(*command, "--format", "json").json().keys() == {"shape", "P"}
    shown = run(*command, "--format", "table").ok().out
    assert ("0.841" in shown, "Token" in shown) == (True, False)
    run(*command, "--heatmap", "--plot", "P.svg", "-o", "P.npy", cwd=tmp_path).ok()
    assert {path.name for path in tmp_path.glob("P*")} == {"P.svg", "P.npy"}
    np.testing.assert_allclose(np.load(tmp_path / "P.npy"), expected, atol=1e-6)
    run(*command, "the ring").fails(2, "--batch and --seq-len go together")
    run(*command, "--positions", "learned", "--max-positions", 4).fails(2, "room for 4")


@pytest.mark.parametrize("seed", [[], ["--seed", 3]])
def test_vocab_show_lists_the_rows_that_embed_would_seed(seed):
    listed = run("vocab", "show", "--dim", 8, "--ids", "all", *seed, "--format", "json").json()
    E = run("embed", "--ids", "7", "3", "--dim", 8, *seed, "--show", "E", "--format", "json").json()["E"]
    assert np.array_equal(np.float32([listed[7]["row"], listed[3]["row"]]), np.float32(E[0]))


@pytest.mark.parametrize("source", ["folder", "one.safetensors", "vectors.txt", "checkpoint"])
def test_the_commands_that_need_only_a_vocabulary_take_a_model(tmp_path, source):
    model = Model(word_tokenizer(), normal(9, 2))
    model.save(tmp_path / "folder")
    export_model(model, tmp_path / "one.safetensors", to="safetensors")
    export_model(model, tmp_path / "vectors.txt", to="word2vec")
    write_checkpoint(tmp_path / "checkpoint", {"model_type": "gpt2"}, {})

    def out(*arguments):
        return run(*arguments, "-m", tmp_path / source).ok().out.strip()

    assert out("encode", "the ring fell") == "2 3 4"
    assert out("decode", 2, 3, 4) == "the ring fell"
    assert out("count", "the ring fell") == "3"
    assert len(out("chunk", "the ring fell", "--size", 2).splitlines()) == 2
    if source != "checkpoint":
        run("count", "a", "-m", tmp_path / source, "-v", "built-in").fails(1, "brings its own vocabulary")

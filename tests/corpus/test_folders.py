"""Which files of a folder are read."""

import gzip
import json
import os
import random
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.cli import run
from textembed import Corpus
from textembed.errors import InputError, UsageError

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))
BINARIES = {
    "a.png": PNG,
    "a.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(256)),
    "a.pdf": b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n1 0 obj\n",
    "a.mp3": b"\xff\xfe\x90\0\0\0" + bytes(range(256)),
    "ids.bin": b"".join(id.to_bytes(2, "little") for id in range(1, 60)),
    "key": random.Random(0).randbytes(300).replace(b"\0", b""),
    "a.db": b"SQLite format 3\0" + bytes(9000) + b"\xff\x01",
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def read(root, **options):
    return [os.path.relpath(name, root) for name in Corpus(root, **options).names]


def git(root, *arguments):
    return subprocess.run(["git", "-C", root, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    git(tmp_path, "init", "-q", "repository")
    return tmp_path / "repository"


def listed_by_git(root):
    paths = git(root, "ls-files", "-coz", "--exclude-standard").split("\0")[:-1]
    return sorted(path for path in paths if not any(name.startswith(".") for name in path.split("/")))


NAMES = ["a", "b", "ab", "a.log", "b.md", "1x", "a b", "#a", "!a", "a[1]", "A", "b ", "{a,b}"]
PIECES = ["a", "b", "ab", "*", "*", "**", "*.log", "?", "a*", "*b*", "[ab]", "[!a]", "[^a-b]*", "[[:digit:]]x", "a b"]
PIECES += [r"\#a", r"\!a", r"a\[1]", r"b\ ", "b  ", "{a,b}", "?**", "[]a]", "#a", "[b-a]", "*.*"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEXTEMBED_REPOSITORIES", "30"))))
def test_a_repository_gives_what_git_lists(repository, seed):
    draw = random.Random(seed)

    def rules():
        lines = [
            draw.choice(["", "", "!", "!", "/", "!/"])
            + "/".join(draw.choices(PIECES, k=draw.choice([1, 1, 2, 3])))
            + draw.choice(["", "", "/"])
            for _ in range(draw.randrange(6))
        ]
        return draw.choice(["\n", "\r\n"]).join([*lines, ""])

    def fill(folder, depth):
        write(folder, {".gitignore": rules()})
        for name in draw.sample(NAMES, 6):
            fill(folder / name, depth + 1) if draw.random() < 0.5 - depth / 6 else write(folder, {name: "text"})

    fill(repository, 0)
    write(repository, {".git/info/exclude": rules(), "../config/git/ignore": rules(), "kept.txt": "text"})
    files = [path for path in repository.rglob("*") if path.is_file() and ".git" not in path.parts]
    git(repository, "--literal-pathspecs", "add", "-f", "kept.txt", *draw.sample(files, 2))
    git(repository, "update-index", "--index-version", str(draw.choice([2, 4])))
    assert sorted(read(repository)) == listed_by_git(repository)


def test_a_repository_as_they_come(repository):
    files = {
        ".gitignore": "node_modules/\n",
        "node_modules/a/index.js": "x",
        "main.py": "print()\n",
        "zeros": bytes(99),
    }
    write(repository, files | BINARIES | {"tests/people.csv": "id\n1\n", "README.md": "An owl flew over the barn.\n"})
    os.symlink("tests", repository / "checks")
    os.symlink("nowhere", repository / "broken")
    assert read(repository) == ["README.md", "main.py", "tests/people.csv"]
    assert run("encode", "-i", repository).ok().err == (
        "left out: 2 hidden, 1 ignored by git (see --no-ignore), 8 binary, 2 links; "
        "read as text: 1 data file without the field\n"
    )
    os.remove(repository / "broken")
    assert "node_modules/a/index.js" in read(repository, no_ignore=True)


def test_rules_from_above_and_folders_that_are_named(repository):
    write(repository, {".gitignore": "*.log\n/out/\n/data/*\n", "src/a.log": "a", "src/b": "b", "out/c.log": "c"})
    write(repository, {"data/d.jsonl": '{"text": "d"}', "inner/.git/HEAD": "", "inner/e.log": "e"})
    assert read(repository / "src") == ["b"]
    assert read(repository / "out") == ["c.log"]
    assert read(repository / "data") == ["d.jsonl"]
    assert read(repository) == ["inner/e.log", "src/b"]
    assert list(Corpus(repository / "src/a.log").documents()) == ["a"]


def test_a_linked_work_tree_shares_its_rules(repository):
    write(repository, {".git/info/exclude": "*.log\n", "a": "a"})
    git(repository, "add", "a")
    git(repository, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "a")
    git(repository, "worktree", "add", "-q", "../linked")
    assert read(write(repository.parent / "linked", {"b.log": "b", "c": "c"})) == ["a", "c"]


def test_ignore_files_count_only_in_a_work_tree(tmp_path):
    assert read(write(tmp_path, {".gitignore": "a", "a": "a"})) == ["a"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "*.md"}, "a.md docs/c.md docs/old/d.md"),
        ({"include": ["*.py", "old/"]}, "b.py docs/old/d.md"),
        ({"include": "*.{py,txt}"}, "b.py docs/e.txt"),
        ({"include": "docs/*.md"}, "docs/c.md"),
        ({"include": "./a.md"}, "a.md"),
        ({"include": "*.md", "exclude": "old"}, "a.md docs/c.md"),
        ({"exclude": ["docs/**", "*.py"]}, "a.md"),
        ({"exclude": "project/docs/*"}, "a.md b.py"),
    ],
)
def test_globs(tmp_path, monkeypatch, options, expected):
    write(tmp_path / "project", dict.fromkeys(["a.md", "b.py", "docs/c.md", "docs/old/d.md", "docs/e.txt"], "x"))
    monkeypatch.chdir(tmp_path)
    assert read("project", **options) == expected.split()
    assert Corpus("project/b.py", **options).names == ["project/b.py"]


def test_a_folder_with_nothing_to_read_says_why(tmp_path):
    with pytest.raises(InputError, match=r"no files to read; left out: 1 outside `include`, 1 binary"):
        Corpus(write(tmp_path, {"a.png": PNG, "b.txt": "b"}), include="*.png")


@pytest.mark.parametrize("companion", ["README.md", "LICENSE", "_common_metadata", "_committed_1", "_log/0.json"])
def test_a_dataset_gives_its_records_alone(tmp_path, companion):
    write(tmp_path, {companion: '{"text": "no"}', "state.json": "{}", "data/licenses.csv": "text\na\n"})
    pq.write_table(pa.table({"text": ["b"]}), tmp_path / "data/part.parquet")
    corpus = Corpus(tmp_path)
    assert (list(corpus.documents()), corpus.left_out) == (["a", "b"], {"companion": 2})


def test_in_a_dataset_a_file_without_the_field_is_an_error(tmp_path):
    write(tmp_path, {"a.jsonl": '{"text": "a"}', "b.jsonl": '{"body": "b"}'})
    with pytest.raises(InputError, match="no field 'text'"):
        list(Corpus(tmp_path).documents())


def test_a_dataset_without_extensions(tmp_path):
    write(tmp_path, {"README": "no", "part-0": '{"body": "a"}', "part-1.gz": gzip.compress(b'{"body": "b"}')})
    assert list(Corpus(tmp_path, field="body").documents()) == ["a", "b"]


def test_data_files_in_a_tree(tmp_path):
    notes, settings = "An owl. " * 2000, '{"text": 1, // no\n}'
    files = {"a.txt": notes, "b.csv": "id,text\n1,b\n", "c.csv": "id\ntext\n", "d.json": settings}
    write(tmp_path, files | {"e.jsonl": json.dumps({"html": "x" * 9000, "text": "e"}), "f.jsonl": '{"a": "text"}\n'})
    pq.write_table(pa.table({"id": [1]}), tmp_path / "g.parquet")
    corpus = Corpus(tmp_path)
    assert list(corpus.documents()) == [notes, "b", "id\ntext\n", settings, "e", '{"a": "text"}\n']
    assert (corpus.read_as_text, corpus.left_out) == (3, {"binary": 1})


def test_a_fault_does_not_turn_records_into_text(tmp_path):
    write(tmp_path, {"a.txt": "An owl. " * 20, "b.csv": "id,text\n1,b\n2\n"})
    with pytest.raises(InputError, match=r"b\.csv:3"):
        list(Corpus(tmp_path).documents())


def test_a_tree_that_is_mostly_data_without_the_field_is_ambiguous(tmp_path):
    write(tmp_path, {"load.py": "pass", "a.jsonl": '{"body": "a"}\n'})
    with pytest.raises(UsageError, match=r"a\.jsonl.*field.*input_format.*exclude"):
        Corpus(tmp_path)
    assert list(Corpus(tmp_path, field="body").documents()) == ["a", "pass"]
    assert list(Corpus(tmp_path, input_format="text").documents()) == ['{"body": "a"}\n', "pass"]
    assert list(Corpus(tmp_path, exclude="*.jsonl").documents()) == ["pass"]


def test_a_text_file_is_not_taken_for_a_whole_record(tmp_path):
    write(tmp_path, {"a.jsonl": '{"messages": []}', "load.py": "pass"})
    with pytest.raises(InputError, match=r"load\.py.*records are needed.*exclude"):
        list(Corpus(tmp_path, whole_records=True).documents())
    assert list(Corpus(tmp_path, whole_records=True, exclude="*.py").documents()) == ['{"messages": []}']


def test_text_in_other_encodings_is_not_taken_for_binary(tmp_path):
    write(tmp_path, {"a": "é".encode("utf-16"), "b": "é".encode("utf-32"), "c": "é".encode("cp1252"), "d": "\x1b[0m"})
    assert list(Corpus(tmp_path, encoding="cp1252").documents()) == ["é", "é", "é", "\x1b[0m"]
    with pytest.raises(InputError, match="encoding"):
        list(Corpus(tmp_path).documents())


def test_nuls_that_divide_documents(tmp_path):
    assert list(Corpus(write(tmp_path, {"a": "one\0two\0"}), separator="\0").documents()) == ["one", "two"]


@pytest.mark.parametrize("name", BINARIES)
@pytest.mark.parametrize("options", [{}, {"lines": True}, {"input_format": "csv"}, {"field": "text"}])
def test_no_encoding_is_advised_for_what_is_not_text(tmp_path, name, options):
    with pytest.raises(InputError) as caught:
        list(Corpus(write(tmp_path, BINARIES) / name, **options).documents())
    assert "encoding" not in str(caught.value).replace(str(tmp_path), "")


def test_a_named_file_of_nuls_is_read(tmp_path):
    assert list(Corpus(write(tmp_path, {"a": bytes(2000)}) / "a").documents()) == ["\0" * 2000]


def test_bare_arguments_after_an_input_are_paths(tmp_path, monkeypatch):
    a, b, c = (write(tmp_path, {name: name}) / name for name in ("one", "two", "three"))
    monkeypatch.setattr("sys.argv", arguments := ["encode", "-i", str(a), str(b), "-i", str(c)])
    assert run(*arguments).ok().out == run("encode", "one", "two", "three").ok().out


@pytest.mark.parametrize("rest", ["nope.md", "deep/nope", "*.mdx", "my notes.md"])
def test_a_missing_file_in_a_folder_is_not_taken_for_text(tmp_path, rest):
    result = run("encode", f"{tmp_path}/{rest}")
    assert (result.status, result.out) == (2, "")
    assert "--text" in result.err
    assert run("encode", "--text", f"{tmp_path}/{rest}").ok().out == run("encode", stdin=f"{tmp_path}/{rest}").ok().out


def test_text_with_a_slash_stays_text():
    assert run("encode", "and/or", "</s>", "1/2").ok().out.count("\n") == 3


def test_a_repositorys_compressed_fixtures_are_left_out(repository):
    files = {"a.csv.gz": gzip.compress(b"text\na"), "b.txt": "b" * 99, "c.bz2": b"no", "d.gz": gzip.compress(b"no")}
    assert read(write(repository, files)) == ["a.csv.gz", "b.txt"]
    assert read(write(repository / "wiki", {"wiki_00.gz": gzip.compress(b"a")})) == ["wiki_00.gz"]
    with pytest.raises(InputError, match=r"c\.bz2"):
        list(Corpus(write(repository.parent / "books", files)).documents())


@pytest.mark.parametrize("name", ["AA/wiki_00", "a.jsonl.1", "part-00000.gz"])
def test_shards_of_records_are_not_text_for_lack_of_an_extension(tmp_path, name):
    records = b'{"text": "a"}\n{"text": "b"}\n'
    write(tmp_path, {name: gzip.compress(records) if name.endswith(".gz") else records})
    assert list(Corpus(tmp_path).documents()) == ["a", "b"]
    write(tmp_path, {"z.md": "prose " * 50})
    assert list(Corpus(tmp_path).documents()) == [records.decode(), "prose " * 50]

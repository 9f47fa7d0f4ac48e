import errno
import os

import pytest

from textembed.errors import OutputError
from textembed.support.outputs import Outputs, atomic_write


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_an_existing_file_is_replaced_only_by_force(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "a").chmod(0o600)
    with pytest.raises(OutputError, match="force=True"), atomic_write(tmp_path / "a"):
        pass
    with atomic_write(tmp_path / "a", force=True) as file:
        file.write(b"new")
        assert (tmp_path / "a").read_text() == "old"
    assert contents(tmp_path) == {"a": "new"}
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), OutputError)]
)
def test_a_failure_leaves_nothing_new_and_nothing_damaged(tmp_path, failure, raised):
    (tmp_path / "a").write_text("old")
    with pytest.raises(raised), Outputs(force=True) as outputs:
        outputs.open(tmp_path / "a").write(b"new")
        (outputs.folder(tmp_path / "deep/model") / "b").write_text("new")
        raise failure
    assert os.listdir(tmp_path) == ["a"]
    assert contents(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("renames", range(5))
def test_an_interrupt_between_renames_is_undone(tmp_path, monkeypatch, renames):
    before = {"a": "old", "b": "old", "c": "old"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    replace, count = os.replace, iter(range(99))

    def interrupted(old, new):
        replace(old, new)
        if next(count) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt), Outputs(force=True) as outputs:
        outputs.open(tmp_path / "a").write(b"new")
        outputs.open(tmp_path / "b").write(b"new")
        outputs.remove(tmp_path / "c")
    assert contents(tmp_path) == before


def test_replacing_a_folder_keeps_the_files_that_are_not_ours(tmp_path):
    for name in "table", "notes", "stale":
        (tmp_path / name).write_text("old")
    with Outputs(force=True) as outputs:
        (outputs.folder(tmp_path) / "table").write_text("new")
        outputs.remove(tmp_path / "stale")
    assert contents(tmp_path) == {"table": "new", "notes": "old"}
    assert len(os.listdir(tmp_path)) == 2


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"

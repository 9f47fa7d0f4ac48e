"""Installed outside the checkout, textembed works with no set-up. Only the wheel's test compiles the kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from textembed import __version__

CHECKOUT = Path(__file__).parents[2]
TEXT = "the ring fell"


def run(*command, cwd, check=True, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


@pytest.fixture
def repository(tmp_path):
    """A git repository of the checkout's files as they are now."""
    folder = tmp_path / "repository"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).stdout
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for command in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Everything"]:
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=folder)
    return folder


@pytest.fixture
def programs(tmp_path):
    """The bin folder of an empty virtual environment."""
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    return tmp_path / "venv" / "bin"


def assert_works(programs, folder):
    def textembed(*arguments):
        variables = {"PATH": str(programs), "TEXTEMBED_CACHE": str(folder / "cache")}
        return run(programs / "textembed", *arguments, cwd=folder, **variables).stdout

    expected = Tokenizer.from_file(str(CHECKOUT / "textembed" / "data" / "builtin.json")).encode(TEXT).ids
    ids = textembed("encode", TEXT).split()
    assert list(map(int, ids)) == expected
    assert textembed("decode", *ids).strip() == TEXT
    textembed("embed", TEXT, "-o", "x.npy")
    assert (folder / "x.npy").exists()
    assert "--vocab" in textembed("encode", "--help")


@pytest.mark.skipif(sys.platform != "linux", reason="a manylinux wheel is built on Linux")
def test_the_wheel_installs_and_runs_with_no_compiler(repository, programs, tmp_path):
    """`make wheel` goes through the sdist, so that is complete too."""
    run("make", "wheel", f"PYTHON={sys.executable}", "VENV=.venv", cwd=repository)
    [wheel] = repository.glob("dist/*.whl")
    assert "manylinux" in wheel.name
    wheel = shutil.move(wheel, tmp_path)
    shutil.rmtree(repository)
    run(programs / "pip", "install", "--only-binary", ":all:", wheel, cwd=tmp_path, PATH=str(programs))
    assert_works(programs, tmp_path)


def test_pip_finds_the_project_at_a_git_url(repository, programs, tmp_path):
    """From here on pip builds a wheel, as in the test above."""
    result = run(programs / "pip", "install", "--dry-run", "--no-deps", f"git+{repository.as_uri()}", cwd=tmp_path)
    assert f"Would install textembed-{__version__}" in result.stdout


def test_without_a_compiler_it_says_what_to_install(repository, programs, tmp_path):
    result = run(programs / "pip", "install", repository, cwd=tmp_path, check=False, PATH=str(programs), CC="")
    assert result.returncode != 0
    assert "apt install build-essential" in result.stderr and "xcode-select --install" in result.stderr

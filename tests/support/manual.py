"""The manual's pages, and a way to run their examples. A block's language says what is done with it:

    sh        is run, and must succeed
    console   is run on an 80-column terminal, and each `$ command` must print the lines below it
    python    is run; an expression that is followed by a literal, as in `1 + 1  # 2`, must equal it

Other blocks, such as `shell` and `text`, are not run. A page's blocks share one folder and one Python namespace.
"""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(CHECKOUT).as_posix()
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "sample_corpora/README.md")
    for path in CHECKOUT.glob(pattern)
)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A model from the Hub, or torch: `make test` has neither.
HEAVY = re.compile(r'(-v |-m |--from |load\(")(gpt2|bert-|t5-|HuggingFaceTB/)|import torch')
# What a command tells on stderr.
MESSAGE = ("Saved ", "warning: ", "The table is untrained")


class Example(NamedTuple):
    language: str
    code: str
    line: int

    @property
    def is_heavy(self):
        return bool(HEAVY.search(self.code))


def read(page):
    return (CHECKOUT / page).read_text(encoding="utf-8")


def examples(text):
    blocks = (Example(*match.groups(), text.count("\n", 0, match.start(2)) + 1) for match in FENCE.finditer(text))
    return [block for block in blocks if block.language in ("sh", "console", "python")]


def run_page(page, folder, *, heavy):
    """Run a page's examples in a process of their own, as a reader would in a clone. It fails with their output."""
    shutil.copytree(CHECKOUT / "sample_corpora", folder / "sample_corpora")
    command = folder / ".bin" / "textembed"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m textembed_cli "$@"\n')
    command.chmod(0o755)
    settings = {"PATH": f"{command.parent}{os.pathsep}{os.environ['PATH']}", "COLUMNS": "80", "NO_COLOR": "1"}
    done = subprocess.run(
        # -P keeps this folder's modules from hiding others of the same name.
        [sys.executable, "-P", __file__, CHECKOUT / page, "all" if heavy else "light"],
        cwd=folder,
        env=os.environ | settings | {"TERM": "xterm"} | ({} if heavy else {"HF_HUB_OFFLINE": "1"}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stderr


def on_terminal(command):
    """The lines that a shell command prints to a terminal, and those of its stderr."""
    ours, theirs = os.openpty()
    shown = b""
    with subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdout=theirs, stderr=subprocess.PIPE) as process:
        os.close(theirs)
        try:
            while data := os.read(ours, 1 << 16):
                shown += data
        except OSError:  # Linux reports the end as an error.
            pass
        told = process.stderr.read().decode()
    os.close(ours)
    assert process.returncode == 0, f"{command}\n{told}"
    return [line.rstrip() for line in re.sub(r"\x1b\[[0-9;]*m", "", shown.decode()).splitlines()], told.splitlines()


def _run_console(code):
    for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
        shown, told = on_terminal(command)
        lines = output.splitlines()
        expected = [line for line in lines if not line.startswith(MESSAGE)], [n for n in lines if n.startswith(MESSAGE)]
        assert (shown, told) == expected, "\n".join([f"$ {command}", *told, *shown, "is not what the page shows"])


def _run_python(code, names):
    lines = code.encode().splitlines()
    for statement in ast.parse(code).body:
        comment = lines[statement.end_lineno - 1][statement.end_col_offset :].decode().strip("# ")
        source = ast.unparse(statement)
        if isinstance(statement, ast.Expr) and comment and source != "...":
            value = eval(source, names)
            assert value == ast.literal_eval(comment), f"{source} is {value!r}, and the page shows {comment}"
        else:
            exec(source, names)


def _main(page, which):
    names = {}
    for example in examples(read(page)):
        if which == "all" or not example.is_heavy:
            print(f"{page}:{example.line}", file=sys.stderr, flush=True)
            if example.language == "sh":
                subprocess.run(["bash", "-e", "-o", "pipefail", "-c", example.code], check=True)
            elif example.language == "console":
                _run_console(example.code)
            else:
                _run_python(example.code, names)


if __name__ == "__main__":
    _main(*sys.argv[1:])

"""Draw docs/picture.svg from what the commands really print. It needs no download, and names no outside host."""

import io
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

CHECKOUT = Path(__file__).parent.parent
COLUMNS = 94
SET_UP = [
    "build-vocab sample_corpora/stories -o words.json",
    "train-bpe sample_corpora --exclude more_stories --vocab-size 500 -o small.json",
    "train-bpe sample_corpora --exclude more_stories --vocab-size 4000 -o large.json",
]
SHOWN = [
    'encode "The ring fell into the 🍵"',
    'vocab compare "The foxes were unkingly" -v small.json -v large.json -v words.json',
    'embed "the ring fell" --dim 8 --show X',
]
# Rich's own template loads its font from the web.
TEMPLATE = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">
<title>textembed in a terminal</title>
<style>
.{unique_id}-matrix {{
    font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace;
    font-size: {char_height}px;
    white-space: pre;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def run(line: str, folder: str) -> str:
    settings = {"COLUMNS": str(COLUMNS), "FORCE_COLOR": "1", "TERM": "xterm-256color", "NO_COLOR": ""}
    command = [sys.executable, "-m", "textembed_cli", *shlex.split(line), "--format", "table"]
    environment = os.environ | settings | {"TEXTEMBED_VOCAB": ""}
    return subprocess.check_output(command, cwd=folder, env=environment, stderr=subprocess.STDOUT).decode()


def draw() -> str:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sample_corpora").symlink_to(CHECKOUT / "sample_corpora")
        for line in SET_UP:
            run(line, folder)
        for number, line in enumerate(SHOWN):
            console.print(Text.assemble("\n" * bool(number), ("$ ", "green"), (f"textembed {line}", "bold")))
            console.print(Text.from_ansi(run(line, folder).rstrip("\n")))
    return console.export_svg(title="", code_format=TEMPLATE, unique_id="textembed", font_aspect_ratio=0.602)


if __name__ == "__main__":
    (CHECKOUT / "docs" / "picture.svg").write_text(draw(), encoding="utf-8")

"""Generated Markdown, and where a chunk of it ends by the reading of markdown-it-py."""

import random
from itertools import accumulate

from markdown_it import MarkdownIt

from support.texts import STORY

PARSER = MarkdownIt("commonmark").enable("table")


def document(seed, blocks=60, longest=6):
    chance, words = random.Random(seed), STORY.split()

    def line(most=9):
        return "So " + " ".join(chance.choices(words, k=chance.randint(1, most)))

    def lines(make):
        return [make() for _ in range(chance.randint(1, longest))]

    def fence():
        mark, indent = chance.choice(["```", "~~~", "````"]), chance.choice(["", "", "  ", "> "])
        code = lines(lambda: chance.choice([line(), "", "# no heading", "| no | row |", "x. Y", "``"]))
        return ["- item", ""] * (indent == "  ") + [indent + each for each in (mark + "py", *code, mark)]

    def table():
        edge = chance.choice(["|", ""])
        rows = [f"{line(3)} | {line(3)}", "--- | :-:", *lines(lambda: f"{line(3)}. And | {line(3)}")]
        return [edge + row + edge for row in rows]

    kinds = [
        lambda: ["#" * chance.randint(1, 4) + " " + line(3)],
        lambda: [line(3), chance.choice("=-") * 5],
        lambda: lines(line),
        lambda: lines(lambda: "- " + line()),
        lambda: ["---"],
        fence,
        table,
    ]
    text = "\n\n".join("\n".join(chance.choice(kinds)()) for _ in range(blocks)) + "\n\nThe end."
    return text.replace("\n", "\r\n") if seed % 3 == 0 else text


def parts(text):
    """Each heading, code fence and table row, as its kind, start and stop."""
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    kinds = {"heading_open": "heading", "fence": "fence", "tr_open": "row"}
    return [(kinds[t.type], starts[t.map[0]], starts[t.map[1]]) for t in PARSER.parse(text) if t.type in kinds]


def bad_ends(text, ends):
    """The parts that chunks end on, if they are headings, or else end in."""
    found = parts(text)
    lasts = [len(text[:end].rstrip()) for end in ends if end < len(text)]
    return [
        (kind, start, stop)
        for last in lasts
        for kind, start, stop in found
        if start < last and (last <= stop if kind == "heading" else text[last:stop].strip())
    ]

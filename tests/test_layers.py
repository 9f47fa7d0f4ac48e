"""Imports run one way. Those inside functions count too; those for type checkers alone do not."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent

# From the top down. A part may import only from the layers below its own.
LAYERS = [
    "textembed_cli",
    "training inspection nn",
    "similarity",
    "embedding packing budgeting",
    "tokenizer",
    "chat",
    "ids",
    "vocab",
    "engine",
    "corpus spec",
    "support",
    "native",
    "errors",
]
DEPTHS = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}

MODULES = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, package in ((ROOT, "textembed"), (ROOT / "cli", "textembed_cli"))
    for path in (base / package).rglob("*.py")
    if path != ROOT / "textembed" / "__init__.py"
}


def imported_by(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = node.module.removeprefix("cython.cimports.")
        yield from (name if (name := f"{module}.{alias.name}") in MODULES else module for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


IMPORTS = {name: MODULES.keys() & imported_by(ast.parse(path.read_bytes())) for name, path in MODULES.items()}


def part_of(module):
    return module.removeprefix("textembed.").partition(".")[0]


def test_each_part_has_a_layer():
    assert set(map(part_of, MODULES)) == set(DEPTHS)


def test_parts_import_only_from_below():
    upward = [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if part_of(other) != part_of(module) and DEPTHS[part_of(other)] <= DEPTHS[part_of(module)]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    order = list(TopologicalSorter(IMPORTS).static_order())
    assert order.index("textembed.native._buffers") < order.index("textembed.tokenizer")

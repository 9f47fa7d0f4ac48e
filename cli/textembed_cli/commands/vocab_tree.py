from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from textembed_cli import output
from textembed_cli.options import Argument
from textembed_cli.options.shared import FormatOption, VocabularyOptions, as_text
from textembed_cli.views.rows import print_plain

if TYPE_CHECKING:
    from textembed import MergeTree


def vocab_tree(
    *,
    word: Annotated[str, Argument(metavar="WORD", help='Inside a sentence a word has its space: " ring".')],
    vocabulary: VocabularyOptions,
    format: FormatOption = None,
) -> None:
    """Show the BPE merges that build a word.

    Each of the word's tokens is a tree. The merge with the lowest rank is made first. Piped, each row has a
    node's depth, ID, rank and text.

    Examples:
      textembed vocab tree " unbelievable" -v gpt2
      textembed vocab tree 🍵 -v gpt2 --format json
    """
    from textembed.inspection.merges import merge_trees

    tokenizer = vocabulary.load()
    trees = merge_trees(tokenizer, as_text(word))
    chosen = output.choose_format(format)
    if chosen == "table":
        from textembed_cli.views.vocabulary import show_trees

        show_trees(trees, title=f'Merges of "{as_text(word)}" · {tokenizer.name}')
    elif chosen == "plain":
        print_plain(_rows(trees, 0))
    else:
        output.write_records(map(_record, trees), chosen)


def _rows(trees: Iterable["MergeTree"], depth: int) -> Iterator[tuple[object, ...]]:
    for tree in trees:
        yield depth, tree.id, tree.rank, tree.text
        yield from _rows(tree.parts, depth + 1)


def _record(tree: "MergeTree") -> dict[str, object]:
    return tree._asdict() | {"parts": list(map(_record, tree.parts))}

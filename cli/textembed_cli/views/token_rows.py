"""A listing of tokens, as `vocab show` and `vocab search` print it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textembed.inspection.tokens import Token, list_tokens
from textembed.tokenizer import Tokenizer
from textembed_cli import output
from textembed_cli.options.models import ModelOptions
from textembed_cli.options.shared import VocabularyOptions
from textembed_cli.views.rows import print_rows

if TYPE_CHECKING:
    from textembed.embedding.model import Model

COLUMNS = ["ID", "Text", "Token", "Kind"]


def load_tokens(vocabulary: VocabularyOptions, tables: ModelOptions) -> tuple[Tokenizer, "Model | None"]:
    """A model brings its own vocabulary, unless one is named."""
    if not tables.source:
        return vocabulary.load(), None
    model = tables.load(vocabulary.load() if vocabulary.source else None)
    return model.tokenizer, model


def print_tokens(
    tokenizer: Tokenizer,
    ids: Sequence[int],
    format: output.AskedFormat,
    *,
    title: str,
    most: int,
    model: "Model | None" = None,
) -> None:
    """With a model, each token has its row of the table. A terminal shows at most `most` tokens."""
    chosen = output.choose_format(format)
    if format == "ids":
        output.write(" ".join(map(str, ids)) + "\n")
    elif chosen == "table":
        from textembed_cli.views import screen
        from textembed_cli.views.vocabulary import token_table

        screen.show(token_table(tokenizer, ids, title=f"{title} · {tokenizer.name}", most=most, model=model))
    elif model is None:
        print_rows(COLUMNS, list_tokens(tokenizer, ids), chosen)
    else:

        def with_row(token: Token) -> list[object]:
            row = model.rows([token.id])[0].tolist() if token.id < model.size else []
            return [*token, *row] if chosen == "plain" else [*token, row]

        print_rows([*COLUMNS, "Row"], map(with_row, list_tokens(tokenizer, ids)), chosen)

"""A listing of tokens, as `vocab show` and `vocab search` print it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textembed.inspection.tokens import Token, list_tokens
from textembed.tokenizer import Tokenizer
from textembed_cli import output
from textembed_cli.rows import print_rows

if TYPE_CHECKING:
    from textembed.vectors.model import Model

COLUMNS = ["ID", "Text", "Token", "Kind"]


def print_tokens(
    tokenizer: Tokenizer,
    ids: Sequence[int],
    format: output.Format,
    *,
    title: str,
    most: int,
    model: "Model | None" = None,
) -> None:
    """With a model, each token has its row of the table. A terminal shows at most `most` tokens."""
    if format == "table":
        from textembed_cli import screen
        from textembed_cli.views.vocabulary import token_table

        screen.show(token_table(tokenizer, ids, title=f"{title} · {tokenizer.name}", most=most, model=model))
    elif model is None:
        print_rows(COLUMNS, list_tokens(tokenizer, ids), format, title=title)
    else:

        def with_row(token: Token) -> list[object]:
            row = model.rows([token.id])[0].tolist()
            return [*token, *row] if format == "plain" else [*token, row]

        print_rows([*COLUMNS, "Row"], map(with_row, list_tokens(tokenizer, ids)), format, title=title)

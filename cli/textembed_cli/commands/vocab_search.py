from typing import Annotated

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.models import ModelOptions
from textembed_cli.options.shared import FormatOption, VocabularyOptions
from textembed_cli.views.token_rows import load_tokens, print_tokens

MOST_ROWS = 40


def vocab_search(
    *,
    query: Annotated[str | None, Argument(metavar="[TEXT]", help="What the token's text must contain.")] = None,
    regex: Annotated[bool, Option("--regex", help="TEXT is a regular expression.")] = False,
    ignore_case: Annotated[bool, Option("--ignore-case", help="Match capitals and small letters alike.")] = False,
    ids: Annotated[list[int] | None, Option("--id", metavar="N", help="Look up this ID instead. Repeatable.")] = None,
    limit: Annotated[int | None, Option("--limit", min=1, metavar="N", help="Give only the first N.")] = None,
    vocabulary: VocabularyOptions,
    tables: ModelOptions,
    format: FormatOption = None,
) -> None:
    r"""Find tokens by text, regular expression or ID.

    The search is on the text that a token stands for: " ring", not "Ġring". The shortest matches come first. Under
    -m each has its row of the table.

    Examples:
      textembed vocab search " ring" -v gpt2
      textembed vocab search --regex '^ ?\d{4}$' -v gpt2
      textembed vocab search --id 5858 -v gpt2
    """
    from textembed.inspection.tokens import search_tokens

    if (query is None) == (not ids):
        raise UsageError("give either the text to search for, or --id")
    tokenizer, model = load_tokens(vocabulary, tables)
    if query is None:
        found, title = ids or [], "Tokens"
        # An ID that is not in the vocabulary is an error.
        tokenizer.decode_bytes(found)
    else:
        found = search_tokens(tokenizer, query, regex=regex, ignore_case=ignore_case)
        title = f'Tokens {"matching" if regex else "containing"} "{query}"'
    print_tokens(tokenizer, found[:limit], format, title=title, most=limit or MOST_ROWS, model=model)
    if query and not found and not regex:
        if (spelled := tokenizer.token_id(query)) is not None:
            output.note(f"That is how the file spells the token of --id {spelled}; search by the text it stands for.")
        elif query.isdecimal():
            output.note(f"No token's text has these digits; --id {query} looks up the ID.")

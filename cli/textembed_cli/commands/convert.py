"""`textembed convert`"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from textembed_cli.options import Force
from textembed_cli.output import note, plural


def convert(
    *,
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, a model folder or a Hub name.")],
    to: Annotated[Literal["tokenizer-json", "tiktoken"], Option("--to", help="The format to write.")],
    out: Annotated[Path, Option("-o", "--output", metavar="PATH", help="The file to write.")],
    pattern: Annotated[
        str | None, Option("--pattern", metavar="PATTERN", help="The split pattern, if SOURCE is an unknown rank file.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a vocabulary or a table in another format. A conversion that would change IDs is refused.

    Examples:
      textembed convert cl100k_base --to tokenizer-json -o tokenizer.json
      textembed convert vocab.json --to tiktoken -o vocab.tiktoken
    """
    from textembed import convert_vocabulary

    done = convert_vocabulary(source, out, to=to, pattern=pattern, force=force)
    note(f"Wrote {plural(done.tokens, 'token')} to {out}.")
    if done.pattern:
        note(f"A rank file holds no split pattern. Give its reader this one: {done.pattern}")
    if done.special_tokens:
        listed = [f"{token} = {id}" for token, id in done.special_tokens.items()]
        note(f"Nor does it hold special tokens: {', '.join(listed[:8])}{', …' if listed[8:] else ''}")

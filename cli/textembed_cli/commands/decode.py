import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.shared import Encoding, Force, FormatOption, VocabularyOrModel, as_typed, mention_keyboard
from textembed_cli.progress import ProgressBar
from textembed_cli.streams import only_printing

if TYPE_CHECKING:
    from textembed.ids.block import IdBlock

FORMAT_BY_SUFFIX: dict[str, output.Format] = {".jsonl": "jsonl", ".json": "json"}


def decode(
    *,
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="As 1 2, 1,2 or [1, 2]. With none and no -i: stdin.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("-i", "--input", metavar="PATH", help="A .npy file, a pack, or text with a document per line."),
    ] = None,
    document: Annotated[int | None, Option("--doc", min=0, metavar="N", help="Only this document, from 0.")] = None,
    split: Annotated[str | None, Option("--split", metavar="NAME", help="Only a pack's train or val part.")] = None,
    skip_special: Annotated[bool, Option("--skip-special", help="Leave out special tokens.")] = False,
    out: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Write here; .jsonl and .json set the format.")
    ] = None,
    force: Force = False,
    encoding: Encoding = None,
    vocabulary: VocabularyOrModel,
    format: FormatOption = None,
) -> None:
    """Turn token IDs back into text.

    Piped, one document gives its exact bytes, and several end in a newline each.

    Examples:
      textembed decode 1169 5858 3214 -v gpt2
      textembed encode "the ring fell" | textembed decode
      textembed decode -i ids.npy -v gpt2 -o corpus.jsonl
      textembed decode -i shards/ -v gpt2 --doc 17
    """
    from textembed.ids.printing import print_texts
    from textembed.ids.reading import only_document, parse_ids, read_ids

    if inputs:
        inputs, ids = as_typed(inputs, ids or []), None
    _check(ids or [], inputs or [], document, split)
    chosen = output.choose_format(format or (FORMAT_BY_SUFFIX.get(out.suffix.lower(), "plain") if out else None))
    if out and chosen == "table":
        raise UsageError("a table is for the terminal; leave out -o, or choose another --format")
    tokenizer = vocabulary.load()

    def read(progress: ProgressBar) -> Iterator["IdBlock"]:
        if ids:
            blocks = parse_ids(" ".join(ids))
            yield from blocks if document is None else only_document(document, blocks, "the input")
            return
        done = 0
        for path in mention_keyboard(inputs or ["-"]):
            for block in read_ids(path, tokenizer, encoding=encoding, split=split, document=document):
                yield block
                progress(done := done + len(block.ids))

    with ProgressBar("Decoding", unit="IDs", beside_output=chosen != "table" and not out) as progress:
        if chosen == "table":
            from textembed_cli.views.documents import Preview, show_decoded

            preview = Preview(read(progress), check=tokenizer.decode_bytes)
        elif out:
            from textembed.support.outputs import atomic_write

            with atomic_write(out, force=force) as file:
                print_texts(tokenizer, read(progress), file.write, style=chosen, skip_special=skip_special)
        else:
            with only_printing():
                print_texts(tokenizer, read(progress), output.write, style=chosen, skip_special=skip_special)
    if chosen == "table":
        show_decoded(tokenizer, preview, skip_special=skip_special, first=document or 0)


def _check(ids: list[str], inputs: list[str], document: int | None, split: str | None) -> None:
    for argument in ids:
        if argument == "-" or (not argument.isdigit() and os.path.exists(argument)):
            raise UsageError(f"'{argument}' is a path, not an ID; read it with -i {argument}")
    if document is not None and len(inputs) > 1:
        raise UsageError("--doc chooses from one input; give -i once")
    if split is not None and not inputs:
        raise UsageError("--split chooses from a pack; name one with -i")

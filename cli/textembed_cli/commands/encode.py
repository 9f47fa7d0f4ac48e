from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import (
    LENGTH,
    ConversationOptions,
    EncodingOptions,
    Force,
    FormatOption,
    LengthOptions,
    TextInput,
    Threads,
    VocabularyOrModel,
    as_text,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.streams import only_printing

if TYPE_CHECKING:
    from textembed import Corpus, Tokenizer
    from textembed.ids.stream import IdCounts


def encode(
    *,
    source: TextInput,
    out: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE.npy", help="Save the IDs, with their document boundaries.")
    ] = None,
    force: Force = False,
    length: LengthOptions,
    pad: Annotated[
        bool, Option("--pad", help="Pad to the longest document; -o then saves (B, T) and a mask.", panel=LENGTH)
    ] = False,
    pad_id: Annotated[
        int | None,
        Option(
            "--pad-id",
            metavar="N",
            help="The ID to pad with. Default: the pad token, else the end token.",
            panel=LENGTH,
        ),
    ] = None,
    pad_side: Annotated[
        Literal["left", "right"] | None, Option("--pad-side", help="Default: the model's, else right.", panel=LENGTH)
    ] = None,
    offsets: Annotated[bool, Option("--offsets", help="Give each token's start and end, in characters.")] = False,
    pairs: Annotated[
        list[str] | None, Option("--pair", metavar="TEXT", help="The second text of a pair. One for each document.")
    ] = None,
    vocabulary: VocabularyOrModel,
    encoding: EncodingOptions,
    conversations: ConversationOptions,
    format: FormatOption = None,
    threads: Threads = None,
) -> None:
    """Turn text into token IDs.

    A terminal shows the tokens. A pipe gets a line of IDs for each document.

    Examples:
      textembed encode "the ring fell"
      textembed encode "the ring fell" -v gpt2 --offsets
      textembed encode -i corpus.jsonl.gz -v gpt2 -o ids.npy
      textembed encode -i reviews.txt --lines --max-len 128 --truncate --pad -o batch.npy
      textembed encode --chat -i chats.jsonl -v my-model --format jsonl
      textembed encode "Who rang?" --pair "The queen." -v bert-base-uncased
    """
    if offsets or pairs:
        mode = "--pair" if pairs else "--offsets"
        clashes = {"-o": out, "--pad": pad, "--pad-id": pad_id is not None, "--pad-side": pad_side}
        clashes["--chat"] = conversations.is_on
        for name, given in (clashes | ({"--offsets": offsets} if pairs else {})).items():
            if given:
                raise UsageError(f"{mode} cannot be combined with {name}")
    if conversations.is_on and (pad or pad_side or pad_id is not None):
        from textembed.ids.padding import refuse_conversations

        refuse_conversations(True)
    conversations.apply(source.reading, encoding)

    if out:
        from textembed.ids.npy import id_paths, write_ids
    corpus = source.open(exclude=id_paths(out) if out else ())
    tokenizer = vocabulary.load()
    chosen = output.choose_format(format)
    options = length.keywords | encoding.keywords
    padding: dict[str, Any] = {"pad": pad, "pad_id": pad_id, "pad_side": pad_side}
    with nullcontext() if out else only_printing():
        if offsets or pairs:
            from textembed_cli.views.token_details import print_details

            counts = print_details(tokenizer, corpus, [as_text(text) for text in pairs or ()], chosen, **options)
        elif out:
            with ProgressBar("Encoding") as progress:
                counts = write_ids(
                    tokenizer, corpus, out, force=force, threads=threads, progress=progress, **padding | options
                )
            _print_summary(tokenizer, counts, chosen)
        elif chosen == "table":
            counts = _show(tokenizer, corpus, padding, threads=threads, **options)
        else:
            from textembed.ids.printing import print_ids

            with ProgressBar("Encoding", beside_output=True) as progress:
                options |= padding | {"threads": threads, "progress": progress}
                counts = print_ids(tokenizer, corpus, output.write, style=chosen, **options)
        output.report_losses(corpus, unknown=counts.unknown, truncated=counts.truncated)


def _show(tokenizer: "Tokenizer", corpus: "Corpus", padding: dict[str, Any], **options: Any) -> "IdCounts":
    from textembed.ids.padding import Padded, padding_for
    from textembed.ids.stream import IdStream
    from textembed_cli.views.documents import Preview, show_encoded

    if "chat" in options:
        from textembed_cli.views.conversations import show_conversations

        stream = IdStream(tokenizer, corpus, **options)
        show_conversations(tokenizer, stream)
        return stream.counts
    with ProgressBar("Encoding") as progress:
        stream = IdStream(tokenizer, corpus, progress=progress, **options)
        if not any(padding.values()) and padding["pad_id"] is None:
            preview = Preview(stream)
        else:
            with Padded(stream, padding_for(tokenizer, **padding)) as rows:
                preview = Preview(block for block, _ in rows)
    show_encoded(tokenizer, preview)
    return stream.counts


def _print_summary(tokenizer: "Tokenizer", counts: "IdCounts", format: output.Format) -> None:
    """A pipe gets nothing, unless it asks for JSON."""
    files = [str(path) for path in counts.paths]
    amounts = {"documents": counts.documents, "tokens": counts.tokens}
    if format == "table":
        from textembed_cli.views import screen

        facts = {"Documents": counts.documents, "Tokens": counts.tokens, "Array": f"{counts.shape} {tokenizer.dtype}"}
        screen.show(screen.facts(facts | {"Files": ", ".join(files)}, title=f"Encoded · {tokenizer.name}"))
    elif format != "plain":
        output.write_json(amounts | {"shape": counts.shape, "dtype": tokenizer.dtype, "files": files})

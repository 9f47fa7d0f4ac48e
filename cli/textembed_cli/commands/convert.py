from pathlib import Path
from typing import Annotated, Literal

from textembed.errors import UsageError
from textembed.support.outputs import check_file
from textembed_cli.options import Argument, Option
from textembed_cli.options.models import ModelOptions, check_model_folder
from textembed_cli.options.shared import Force, ModelEncoding, Threads
from textembed_cli.output import note, plural
from textembed_cli.progress import ProgressBar


def convert(
    *,
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, a model folder or a Hub name.")],
    to: Annotated[
        Literal["tokenizer-json", "transformers", "tiktoken", "word2vec", "safetensors", "model2vec"],
        Option(
            "--to",
            metavar="FORMAT",
            help="tokenizer-json, transformers or tiktoken; for a model, word2vec, safetensors or model2vec.",
        ),
    ],
    out: Annotated[
        Path,
        Option(
            "-o", "--output", metavar="PATH", help="The file to write, or for transformers and model2vec the folder."
        ),
    ],
    pattern: Annotated[
        str | None, Option("--pattern", metavar="PATTERN", help="The split pattern, if SOURCE is an unknown rank file.")
    ] = None,
    binary: Annotated[
        bool, Option("--binary", help="Write word2vec's binary form, as a PATH that ends in .bin also does.")
    ] = False,
    model_encoding: ModelEncoding = None,
    force: Force = False,
    threads: Threads = None,
) -> None:
    """Write a vocabulary or a table in another format. A conversion that would change IDs is refused.

    Examples:
      textembed convert cl100k_base --to tokenizer-json -o tokenizer.json
      textembed convert vocab.json --to transformers -o my-tokenizer
      textembed convert vocab.json --to tiktoken -o vocab.tiktoken
      textembed convert my-model --to word2vec -o vectors.txt
      textembed convert my-model --to model2vec -o my-static-model
      textembed convert gpt2 --to safetensors -o input-layer.safetensors
    """
    if binary and to != "word2vec":
        raise UsageError("--binary is for --to word2vec")
    if to == "word2vec" or to == "safetensors" or to == "model2vec":
        from textembed import export_model

        if pattern is not None:
            raise UsageError("--pattern is for a tiktoken file, which holds no table to export")
        (check_model_folder if to == "model2vec" else check_file)(out, force=force)
        model = ModelOptions(source, model_encoding).load(threads=threads)
        with ProgressBar("Writing", unit="rows") as progress:
            export_model(model, out, to=to, binary=binary or None, force=force, threads=threads, progress=progress)
        note(f"Wrote the {model.size:,} × {model.dim:,} table of {model.name} to {out}.")
        return

    from textembed import convert_vocabulary

    done = convert_vocabulary(source, out, to=to, pattern=pattern, force=force)
    note(f"Wrote {plural(done.tokens, 'token')} to {out}.")
    if done.pattern:
        note(f"A rank file holds no split pattern. Give its reader this one: {done.pattern}")
    if done.special_tokens:
        listed = [f"{token} = {id}" for token, id in done.special_tokens.items()]
        note(f"Nor does it hold special tokens: {', '.join(listed[:8])}{', …' if listed[8:] else ''}")

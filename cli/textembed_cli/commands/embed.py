import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.embedding import EmbeddingOptions
from textembed_cli.options.models import PlotFile, check_model_folder
from textembed_cli.options.shared import (
    INPUT,
    EncodingOptions,
    Force,
    FormatOption,
    KeptFields,
    LengthOptions,
    TextInput,
    Threads,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.streams import only_printing

if TYPE_CHECKING:
    from textembed import IdFile, Pooled, Tokenizer
    from textembed.embedding.embedded import PartName
    from textembed.ids.block import IdBlock


def embed(
    *,
    text: TextInput,
    ids: Annotated[bool, Option("--ids", help="The input is IDs, as decode takes them.", panel=INPUT)] = False,
    tables: EmbeddingOptions,
    encoding_options: EncodingOptions,
    length: LengthOptions,
    batch: Annotated[int | None, Option("--batch", min=1, metavar="B", help="Draw B random windows.")] = None,
    seq_len: Annotated[
        int | None, Option("--seq-len", min=1, metavar="T", help="The length of each window, or of P alone.")
    ] = None,
    pool: Annotated[
        Literal["mean"] | None, Option("--pool", help="One vector for each document: the mean of E.")
    ] = None,
    normalize: Annotated[bool, Option("--normalize", help="Scale each pooled vector to length 1.")] = False,
    keep: KeptFields = None,
    show: Annotated[str | None, Option("--show", metavar="E,P,X", help="Which arrays to give. Default: X.")] = None,
    heatmap: Annotated[bool, Option("--heatmap", help="Show colours in place of numbers.")] = False,
    out: Annotated[Path | None, Option("-o", "--output", metavar="X.npy", help="Write X and its mask.")] = None,
    save_model: Annotated[
        Path | None, Option("--save-model", metavar="DIR", help="Write the vocabulary and tables as a model folder.")
    ] = None,
    plot: PlotFile = None,
    force: Force = False,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Turn text into a transformer's input, X = E + P.

    X is float32, of shape (B, T, C). E is each token's row of the table, and P its position's. With -m, X is what
    that model feeds its first block. With no table, a seeded one shows the shapes. Documents are padded with zeros
    to the longest.

    Examples:
      textembed embed "the ring fell" --dim 8 --show E,P,X
      textembed embed "the ring fell" -m gpt2 --heatmap
      textembed embed -i book.txt --batch 32 --seq-len 128 --dim 384 -o X.npy
      textembed embed -i reviews.jsonl -m my-model --pool mean -o vectors.npy
      textembed embed -i reviews.jsonl -m minishlab/potion-base-8M --pool mean --format jsonl --keep id
      textembed embed "the ring fell" --dim 128 --positions learned --save-model my-model
    """
    import textembed
    from textembed.embedding.embedded import PARTS, Embedded
    from textembed.embedding.formats.stored_model import model_files
    from textembed.embedding.saving import embedding_paths
    from textembed.support.plotting import check_plot

    parts = _parts(show)
    has_text = text.paths != ["-"] or ids
    is_only_positions = bool(seq_len) and not batch and parts == ["P"] and not has_text
    if (batch is None) != (seq_len is None) and not is_only_positions:
        raise UsageError(
            "--batch and --seq-len go together: B windows of T tokens each; with no text, --seq-len T --show P gives P"
        )
    if pool and tables.is_seeded:
        raise UsageError("--pool needs -m or --table: the means of random rows mean nothing")
    if pool and (batch or show or plot or heatmap):
        raise UsageError(
            "--pool gives one vector a document, so it does not go with --batch, --show, --heatmap or --plot"
        )
    if not pool and (normalize or keep):
        raise UsageError(f"{'--keep' if keep else '--normalize'} is for pooled vectors; add --pool mean")
    if keep and (out or format not in (None, "json", "jsonl")):
        raise UsageError("--keep prints records, so it goes with --format jsonl or json, and not with -o")
    format = format or ("jsonl" if keep else None)
    if pool and out and format:
        raise UsageError("--pool streams its vectors once: give -o or --format, not both")
    if format == "ids":
        raise UsageError("embed gives vectors, so --format is table, plain, json or jsonl; encode gives IDs")
    if heatmap and format not in (None, "table"):
        raise UsageError(f"--heatmap is a picture, so it does not go with --format {format}")
    written = list(embedding_paths(out, force=force).values()) if out else []
    if save_model:
        check_model_folder(save_model, force)
        if out and out.resolve() in model_files(save_model.resolve()):
            raise UsageError(f"{out} is a name that the model folder keeps for itself; give -o another")
    if plot:
        check_plot(plot, force=force)

    embedding = tables.load(threads)
    if tables.positions.keywords["max_positions"] and embedding.model.position_kind == "sinusoidal" and not save_model:
        output.warn("sinusoidal positions have no limit; --max-positions sizes the table of --positions learned")
    wants_vectors = has_text or out or plot or pool or batch or show or heatmap
    if not save_model or wants_vectors or (sys.stdin is not None and not sys.stdin.isatty()):
        corpus = None if ids or is_only_positions else text.open(exclude=(*written, save_model, plot))
        documents = _read_ids(text, embedding.tokenizer) if ids else () if corpus is None else corpus
        chosen = "table" if heatmap else None if (out or plot) and not format else output.choose_format(format)
        with ProgressBar("Embedding", beside_output=bool(pool and chosen and chosen != "table")) as progress:
            options: dict[str, Any] = {"threads": threads, "progress": progress}
            options |= length.keywords | encoding_options.keywords
            result: Embedded | Pooled
            if pool:
                result = embedding.pool_stream(documents, normalize=normalize, keep=keep or (), **options)
            elif batch and seq_len:
                result = embedding.windows(documents, batch, seq_len, seed=tables.seed, **options)
            elif seq_len:
                result = embedding.positions(seq_len)
            else:
                result = embedding.embed(documents, **options)
            if out:
                written = textembed.write_embedding(result, out, parts=parts or (), force=force, progress=progress)
        if plot and isinstance(result, Embedded):
            textembed.plot_embedding(result, plot, parts=parts or PARTS, force=force)
        if chosen == "table":
            from textembed_cli.views.embedding import show_embedding

            show_embedding(result, parts or (PARTS if heatmap else ["X"]), heatmap=heatmap)
        elif chosen:
            with only_printing():
                textembed.print_embedding(result, output.write, parts=parts or ["X"], style=chosen)
        output.report_losses(corpus, unknown=result.counts.unknown, truncated=result.counts.truncated)
        if out:
            output.note(f"Wrote {', '.join(map(str, written))}: float32 {result.shape}")
        if plot:
            output.note(f"Wrote {plot}")
    if save_model:
        embedding.save(save_model, force=force)
        output.note(f"Wrote the model folder {save_model}")


def _parts(show: str | None) -> list["PartName"]:
    names = [] if show is None else [name.strip().upper() for name in show.split(",")]
    if not set(names) <= {"E", "P", "X"}:
        raise UsageError(f"--show takes E, P and X with commas between them, not {show!r}")
    return cast("list[PartName]", list(dict.fromkeys(names)))


def _read_ids(text: TextInput, tokenizer: "Tokenizer") -> "IdFile | Iterator[IdBlock]":
    from textembed.ids.id_file import IdFile
    from textembed.ids.reading import is_id_file, parse_ids, read_ids

    if text.texts:
        # `1 5 31` is one document, as it is for decode, and `"1 5" "31 6"` is two.
        is_one = all(len(re.findall(r"\d+", argument)) < 2 for argument in text.texts)
        return parse_ids((" " if is_one else "\n").join(text.texts))
    if len(text.paths) == 1 and is_id_file(text.paths[0]):
        return IdFile.open(text.paths[0], tokenizer)
    encoding = text.reading.keywords["encoding"]
    return chain.from_iterable([read_ids(path, tokenizer, encoding=encoding) for path in text.paths])

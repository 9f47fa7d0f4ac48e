"""The options of the commands that read a model, and of those that draw a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from textembed.errors import OutputError, UsageError
from textembed.support.inputs import note_output
from textembed.support.outputs import refuse_existing
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import ModelEncoding, ModelSource, OptionGroup, read_model

if TYPE_CHECKING:
    from textembed import Model, Tokenizer

PlotFile = Annotated[Path | None, Option("--plot", metavar="FILE", help="Draw a picture, as .png or .svg.")]


def check_model_folder(out: Path, force: bool) -> Path:
    """Fail before the work if the folder cannot be written. Return it, or the nearest above it that exists."""
    from textembed.embedding.formats.stored_model import model_files

    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise OutputError(f"cannot write the folder {out}: {nearest} is a file")
    refuse_existing(out, force=force)
    for path in model_files(out):
        note_output(path)
    return nearest


class ModelOptions(OptionGroup):
    def __init__(self, model: ModelSource = None, model_encoding: ModelEncoding = None) -> None:
        self.source = model
        self.encoding = model_encoding

    def load(self, tokenizer: "Tokenizer | None" = None, *, threads: int | None = None) -> "Model":
        if self.source is None:
            raise UsageError(
                "name a model with -m: a folder from train-embed, a Hub name such as gpt2, or a vector file"
            )
        model = read_model(self.source, tokenizer, self.encoding, threads)
        if not model.trained:
            output.warn(f"the table of {model.name} is untrained: its rows are random, and mean nothing")
        if not model.finished:
            output.warn(f"the training of {model.name} was interrupted, so it is unfinished")
        return model

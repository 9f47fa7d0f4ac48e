"""The options of the commands that read a model, and of those that draw a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from textembed.errors import OutputError, UsageError, as_flags
from textembed.support.inputs import note_output
from textembed.support.outputs import refuse_existing
from textembed_cli import output
from textembed_cli.options.shared import OptionGroup, in_panel
from textembed_cli.progress import ProgressBar

if TYPE_CHECKING:
    from textembed import Model, Tokenizer

MODEL = "Model"

PlotFile = Annotated[Path | None, Option("--plot", metavar="FILE", help="Draw a picture, as .png or .svg.")]
ModelEncoding = Annotated[
    str | None, in_panel(MODEL, "--model-encoding", "NAME", "A vector file's encoding. Default: UTF-8.")
]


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
    def __init__(
        self,
        model: Annotated[
            str | None,
            in_panel(
                MODEL,
                "-m, --model",
                "MODEL",
                "A model folder, a checkpoint, a Hub name, or a word2vec or GloVe file. It brings its vocabulary.",
            ),
        ] = None,
        model_encoding: ModelEncoding = None,
    ) -> None:
        self.source = model
        self.encoding = model_encoding

    def load(self, tokenizer: "Tokenizer | None" = None, *, threads: int | None = None) -> "Model":
        if self.source is None:
            raise UsageError(
                "name a model with -m: a folder from train-embed, a Hub name such as gpt2, or a vector file"
            )
        from textembed import Model

        with as_flags({"encoding": "--model-encoding"}), ProgressBar(f"Loading {self.source}") as progress:
            model = Model.load(
                self.source, tokenizer=tokenizer, encoding=self.encoding, threads=threads, progress=progress
            )
        if not model.trained:
            output.warn(f"the table of {model.name} is untrained: its rows are random, and mean nothing")
        if not model.finished:
            output.warn(f"the training of {model.name} was interrupted, so it is unfinished")
        return model

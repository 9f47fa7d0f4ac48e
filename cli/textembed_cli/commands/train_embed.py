import json
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Annotated, Any, Literal

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.models import check_model_folder
from textembed_cli.options.shared import (
    VOCABULARY,
    CorpusOptions,
    CorpusPaths,
    Force,
    FormatOption,
    MatchingOptions,
    OptionGroup,
    Pattern,
    Threads,
    in_panel,
)
from textembed_cli.progress import ProgressBar
from textembed_cli.views.rows import print_rows

if TYPE_CHECKING:
    from textembed import Model
    from textembed.training.embeddings.steps import Step

TRAINING = "Training (the defaults follow the corpus's size)"
WORD2VEC = "skipgram and cbow"
NEXT_TOKEN = "next-token"
# Of the loss curve's points, each fifth is printed.
CURVE_STRIDE = 5
# The share of the newest step in the loss beside the progress bar.
SMOOTHING = 0.05
INTERRUPTS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class TrainingOptions(OptionGroup):
    """`keywords` are those of `train_embeddings`."""

    def __init__(
        self,
        objective: Annotated[
            Literal["skipgram", "cbow", "next-token"],
            in_panel(TRAINING, "--objective", "NAME", "skipgram, cbow, or next-token, which learns positions too."),
        ] = "skipgram",
        dim: Annotated[
            int | None, in_panel(TRAINING, "--dim", "C", "The width of the table. Default: 64 or 128.")
        ] = None,
        epochs: Annotated[float | None, in_panel(TRAINING, "--epochs", "N", "Passes over the corpus.")] = None,
        learning_rate: Annotated[
            float | None, in_panel(TRAINING, "--learning-rate", "RATE", "At the start; it falls to zero.")
        ] = None,
        min_count: Annotated[
            int | None, in_panel(TRAINING, "--min-count", "N", "Leave out rarer tokens: 5, or less for little text.")
        ] = None,
        seed: Annotated[int, in_panel(TRAINING, "--seed", "N", "With --threads 1, a seed gives the same bytes.")] = 0,
        window: Annotated[int | None, in_panel(WORD2VEC, "--window", "N", "Tokens on each side. Default: 5.")] = None,
        negatives: Annotated[
            int | None, in_panel(WORD2VEC, "--negatives", "N", "Negative samples for each true pair. Default: 5.")
        ] = None,
        subsample: Annotated[
            float | None, in_panel(WORD2VEC, "--subsample", "SHARE", "Thin out tokens commoner than this; 0 keeps all.")
        ] = None,
        batch: Annotated[int | None, in_panel(NEXT_TOKEN, "--batch", "B", "Windows in a step. Default: 16.")] = None,
        seq_len: Annotated[
            int | None, in_panel(NEXT_TOKEN, "--seq-len", "T", "Tokens in a window, and positions. Default: 64.")
        ] = None,
        keep_case: Annotated[
            bool, in_panel(VOCABULARY, "--keep-case", None, "Without -v: do not lowercase the words.")
        ] = False,
    ) -> None:
        self.keywords: dict[str, Any] = {
            "objective": objective,
            "dim": dim,
            "epochs": epochs,
            "learning_rate": learning_rate,
            "min_count": min_count,
            "seed": seed,
            "window": window,
            "negatives": negatives,
            "subsample": subsample,
            "batch_size": batch,
            "seq_len": seq_len,
            "keep_case": keep_case,
        }


def train_embed(
    *,
    paths: CorpusPaths,
    out: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The model folder to write.")],
    vocab: Annotated[
        str | None,
        in_panel(
            VOCABULARY, "-v, --vocab", "VOCAB", "A file, a model folder or a Hub name. Default: the corpus's words."
        ),
    ] = None,
    pattern: Pattern = None,
    training: TrainingOptions,
    matching: MatchingOptions,
    reading: CorpusOptions,
    plot: Annotated[Path | None, Option("--plot", metavar="FILE", help="Draw the loss curve, as PNG or SVG.")] = None,
    force: Force = False,
    threads: Threads = None,
    format: FormatOption = None,
) -> None:
    """Train an embedding table on a corpus, and write it as a model folder.

    Ctrl-C saves what has been learned so far, marked as unfinished, and never over a finished model.

    Examples:
      textembed train-embed sample_corpora/stories -o tales
      textembed train-embed corpus.jsonl.gz -o model --objective cbow --dim 300
      textembed train-embed input.txt -v chars.json -o model --objective next-token
    """
    from textembed import Tokenizer, TrainingInterrupted, train_embeddings
    from textembed.embedding.plots import plot_loss
    from textembed.support.plotting import check_plot

    # Temporary files go beside the output: /tmp may be small, or held in memory.
    scratch = check_model_folder(out, force)
    if plot:
        check_plot(plot, force=force)
    if pattern and not vocab:
        raise UsageError("--pattern is for a tiktoken file; name one with -v")
    tokenizer = Tokenizer.load(vocab, pattern=pattern) if vocab is not None else None
    corpus = reading.open(paths, exclude=(out, plot))
    interrupt = None
    with _one_interrupt():
        try:
            with _Progress() as progress:
                model = train_embeddings(
                    corpus,
                    tokenizer,
                    threads=threads,
                    scratch=scratch,
                    progress=progress.reading,
                    on_step=progress.on_step,
                    **training.keywords,
                    **matching.keywords,
                )
        except TrainingInterrupted as interrupted:
            model, interrupt = interrupted.model, interrupted.__cause__
        _ignore_interrupts()
        if interrupt:
            out = _place_for_unfinished(out)
        model.save(out, force=force)
    # Words below the minimum count are unknown on purpose.
    output.report_losses(corpus, unknown=model.settings["corpus"]["unknown"] if tokenizer else 0)
    if interrupt:
        share = model.settings["steps_done"] / model.settings["steps"]
        output.warn(f"stopped at {share:.0%}; {out} holds the model so far, marked as unfinished")
        raise interrupt
    if plot:
        plot_loss(plot, model.settings["loss"], title=f"{model.settings['objective']}: {out}", force=force)
    _report(model, out, format)


def _place_for_unfinished(out: Path) -> Path:
    """`out`, or a new folder beside it: an unfinished model replaces nothing but another unfinished one."""
    from textembed.embedding.formats.stored_model import DESCRIPTION_FILE, model_files

    if not any(path.exists() for path in model_files(out)):
        return out
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((out / DESCRIPTION_FILE).read_bytes())["finished"] is False:
            return out
    named = out.resolve() if out.name in ("", "..") else out
    names = (f"{named.name}.unfinished{f'-{number}' * (number > 1)}" for number in count(1))
    return next(path for path in map(named.with_name, names) if not os.path.lexists(path))


@contextmanager
def _one_interrupt() -> Iterator[None]:
    """Only the first signal counts: an impatient second would lose the model while it is being saved."""
    earlier = {number: signal.getsignal(number) for number in INTERRUPTS}

    def interrupt(number: int, frame: FrameType | None) -> None:
        _ignore_interrupts()
        if callable(handler := earlier[signal.Signals(number)]):
            handler(number, frame)

    for number, handler in earlier.items():
        # A shell starts its background jobs with Ctrl-C ignored, and so it stays.
        if callable(handler):
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _ignore_interrupts() -> None:
    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)


class _Progress(ExitStack):
    """A bar for reading, and then one for training."""

    def __init__(self) -> None:
        super().__init__()
        self.reading = self.enter_context(ProgressBar("Reading"))
        self.training: ProgressBar | None = None
        self.loss = 0.0
        self.validation = ""

    def on_step(self, step: "Step") -> None:
        if self.training is None:
            self.close()
            self.training, self.loss = self.enter_context(ProgressBar("Training", unit="steps")), step.loss
        self.loss += SMOOTHING * (step.loss - self.loss)
        if step.validation_loss is not None:
            self.validation = f", validation {step.validation_loss:.3f}"
        self.training.status = f"loss {self.loss:.3f}{self.validation}"
        self.training(step.number, step.total)


def _report(model: "Model", out: Path, format: FormatOption) -> None:
    settings = model.settings
    curve, validation = settings["loss"]["training"], dict(settings["loss"].get("validation", ()))
    shown = {step for step, _ in curve[::-CURVE_STRIDE]} | set(validation)
    columns = ["Step", "Loss", "Validation loss"][: 3 if validation else 2]
    rows = [(step, loss, validation.get(step))[: len(columns)] for step, loss in curve if step in shown]
    print_rows(columns, rows, format, title=settings["objective"])
    corpus = settings["corpus"]
    rare = f" ({corpus['unknown']:,} unknown)" if corpus["unknown"] else ""
    epochs = "1 epoch" if settings["epochs"] == 1 else f"{settings['epochs']:g} epochs"
    output.note(
        f"Wrote {out}: {model.size:,} rows of {model.dim:,}, from {epochs} over "
        f"{output.plural(corpus['tokens'], 'token')}{rare}"
    )

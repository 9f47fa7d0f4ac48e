from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.new_vocabulary import SpecialOptions, TrainingOptions, check_output, report, save
from textembed_cli.options.shared import CorpusOptions, Force, FormatOption, Scheduler, TextInput, Threads, as_text
from textembed_cli.progress import ProgressBar

if TYPE_CHECKING:
    from textembed import MergeStep

STEPS = "Watching it learn"
CONTINUING = "Continuing a vocabulary"
SUPERWORDS = "Tokens that span words"


def train_bpe(
    *,
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Files, folders, URLs, or - for stdin.")
    ] = None,
    vocab_size: Annotated[
        int | None,
        Option("--vocab-size", min=1, metavar="N", help="Tokens in all: special ones, 256 bytes and the merges."),
    ] = None,
    texts: Annotated[
        list[str] | None,
        Option("--text", metavar="TEXT", help="Train on this text, not on files. Repeatable.", panel=STEPS),
    ] = None,
    merges: Annotated[
        int | None,
        Option("--merges", min=1, metavar="N", help="Make N merges; instead of --vocab-size.", panel=STEPS),
    ] = None,
    steps: Annotated[bool, Option("--steps", help="Show each merge, and save only with -o.", panel=STEPS)] = False,
    pattern: Annotated[
        str | None,
        Option("--pattern", metavar="PATTERN", help="How text is split: gpt2 (the default), cl100k, o200k or a regex."),
    ] = None,
    min_count: Annotated[
        int, Option("--min-count", min=1, metavar="N", help="Merge only pairs that occur at least N times.")
    ] = 1,
    training: TrainingOptions,
    tokens: SpecialOptions,
    superword: Annotated[
        bool, Option("--superword", help="Also learn tokens such as ' of the'.", panel=SUPERWORDS)
    ] = False,
    superwords_from: Annotated[
        int | None,
        Option(
            "--superwords-from",
            metavar="ID",
            help="Their first ID. Default: after 80% of the merges.",
            panel=SUPERWORDS,
        ),
    ] = None,
    max_words: Annotated[
        int | None,
        Option("--max-words", min=1, metavar="N", help="The most words in a token. Default: 4.", panel=SUPERWORDS),
    ] = None,
    seed: Annotated[
        int | None,
        Option("--seed", min=0, metavar="N", help="Chooses the sample of a large corpus.", panel=SUPERWORDS),
    ] = None,
    source: Annotated[
        str | None,
        Option("--from", metavar="VOCAB", help="Add to this byte-level BPE, and keep its IDs.", panel=CONTINUING),
    ] = None,
    model_source: Annotated[
        str | None,
        Option(
            "-m",
            "--model",
            metavar="MODEL",
            help="Add to this model's vocabulary and to its table; -o is then a folder.",
            panel=CONTINUING,
        ),
    ] = None,
    out: Annotated[
        str | None,
        Option(
            "-o", "--output", metavar="PATH", help="A file, or DIR/ for a transformers folder. Default: vocab.json."
        ),
    ] = None,
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    format: FormatOption = None,
    reading: CorpusOptions,
) -> None:
    """Train a byte-level BPE vocabulary, which can encode any text.

    Examples:
      textembed train-bpe sample_corpora/stories --vocab-size 1000
      textembed train-bpe --text "the king sings, the ring rings" --merges 6 --steps
      textembed train-bpe web.jsonl.zst --vocab-size 32000 --pattern cl100k --special '<|endoftext|>' -o web.json
      textembed train-bpe web.jsonl.zst --vocab-size 32000 --superword -o super.json
      textembed train-bpe thai.txt --from gpt2 --vocab-size 52000 -o gpt2-thai.json
      textembed train-bpe thai.txt -m gpt2 --vocab-size 52000 -o gpt2-thai
    """
    import textembed
    from textembed_cli.options.models import check_model_folder

    if bool(paths) == bool(texts):
        raise UsageError("give one corpus: its paths, or --text TEXT")
    if steps and superword:
        raise UsageError("--steps shows plain BPE; leave out --superword")
    if model_source is not None and out is None:
        raise UsageError("-m makes a model folder; name it with -o DIR")
    out = out or ("" if steps else "vocab.json")
    if model_source is not None:
        check_model_folder(Path(out), force)
    elif out:
        check_output(out, force)
    pattern = pattern and as_text(pattern)
    base = model = None
    if source is not None:
        # Only an unknown tiktoken file takes a pattern, and it does so as it loads.
        base, pattern = textembed.Tokenizer.load(source, pattern=pattern), None
    if model_source is not None:
        model = textembed.Model.load(model_source, tokenizer=base)
        base = model.tokenizer

    corpus = TextInput(inputs=paths, literals=texts, reading=reading).open(exclude=(out,))
    if steps:
        from textembed.inspection.steps import few_enough

        # They are needed twice, and a pipe can be read only once.
        texts = list(few_enough(corpus.documents()))
    with ExitStack() as first_step, ProgressBar("Merging", unit="tokens") as merging:

        def merge_progress(done: int, total: int | None) -> None:
            first_step.close()
            merging(done, total)

        tokenizer = textembed.train_bpe(
            textembed.Corpus.from_texts(texts or ()) if steps else corpus,
            vocab_size=vocab_size,
            merges=merges,
            pattern=pattern,
            min_count=min_count,
            **training.keywords,
            **tokens.keywords,
            superword=superword,
            superwords_from=superwords_from,
            max_words=max_words,
            seed=seed,
            base=base,
            threads=threads,
            scheduler=scheduler,
            progress=first_step.enter_context(ProgressBar("Counting")),
            merge_progress=merge_progress,
        )
    output.report_losses(corpus)
    if model is not None:
        textembed.grow_model(model, tokenizer).save(out, force=force)
    elif out:
        save(tokenizer, out, force)
    first = 0 if base is None else base.size
    if out:
        report(tokenizer, Path(out), "plain" if steps else format, first=first)
    if steps:
        _print_steps([step for step in textembed.merge_steps(tokenizer, texts or ()) if step.id >= first], format)


def _print_steps(steps: list["MergeStep"], format: output.AskedFormat) -> None:
    from textembed_cli.views.rows import print_plain

    chosen = output.choose_format(format)
    if chosen == "plain":
        print_plain((step.rank, step.left, step.right, step.count) for step in steps)
    elif chosen != "table":
        keys = "rank", "left", "right", "count", "id"
        output.write_records(({key: getattr(step, key) for key in keys} for step in steps), chosen)
    elif steps:
        from textembed_cli.views.steps import show_steps

        show_steps(steps)

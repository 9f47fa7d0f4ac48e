from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from textembed.errors import UsageError
from textembed_cli.options import Option
from textembed_cli.options.new_vocabulary import SpecialOptions, TrainingOptions, check_output, report, save
from textembed_cli.options.shared import CorpusOptions, CorpusPaths, Force, FormatOption, Scheduler, Threads, as_text
from textembed_cli.output import report_losses
from textembed_cli.progress import ProgressBar

CONTINUING = "Continuing a vocabulary"
SUPERWORDS = "Tokens that span words"


def train_bpe(
    *,
    paths: CorpusPaths,
    vocab_size: Annotated[
        int, Option("--vocab-size", min=1, metavar="N", help="Tokens in all: special ones, 256 bytes and the merges.")
    ],
    pattern: Annotated[
        str | None,
        Option("--pattern", metavar="PATTERN", help="How text is split: gpt2 (the default), cl100k, o200k or a regex."),
    ] = None,
    min_count: Annotated[int, Option("--min-count", min=1, metavar="N", help="Merge no rarer pair.")] = 1,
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
            help="Where they start. Default: after 80% of the merges.",
            panel=SUPERWORDS,
        ),
    ] = None,
    max_words: Annotated[
        int | None,
        Option("--max-words", min=1, metavar="N", help="Words in a token. Default: 4.", panel=SUPERWORDS),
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
      textembed train-bpe web.jsonl.zst --vocab-size 32000 --pattern cl100k --special '<|endoftext|>' -o web.json
      textembed train-bpe web.jsonl.zst --vocab-size 32000 --superword -o super.json
      textembed train-bpe thai.txt --from gpt2 --vocab-size 52000 -o gpt2-thai.json
      textembed train-bpe thai.txt -m gpt2 --vocab-size 52000 -o gpt2-thai
    """
    import textembed
    from textembed_cli.options.models import check_model_folder

    if model_source is not None and out is None:
        raise UsageError("-m makes a model folder; name it with -o DIR")
    out = out or "vocab.json"
    if model_source is None:
        check_output(out, force)
    else:
        check_model_folder(Path(out), force)
    pattern = pattern and as_text(pattern)
    base = model = None
    if source is not None:
        # Only an unknown tiktoken file takes a pattern, and it does so as it loads.
        base, pattern = textembed.Tokenizer.load(source, pattern=pattern), None
    if model_source is not None:
        model = textembed.Model.load(model_source, tokenizer=base)
        base = model.tokenizer

    corpus = reading.open(paths, exclude=(Path(out),))
    with ExitStack() as first_step, ProgressBar("Merging", unit="tokens") as merging:

        def merge_progress(done: int, total: int | None) -> None:
            first_step.close()
            merging(done, total)

        tokenizer = textembed.train_bpe(
            corpus,
            vocab_size=vocab_size,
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
    report_losses(corpus)
    if model is None:
        save(tokenizer, out, force)
    else:
        textembed.grow_model(model, tokenizer).save(out, force=force)
    report(tokenizer, Path(out), format, first=0 if base is None else base.size)

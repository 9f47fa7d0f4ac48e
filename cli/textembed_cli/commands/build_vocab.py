from pathlib import Path
from typing import Annotated, Literal

from textembed.errors import UsageError, option
from textembed_cli import output
from textembed_cli.options import Argument, Option
from textembed_cli.options.new_vocabulary import SpecialOptions, TrainingOptions, check_output, report, save
from textembed_cli.options.shared import CorpusOptions, Force, FormatOption, Scheduler, Threads
from textembed_cli.progress import ProgressBar


def build_vocab(
    *,
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="Files, folders, URLs, or - for stdin.")
    ] = None,
    level: Annotated[
        Literal["word", "char", "wordpiece", "unigram"] | None,
        Option("--level", help="What a token is. Default: word."),
    ] = None,
    min_count: Annotated[
        int, Option("--min-count", min=1, metavar="N", help="Leave out tokens that occur fewer than N times.")
    ] = 1,
    max_size: Annotated[
        int | None,
        Option(
            "--max-size",
            min=1,
            metavar="N",
            help="The most tokens, special ones included. Required for wordpiece and unigram.",
        ),
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="Lowercase the corpus, and all text encoded later.")] = False,
    training: TrainingOptions,
    tokens: SpecialOptions,
    preset: Annotated[Literal["calculator"] | None, Option("--preset", help="A ready-made vocabulary.")] = None,
    from_list: Annotated[
        Path | None, Option("--from-list", metavar="FILE", help="Your own tokens: one per line, or a JSON list or map.")
    ] = None,
    out: Annotated[
        str, Option("-o", "--output", metavar="PATH", help="A file, or DIR/ for a transformers folder.")
    ] = "vocab.json",
    force: Force = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
    format: FormatOption = None,
    reading: CorpusOptions,
) -> None:
    """Build a word, character, WordPiece or Unigram vocabulary.

    The tokens come from a corpus, from your own list, or from a preset. Words are ordered by count, after [PAD] and
    [UNK], and characters by code point. WordPiece and Unigram learn parts of words: WordPiece as BERT has them, and
    Unigram so that any text encodes and decodes exactly.

    Examples:
      textembed build-vocab sample_corpora/stories --lowercase
      textembed build-vocab input.txt --level char -o chars.json
      textembed build-vocab web.jsonl --level unigram --max-size 32000 --eos '</s>' -o tokenizer/
      textembed build-vocab reviews.jsonl --min-count 5 --max-size 20000 --markers bert --special '[MASK]'
      textembed build-vocab --from-list words.txt
      textembed build-vocab --preset calculator
    """
    import textembed

    if sum(map(bool, (paths, preset, from_list))) != 1:
        raise UsageError("give one source of tokens: a corpus's paths, --from-list FILE, or --preset calculator")
    if not paths:
        unused: dict[str, object] = {"min_count": min_count > 1, "max_size": max_size}
        unused |= {name: reading.keywords[name] != usual for name, usual in CorpusOptions().keywords.items()}
        unused |= training.keywords
        if preset:
            unused |= {"level": level, "lowercase": lowercase}
            unused |= {name: tokens.keywords[name] != usual for name, usual in SpecialOptions().keywords.items()}
        else:
            del unused["encoding"]
        for name in filter(unused.get, unused):
            raise UsageError(f"{option(name)} does not go with {'--preset' if preset else '--from-list'}")
    check_output(out, force)

    if paths:
        corpus = reading.open(paths, exclude=(Path(out),))
        with ProgressBar("Counting") as progress:
            tokenizer = textembed.build_vocab(
                corpus,
                level=level or "word",
                min_count=min_count,
                max_size=max_size,
                lowercase=lowercase,
                **training.keywords,
                **tokens.keywords,
                threads=threads,
                scheduler=scheduler,
                progress=progress,
            )
        output.report_losses(corpus)
        if max_size and tokenizer.size < max_size:
            output.note(f"The corpus is too small for {max_size:,} tokens, and gives {tokenizer.size:,}.")
    elif from_list:
        if level == "wordpiece" or level == "unigram":
            raise UsageError(
                f"--level {level} learns from a corpus, not --from-list; give a WordPiece's vocab.txt to -v"
            )
        tokenizer = textembed.vocab_from_list(
            from_list, level=level, lowercase=lowercase, **tokens.keywords, encoding=reading.keywords["encoding"]
        )
    else:
        tokenizer = textembed.calculator_vocab()
    save(tokenizer, out, force)
    report(tokenizer, Path(out), format)

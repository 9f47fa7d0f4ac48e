"""The options that commands share, each declared once."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from textembed.corpus.formats import FORMATS
from textembed.errors import InputError, UsageError, as_flags, option
from textembed_cli import output
from textembed_cli.options import Argument, Option

if TYPE_CHECKING:
    from textembed import Corpus, Model, Tokenizer

VOCABULARY = "Vocabulary"
MODEL = "Model"
INPUT = "Input"
CHAT = "Conversations"
LENGTH = "Length"
# The last panel of every help.
OTHER = "Other options"


def in_panel(panel: str, names: str, metavar: str | None, help: str) -> Any:
    """An option that --help lists under the heading `panel`. `names` are as it shows them: "-v, --vocab"."""
    return Option(*names.split(", "), metavar=metavar, help=help, panel=panel)


FormatOption = Annotated[
    Literal["table", "plain", "ids", "json", "jsonl"] | None,
    Option(
        "--format",
        metavar="FORMAT",
        help="table, plain (or ids), json or jsonl. Default: table on a terminal, plain in a pipe.",
        panel=OTHER,
    ),
]
Threads = Annotated[
    int | None, Option("--threads", min=1, metavar="N", help="Threads to use. Default: one for each core.", panel=OTHER)
]
KeptFields = Annotated[
    list[str] | None, Option("--keep", metavar="FIELD", help="Copy this field of each record. Repeatable.")
]
Force = Annotated[bool, Option("--force", help="Replace existing files.", panel=OTHER)]
Scheduler = Annotated[
    str | None,
    in_panel(OTHER, "--scheduler", "ADDRESS", "Run on a Dask cluster, such as tcp://HOST:8786. Default: threads."),
]
CorpusPaths = Annotated[list[str], Argument(metavar="PATH...", help="Files, folders, URLs, or - for stdin.")]
Pattern = Annotated[
    str | None,
    in_panel(
        VOCABULARY,
        "--pattern",
        "PATTERN",
        "The split pattern of an unknown tiktoken file: gpt2, cl100k, o200k or a regex.",
    ),
]
ModelSource = Annotated[
    str | None,
    Option(
        "-m",
        "--model",
        metavar="MODEL",
        help="A model folder, a checkpoint, a Hub name, or a word2vec or GloVe file. It brings its vocabulary.",
    ),
]
ModelEncoding = Annotated[
    str | None, in_panel(OTHER, "--model-encoding", "NAME", "A vector file's encoding. Default: UTF-8.")
]


class OptionGroup:
    """Options that go together. A command's parameter of such a type stands for those of its `__init__`."""


class VocabularyOptions(OptionGroup):
    def __init__(
        self,
        vocab: Annotated[
            str | None,
            Option(
                "-v",
                "--vocab",
                metavar="VOCAB",
                help="A file, a folder, or a Hub or OpenAI name. Default: $TEXTEMBED_VOCAB, ./vocab.json, built-in.",
            ),
        ] = None,
        pattern: Pattern = None,
    ) -> None:
        self.source = vocab
        self.pattern = pattern

    def load(self, *, must_be_named: bool = False) -> "Tokenizer":
        """Counts and shards from the built-in vocabulary fit no model, so for those it `must_be_named`."""
        from textembed.tokenizer import Tokenizer

        if self.source is None and not os.environ.get("TEXTEMBED_VOCAB"):
            if os.path.exists("vocab.json"):
                output.note("Using ./vocab.json")
            elif must_be_named:
                raise UsageError(
                    "name your model's vocabulary, such as -v gpt2 or -v gpt-4o, or set TEXTEMBED_VOCAB; "
                    "to try this out with no download, pass -v built-in"
                )
        return Tokenizer.load(self.source, pattern=self.pattern)


class VocabularyOrModel(OptionGroup):
    """For the commands that need no table: `-v`, or the vocabulary that `-m` brings."""

    def __init__(
        self, vocabulary: VocabularyOptions, model: ModelSource = None, model_encoding: ModelEncoding = None
    ) -> None:
        self.vocabulary = vocabulary
        self.model = model
        self.encoding = model_encoding

    def load(self, *, must_be_named: bool = False) -> "Tokenizer":
        if self.model is None:
            return self.vocabulary.load(must_be_named=must_be_named)
        given, path = self.vocabulary.source, os.path.expanduser(self.model)
        if path and not (given or os.path.isfile(path) or os.path.isfile(os.path.join(path, "model.json"))):
            # A checkpoint's vocabulary lies beside its weights, which need not be downloaded or even understood.
            return VocabularyOptions(self.model, self.vocabulary.pattern).load()
        return read_model(self.model, self.vocabulary.load() if given else None, self.encoding).tokenizer


def read_model(source: str, tokenizer: "Tokenizer | None", encoding: str | None, threads: int | None = None) -> "Model":
    from textembed import Model
    from textembed_cli.progress import ProgressBar

    with as_flags({"encoding": "--model-encoding"}), ProgressBar(f"Loading {source}") as progress:
        return Model.load(source, tokenizer=tokenizer, encoding=encoding, threads=threads, progress=progress)


class MatchingOptions(OptionGroup):
    """Which text may become which token."""

    def __init__(
        self,
        allow_special: Annotated[
            bool, in_panel(VOCABULARY, "--allow-special", None, "Read <|endoftext|> or [SEP] as that token.")
        ] = False,
        unknown: Annotated[
            Literal["token", "skip"],
            in_panel(
                VOCABULARY,
                "--unknown",
                None,
                "Text with no token becomes the unknown token (an error where there is none), or is skipped.",
            ),
        ] = "token",
    ) -> None:
        self.keywords: dict[str, Any] = {"allow_special": allow_special, "unknown": unknown}


class EncodingOptions(OptionGroup):
    """`keywords` are those of `Tokenizer.encode`."""

    def __init__(
        self,
        matching: MatchingOptions,
        no_template: Annotated[
            bool, in_panel(VOCABULARY, "--no-template", None, "Add no markers, such as [CLS] and [SEP].")
        ] = False,
    ) -> None:
        self.keywords: dict[str, Any] = {**matching.keywords, "template": not no_template}


class LengthOptions(OptionGroup):
    """`keywords` are those of `IdStream`."""

    def __init__(
        self,
        max_len: Annotated[
            int | None,
            Option("--max-len", min=1, metavar="N", help="Refuse a document of more than N tokens.", panel=LENGTH),
        ] = None,
        truncate: Annotated[
            bool, Option("--truncate", help="Cut such a document instead; its markers stay.", panel=LENGTH)
        ] = False,
        truncate_side: Annotated[
            Literal["left", "right"] | None,
            Option(
                "--truncate-side", help="The side that loses tokens. Default: the model's, else right.", panel=LENGTH
            ),
        ] = None,
    ) -> None:
        self.keywords: dict[str, Any] = {"max_len": max_len, "truncate": truncate, "truncate_side": truncate_side}


Encoding = Annotated[
    str | None,
    in_panel(INPUT, "--encoding", "NAME", "For files with no byte-order mark, such as cp1252. Default: UTF-8."),
]


class CorpusOptions(OptionGroup):
    """How files become documents."""

    def __init__(
        self,
        lines: Annotated[bool, in_panel(INPUT, "--lines", None, "Each line of a text file is a document.")] = False,
        separator: Annotated[
            str | None,
            in_panel(INPUT, "--separator", "TEXT", r"Split text files into documents here. Escapes: \n \r \t \0 \\."),
        ] = None,
        field: Annotated[
            str | None,
            in_panel(INPUT, "--field", "NAME", "The text's field in each record, as a or a.b. Default: text."),
        ] = None,
        input_format: Annotated[
            str | None, in_panel(INPUT, "--input-format", "KIND", f"{', '.join(FORMATS)}. Default: by extension.")
        ] = None,
        quoting: Annotated[
            Literal["none", "standard"] | None,
            in_panel(INPUT, "--quoting", None, "Quotes in CSV or TSV are text (none), or enclose cells."),
        ] = None,
        encoding: Encoding = None,
        on_error: Annotated[
            Literal["stop", "skip"], in_panel(INPUT, "--on-error", None, "What to do at a bad record.")
        ] = "stop",
        include: Annotated[
            list[str] | None, in_panel(INPUT, "--include", "GLOB", "In folders, read only these files. Repeatable.")
        ] = None,
        exclude: Annotated[
            list[str] | None, in_panel(INPUT, "--exclude", "GLOB", "In folders, leave these out. Repeatable.")
        ] = None,
        no_ignore: Annotated[bool, in_panel(INPUT, "--no-ignore", None, "Read files that git ignores too.")] = False,
    ) -> None:
        self.keywords: dict[str, Any] = {
            "lines": lines,
            "separator": separator and unescape(separator),
            "field": field,
            "input_format": input_format,
            "quoting": quoting,
            "encoding": encoding,
            "on_error": on_error,
            "include": include or [],
            "exclude": exclude or [],
            "no_ignore": no_ignore,
        }

    def open(self, paths: list[str], *, exclude: tuple[str | Path | None, ...] = ()) -> "Corpus":
        """`exclude` names the command's own output, which a folder must not bring in."""
        from textembed.corpus import Corpus
        from textembed.corpus.selection import summary

        excluded = [*self.keywords["exclude"], *map(Path, filter(None, exclude))]
        keywords: dict[str, Any] = {**self.keywords, "exclude": excluded}
        corpus = Corpus(mention_keyboard(paths), **keywords)
        if line := summary(corpus.left_out, corpus.read_as_text):
            output.note(line)
        return corpus


class ConversationOptions(OptionGroup):
    def __init__(
        self,
        chat: Annotated[
            bool,
            in_panel(
                CHAT, "--chat", None, "Apply the chat template to each record's messages, or prompt and completion."
            ),
        ] = False,
        chat_template: Annotated[
            Path | None, in_panel(CHAT, "--chat-template", "FILE", "A Jinja template. Default: the model's.")
        ] = None,
        variables: Annotated[
            list[str] | None,
            in_panel(CHAT, "--template-var", "KEY=JSON", "A variable, such as enable_thinking=false. Repeatable."),
        ] = None,
        prompt: Annotated[
            bool, in_panel(CHAT, "--generation-prompt", None, "Always end by opening an assistant's turn.")
        ] = False,
        no_prompt: Annotated[
            bool, in_panel(CHAT, "--no-generation-prompt", None, "Never do. Default: unless the assistant spoke last.")
        ] = False,
    ) -> None:
        if prompt and no_prompt:
            raise UsageError("--generation-prompt and --no-generation-prompt contradict each other; give one of them")
        if not chat and (chat_template or variables or prompt or no_prompt):
            raise UsageError(
                "--chat-template, --template-var and the generation prompt are for conversations; add --chat"
            )
        self.is_on = chat
        self._values = chat_template, variables or [], prompt if prompt or no_prompt else None

    def apply(self, reading: CorpusOptions, encoding: EncodingOptions) -> None:
        """With --chat, have those read whole records, and encode them as conversations."""
        if not self.is_on:
            return
        from textembed_cli.options.chat import chat_options

        clashes = [f"--{name}" for name in ("lines", "separator", "field") if reading.keywords[name]]
        for name in clashes + ["--no-template"] * (not encoding.keywords["template"]):
            raise UsageError(f"--chat cannot be combined with {name}")
        reading.keywords["whole_records"] = True
        encoding.keywords["chat"] = chat_options(*self._values)


def mention_keyboard(paths: list[str]) -> list[str]:
    """`paths`, after a hint if reading them would wait for typing."""
    if "-" in paths and sys.stdin is None:
        raise InputError("standard input is closed; give the input as an argument or a path")
    if "-" in paths and sys.stdin.isatty():
        output.note("Reading from the keyboard; end with Ctrl-D.")
    return paths


def unescape(text: str) -> str:
    escapes = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\"}
    return re.sub(r"\\([nrt0\\])", lambda match: escapes[match[1]], text)


class TextInput(OptionGroup):
    """Documents from arguments, from files or from stdin. `texts` is empty unless they were arguments."""

    def __init__(
        self,
        arguments: Annotated[
            list[str] | None,
            Argument(metavar="[TEXT]...", help="Each is a document, or with -i a path. Default: stdin."),
        ] = None,
        inputs: Annotated[
            list[str] | None,
            Option("-i", "--input", metavar="PATH", help="A file, folder, archive, URL, or - for stdin. Repeatable."),
        ] = None,
        literals: Annotated[
            list[str] | None, in_panel(INPUT, "--text", "TEXT", "A document, even if it names a file. Repeatable.")
        ] = None,
        *,
        reading: CorpusOptions,
    ) -> None:
        if literals and (arguments or inputs):
            raise UsageError("give the documents in one way: as arguments, with --text, or as paths after -i")
        if inputs:
            inputs, arguments = as_typed(inputs, arguments or []), None
        for argument in arguments or ():
            if argument == "-" or os.path.exists(argument):
                raise UsageError(
                    f"'{argument}' may be a path or text: use -i {argument} to read it, or --text to take it literally"
                )
            if _is_like_a_path(argument):
                raise UsageError(
                    f"'{argument}' may be a path or text, and no such file exists: "
                    "name one that does with -i, or use --text to take it literally"
                )
        self.texts = [as_text(argument) for argument in arguments or literals or ()]
        self.paths = [] if self.texts else inputs or ["-"]
        self.reading = reading
        for name, value in reading.keywords.items():
            if self.texts and value != CorpusOptions().keywords[name]:
                raise UsageError(f"{option(name)} is for files and stdin; an argument is one document")

    def open(self, *, exclude: tuple[str | Path | None, ...] = ()) -> "Corpus":
        from textembed.corpus import Corpus

        return Corpus.from_texts(self.texts) if self.texts else self.reading.open(self.paths, exclude=exclude)


def as_typed(inputs: list[str], arguments: list[str]) -> list[str]:
    """The paths after -i and the bare ones, in the command line's order, which the parser does not keep."""
    places = {word.removeprefix("--input="): place for place, word in enumerate(sys.argv)}
    paths = inputs + arguments
    return sorted(paths, key=places.__getitem__) if arguments and len(places.keys() & paths) == len(paths) else paths


def _is_like_a_path(argument: str) -> bool:
    """It starts with a folder that exists, and reads like the name of a file."""
    found = re.fullmatch(r"(/?[^/\n]+)/(?:\S*|.*\.\w+)", argument)
    return bool(found and os.path.isdir(found[1]))


def as_text(argument: str) -> str:
    """An argument as text. Bytes that the locale could not read are taken as UTF-8."""
    try:
        return argument.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        raise InputError(
            f"the argument '{argument[:60]}' is not valid UTF-8; pipe it in, and name its --encoding"
        ) from None

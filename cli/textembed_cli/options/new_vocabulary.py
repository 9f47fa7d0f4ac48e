"""What the commands that make a vocabulary share: their options, saving, and the report on it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from textembed.support.visible import visible
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.shared import OptionGroup, as_text

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer

SHOWN_TOKENS = 16
SPECIAL = "Special tokens"


class SpecialOptions(OptionGroup):
    def __init__(
        self,
        special: Annotated[
            list[str] | None,
            Option("--special", metavar="TOKEN", help="A special token, such as [MASK]. Repeatable.", panel=SPECIAL),
        ] = None,
        markers: Annotated[
            Literal["none", "start-end", "bert"],
            Option("--markers", help="Put [START] and [END], or [CLS] and [SEP], around each document.", panel=SPECIAL),
        ] = "none",
        bos: Annotated[
            str | None,
            Option("--bos", metavar="TOKEN", help="The special token that starts a document.", panel=SPECIAL),
        ] = None,
        eos: Annotated[
            str | None, Option("--eos", metavar="TOKEN", help="The special token that ends a document.", panel=SPECIAL)
        ] = None,
        pad: Annotated[
            str | None, Option("--pad", metavar="TOKEN", help="The special token that pads a batch.", panel=SPECIAL)
        ] = None,
    ) -> None:
        self.keywords: dict[str, Any] = {"special": list(map(as_text, special or ())), "markers": markers}
        self.keywords |= {"bos": bos and as_text(bos), "eos": eos and as_text(eos), "pad": pad and as_text(pad)}


class TrainingOptions(OptionGroup):
    def __init__(
        self,
        normalize: Annotated[
            Literal["nfc", "nfkc"] | None,
            Option("--normalize", help="Put the corpus, and all text encoded later, in this Unicode form."),
        ] = None,
        max_token_bytes: Annotated[
            int | None, Option("--max-token-bytes", min=1, metavar="N", help="Learn no token of more than N bytes.")
        ] = None,
        reserve: Annotated[
            int,
            Option("--reserve", min=0, metavar="N", help="Add N spare special tokens, for later use.", panel=SPECIAL),
        ] = 0,
    ) -> None:
        self.keywords: dict[str, Any] = {"normalize": normalize, "max_token_bytes": max_token_bytes, "reserve": reserve}


def check_output(out: str, force: bool) -> None:
    """Fail before the work if `save` would."""
    from textembed.support.outputs import check_file
    from textembed.vocab.config.writing import check_pretrained

    (check_pretrained if _is_folder(out) else check_file)(Path(out), force=force)


def save(tokenizer: "Tokenizer", out: str, force: bool) -> None:
    (tokenizer.save_pretrained if _is_folder(out) else tokenizer.save)(Path(out), force=force)


def _is_folder(out: str) -> bool:
    return out.endswith(("/", os.sep))


def report(tokenizer: "Tokenizer", path: Path, asked: output.AskedFormat, *, first: int = 0) -> None:
    """Say what was saved. A terminal also gets a look at the tokens, from the ID `first` on."""
    chosen = output.choose_format(asked)
    if chosen == "plain":
        output.note(f"Saved {output.plural(tokenizer.size, 'token')} to {path}")
    elif chosen != "table":
        output.write_json({"path": str(path), "size": tokenizer.size})
    else:
        from textembed_cli.views import screen
        from textembed_cli.views.vocabulary import token_table

        ids = sorted(id for id in tokenizer._spec.model.vocab.values() if id >= first)
        table = token_table(tokenizer, ids, title=str(path), most=SHOWN_TOKENS, model=None)
        command = f"textembed vocab show -v {visible(str(path))}"
        caption = f"Saved {output.plural(tokenizer.size, 'token')}. To see more:\n{command}"
        table.caption = screen.text(caption, screen.QUIET, lines=True)
        screen.show(table)

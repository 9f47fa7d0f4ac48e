"""A vocabulary's stages, each with what it does in plain words."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from textembed_cli.views import screen

MEANINGS = {
    "normalizer": {
        "NFC": "Joins letters with their accents",
        "NFD": "Parts letters from their accents",
        "NFKC": "Unifies look-alikes, and joins accents",
        "NFKD": "Unifies look-alikes, and parts accents",
        "Lowercase": "Makes capitals small",
        "StripAccents": "Drops accents",
        "Nmt": "Drops controls, and unifies spaces",
        "BertNormalizer": "Cleans up, and by default lowers case",
        "Replace": "Replaces text",
        "Prepend": "Puts text in front",
        "Strip": "Drops whitespace at the ends",
        "Precompiled": "Maps characters by a table",
        "SentencePieceNormalizer": "Maps characters; writes spaces as ▁",
    },
    "pre-tokenizer": {
        "Whitespace": "Splits words from punctuation",
        "WhitespaceSplit": "Splits at whitespace",
        "BertPreTokenizer": "Splits at whitespace and punctuation",
        "Split": "Splits by a pattern",
        "Punctuation": "Splits at punctuation",
        "Digits": "Splits digits from the rest",
        "ByteLevel": "Works on bytes; by default splits as GPT-2",
        "Metaspace": "Writes spaces as ▁, which starts a word",
    },
    "model": {
        "BPE": "Merges neighbours, the lowest rank first",
        "WordPiece": "Takes the longest token that fits",
        "Unigram": "Takes the likeliest split",
        "WordLevel": "Looks each piece up whole",
    },
    "decoder": {
        "ByteLevel": "Turns bytes back into text",
        "Metaspace": "Turns ▁ back into spaces",
        "Replace": "Replaces text",
        "ByteFallback": "Turns <0x41> into its byte",
        "Fuse": "Joins the tokens",
        "WordPieceDecoder": "Joins the parts of words",
        "BPEDecoder": "Turns word endings into spaces",
        "StripDecoder": "Drops characters at the ends",
        "SentencePieceDecoder": "Restores spaces and bytes",
    },
}


def pipeline_table(stages: Sequence[tuple[str, str]]) -> Table:
    """Each description is `Name` or `Name(settings)`."""
    rows, previous = [], None
    for stage, description in stages:
        name, _, settings = description.partition("(")
        lines = [Text(MEANINGS[stage].get(name, "")), screen.text(settings[:-1], screen.QUIET)]
        rows.append(("" if stage == previous else stage, name, Text("\n").join(filter(None, lines))))
        previous = stage
    table = screen.table(["Stage", "Step", "What it does"], rows, title="Pipeline")
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    return table

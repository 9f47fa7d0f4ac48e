"""A vocabulary of given tokens under given IDs, in which each token encodes to itself.

The splitter would cut "e-mail" or "New York" apart. Such entries become added tokens, which are found before it runs.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from textembed.engine.patterns.published import UNSPACED
from textembed.errors import UsageError, VocabularyError, option
from textembed.spec import AddedToken, Spec
from textembed.support.files import StrPath, decode_text
from textembed.support.inputs import tracked
from textembed.support.scalars import plain
from textembed.tokenizer import Tokenizer
from textembed.training.special_tokens import Markers, asked_roles, list_special_tokens
from textembed.training.words.levels import AT_SPACES, INTO_CHARACTERS, Level, pipeline, with_tokens
from textembed.vocab.checks import check_vocab, first_repeated, shown
from textembed.vocab.locate import read_file

_NAMES = "pad|unk|cls|sep|mask|start|end|bos|eos|sos"
_SPECIAL = re.compile(rf"\[(?:{_NAMES})\]|<(?:{_NAMES}|/?s)>|<\|\w+\|>", re.IGNORECASE)
# Scripts without spaces: Thai, Lao, Burmese, Khmer, katakana, and those whose characters are words.
_UNSPACED = re.compile(f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u30a0-\u30ff{UNSPACED}]")
# A list of lines may well start with "[PAD]" or "[", but not with a bracket and then a quotation mark.
_JSON_START = re.compile(r"""\s*(?:[\[{]\s*["'“‘]|\[\s*\]\s*\Z|\{\s*\}\s*\Z)""")
_NUMBERED = re.compile(r"\S.*[ \t,;:=]\d+|\d+[.):]?[ \t,;].*")
# A row of a spreadsheet's export, with empty cells around its one token.
_PADDED_CELL = re.compile(r'([,;]*)("(?:[^"]|"")+"|[^,;]*)([,;]*)')
_QUOTED = re.compile(r"""(?:".+"|'.+'|“.+”),?""")


@tracked
def vocab_from_list(
    source: StrPath | Sequence[str] | Mapping[str, int],
    *,
    level: Level | None = None,
    lowercase: bool = False,
    special: Iterable[str] = (),
    markers: Markers = "none",
    bos: str | None = None,
    eos: str | None = None,
    pad: str | None = None,
    encoding: str | None = None,
) -> Tokenizer:
    """Keep the IDs of a list of tokens, of a map from token to ID, or of a file that holds either. Nothing is added.

    Entries with a usual name, such as `[PAD]` or `<unk>`, are special tokens, and so are those in `special`. Without
    a `level`, text is split into words, unless all the other entries are single characters.
    `bos`, `eos` and `pad` are the special tokens that start, end and pad a document.
    """
    roles = asked_roles(bos, eos, pad)
    asked = list_special_tokens(special, markers, roles)
    name, text = "the list", ""
    if isinstance(source, str | os.PathLike):
        if (name := os.fspath(source)) == "-":
            raise UsageError("a list of tokens is read from a file; for standard input, name /dev/stdin")
        text = decode_text(read_file(Path(source), "text"), name, encoding)
    try:
        if isinstance(source, str | os.PathLike):
            vocab = parse_token_list(text, is_json=name.lower().endswith(".json"))
        else:
            numbered = source if isinstance(source, Mapping) else number_tokens(list(map(plain, source)))
            vocab = {plain(token): plain(id) for token, id in numbered.items()}
        check_vocab(vocab)
        return _tokenizer(vocab, level, lowercase, asked, markers, roles, name)
    except VocabularyError as error:
        raise VocabularyError(f"cannot use {name}: {error}") from None


def _tokenizer(
    vocab: dict[str, int],
    level: Level | None,
    lowercase: bool,
    asked: list[str],
    markers: Markers,
    roles: dict[str, str],
    name: str,
) -> Tokenizer:
    if "" in vocab:
        raise VocabularyError(f"entry {vocab['']} is empty, and no text encodes to that; give it a name")
    for token in asked:
        if token not in vocab:
            raise VocabularyError(f"it lacks the special token {shown(token)}; add it to the list")
    special = dict.fromkeys([*filter(_SPECIAL.fullmatch, vocab), *asked])
    ordinary = [token for token in vocab if token not in special]
    for token in ordinary if lowercase else ():
        if token != token.lower():
            raise VocabularyError(
                f"no lowercased text encodes to {shown(token)}; change it, or leave out {option('lowercase', True)}"
            )

    spec = with_tokens(_pipeline(ordinary, level, lowercase), vocab, special, markers, roles)
    by_words = INTO_CHARACTERS not in spec.pre_tokenizers
    while True:
        tokenizer = Tokenizer._from_spec(spec, name=name)
        # A new added token may turn up inside another entry, so all are tried again.
        cut = [token for token in ordinary if tokenizer.encode(token, template=False, unknown="skip") != [vocab[token]]]
        if not cut:
            return tokenizer
        for token in {each.content for each in spec.added_tokens}.intersection(cut):
            raise VocabularyError(f"{shown(token)} cannot be made to encode to itself; remove or change it")
        added = [
            AddedToken(vocab[token], token, False, lowercase, single_word=by_words and _has_word_edge(token))
            for token in cut
        ]
        spec = replace(spec, added_tokens=tuple(sorted([*spec.added_tokens, *added], key=lambda each: each.id)))


def _pipeline(tokens: list[str], level: Level | None, lowercase: bool) -> Spec:
    if level is None and set(map(len, tokens)) == {1}:
        if any(map(str.isspace, tokens)):
            return pipeline("char", lowercase=lowercase)
        # With no token for a space, spaces only set characters apart, as they do words.
        return replace(pipeline("word", lowercase=lowercase), pre_tokenizers=(AT_SPACES, INTO_CHARACTERS))
    return pipeline(level or "word", lowercase=lowercase)


def _has_word_edge(token: str) -> bool:
    """Whether a letter beside the token would make it part of a longer word, as "e-mail" is of "e-mails"."""
    return not (token[0].isspace() or token[-1].isspace()) and any(
        edge.isalnum() and not _UNSPACED.match(edge) for edge in (token[0], token[-1])
    )


def parse_token_list(text: str, *, is_json: bool = False) -> dict[str, Any]:
    """Each token with the ID that the text gives it. The IDs of a map are not checked yet."""
    if not is_json and not _JSON_START.match(text):
        return number_tokens(_lines(text))
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except VocabularyError:
        raise
    except (ValueError, RecursionError) as error:
        raise VocabularyError(f"it is not valid JSON: {error}") from None
    if isinstance(value, list):
        return number_tokens(value)
    if not isinstance(value, dict) or isinstance(value.get("model"), dict):
        raise VocabularyError(
            "it is neither a list of tokens nor a map from token to ID; "
            f"{option('Tokenizer.load')} takes a tokenizer.json"
        )
    return value


def number_tokens(tokens: Sequence[Any]) -> dict[str, Any]:
    for id, token in enumerate(tokens):
        if not isinstance(token, str):
            raise VocabularyError(f"entry {id}, {shown(token)}, is not text; put it in quotation marks")
    return _without_repeats(list(zip(tokens, range(len(tokens)), strict=True)))


def _without_repeats(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    vocab = dict(entries)
    if len(vocab) < len(entries):
        raise VocabularyError(f"it lists {shown(first_repeated(token for token, _ in entries))} twice; remove one")
    return vocab


def _lines(text: str) -> list[str]:
    lines = _without_empty_cells([line.strip() for line in re.split(r"\r\n|\r|\n", text)])
    while lines and not lines[-1]:
        lines.pop()
    if "" in lines:
        raise VocabularyError(
            f"line {lines.index('') + 1} is blank, so the IDs after it are unclear; "
            "remove it, or use a JSON list, where whitespace can be a token"
        )
    if len(lines) == 1 and re.search(r"[\s,;].", lines[0]):
        raise VocabularyError("it has only one line; put each token on a line of its own")
    if len(lines) > 1 and all(map(_QUOTED.fullmatch, lines)):
        raise VocabularyError(
            f"its lines are in quotation marks, as in {shown(lines[0])}; give the tokens alone, or a JSON list"
        )
    # Skipping the first line lets a table have a heading.
    if len(lines) > 1 and all(map(_NUMBERED.fullmatch, lines[1:])):
        raise VocabularyError(
            f"its lines have a number beside the token, as in {shown(lines[1])}; "
            "give the tokens alone, or a JSON list, or a JSON map from token to ID"
        )
    if len(lines) > 1 and (table := next(filter(lambda mark: all(mark in line for line in lines), ",;\t"), None)):
        raise VocabularyError(
            f"each of its lines has {shown(table)}, as in {shown(lines[0])}, so it seems to be a table; "
            "give the tokens alone, or a JSON list"
        )
    return lines


def _without_empty_cells(lines: list[str]) -> list[str]:
    """Spreadsheets fill every row to the same width, and a list typed with commas has none after its last entry."""
    rows = [_PADDED_CELL.fullmatch(line) for line in lines if line]
    filled = [row for row in rows if row and row[2]]
    shapes = {(row[1], row[3]) for row in filled[:-1]}
    if None in rows or len(shapes) != 1 or shapes == {("", "")} or all(_QUOTED.fullmatch(row[2]) for row in filled):
        return lines
    if (filled[-1][1], filled[-1][3]) not in shapes and len(filled) < 3:
        return lines
    cells = [row[2].strip() if (row := _PADDED_CELL.fullmatch(line)) else "" for line in lines]
    return [cell[1:-1].replace('""', '"') if re.fullmatch('".+"', cell) else cell for cell in cells]

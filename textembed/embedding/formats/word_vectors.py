r"""word2vec's text and binary files, and GloVe's.

2 3                      the header, "V C"; GloVe has none
ring 0.1 0.2 0.3         the word, a space, and C decimals, or C float32 and perhaps a newline
New\u0020York 1 2 3      whitespace would end the word, so it is escaped
"""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textembed.corpus import Corpus, Progress
from textembed.corpus.sources.finding import one_file
from textembed.corpus.sources.opening import open_text
from textembed.corpus.sources.streams import Stream
from textembed.engine.normalizers.kinds import CharacterRule
from textembed.errors import InputError, ModelError, option
from textembed.native._buffers import Buffer
from textembed.native._decimals import print_rows, read_rows
from textembed.spec import MAX_VOCABULARY_SIZE, AddedToken, Pattern, Spec, Split, WordLevel
from textembed.support.files import codec_name
from textembed.support.workers import ordered_map

_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,9})[ \t]*(?:\r\n?|\n|\Z)")
# Text holds no such bytes, and a few float32 almost always do.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_ESCAPE = r"u00(09|0a|0b|0c|0d|20|5c)"
_NEEDS_ESCAPE = re.compile(rf"[ \t-\r]|\\(?={_ESCAPE})")
_ESCAPED = re.compile(rf"\\{_ESCAPE}")
_MARKS = r""".,;:!?()\[\]{}"'“”‘’«»…"""
_PIECE = rf"[^\s{_MARKS}]+(?:[{_MARKS}]+[^\s{_MARKS}]+)*|[{_MARKS}]"
_UNKNOWN = ("[UNK]", "<unk>")
_SPECIAL = ("[PAD]", *_UNKNOWN)
_CHUNK = 1 << 20
_LONGEST_WORD = 1 << 16
_LONGEST_PHRASE = 1 << 8
_SAMPLED_LINES = 9
# Text up to the next space. Fewer than one row of float32 in a hundred starts so.
_MORE_OF_WORD = re.compile(rb"[!-~]*+(?:[\xc2-\xf4][\x80-\xbf]{1,3}+[!-~]*+)*+ ")
# `room 12` is a word, but `room -0.3172` is a row with a number too many.
_SPARE_NUMBER = re.compile(rb"\s(?:-[\d.]|0?\.\d|\d+\.\d{3})")
_BLANK_WORD = re.compile("\n *\n")
# Bytes that are not UTF-8, as "surrogateescape" spells them. A lone last byte from 0xE0 is likelier Latin-1's é.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_CUT_CHARACTER = re.compile("(?:[\udcc2-\udcdf]|[\udce0-\udcf4][\udc80-\udcbf]{1,2})\n")
_NOT_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_FORMS = "takes a model folder, a safetensors checkpoint, a Hub name, or a word2vec or GloVe file"
# By how they open. Recent torch files are zip archives too, so they come first.
_OTHER_FORMATS = {
    rb"(?s)\x80[\x02-\x05]|PK\x03\x04.{26,300}data\.pkl": "a pickle, which could run code and is never opened; "
    "export it with gensim's save_word2vec_format, or as safetensors from torch",
    rb"PK\x03\x04": "a zip archive; unzip it, and name the vector file inside",
    rb"\xba\x16O/": "a whole fastText model; name the .vec file that goes with it",
}


class _Rows(NamedTuple):
    """The words, each followed by a newline; their float32; and how many were found to go on after a space."""

    words: bytes
    values: Buffer | bytes
    spaced: int


def read_word_vectors(
    path: str, *, encoding: str | None = None, threads: int | None = None, progress: Progress | None = None
) -> tuple[dict[str, int], NDArray[np.float32]]:
    """Each word's row number, and the `(V, C)` table. The content tells the format; the file may be compressed."""
    # An archive is not opened as a folder here.
    corpus = Corpus(()).subset([one_file(path)])
    try:
        # `encoding` may be that of a binary file's words alone. Only UTF-16 and UTF-32 would hide the header.
        wide = encoding if encoding and len("00".encode(codec_name(encoding))) > 2 else None
        with open_text(corpus.sources[0], wide) as (stream, stored):
            head = stream.peek(_CHUNK)
            header = _HEADER.match(head)
            count, width = (int(header[1]), int(header[2])) if header else (None, None)

            def report() -> None:
                if progress:
                    progress(stored.offset, corpus.size)

            start = header.end() if header else 0
            if width and _is_binary(head[start:], width):
                stream.read(start)
                spelled, values, spaced = _joined(_read_binary(stream, width), report)
            elif other := next((what for start, what in _OTHER_FORMATS.items() if re.match(start, head)), None):
                raise ModelError(f"{path} is {other}")
            elif b"\0" in head[:256]:
                raise ModelError(f"{path} is in no format that textembed knows; {option('Model.load')} {_FORMS}")
            elif b"\n" not in head and b"\r" in head.rstrip():
                raise ModelError(f"the lines of {path} end in CR alone; save it with LF or CRLF line ends")
            else:
                first_line = 1 + stream.read(start).count(b"\n")
                spelled, values, spaced = _read_text(stream, first_line, width or _usual_width(head), threads, report)
    except InputError as error:
        raise ModelError(str(error)) from None
    text = _decode(spelled, path, None if wide else encoding)
    words = text.split("\n")[:-1]
    if not words or count not in (None, len(words)):
        promised = (
            f", but its header promises {count:,}; it may be cut off" if count else f"; {option('Model.load')} {_FORMS}"
        )
        raise ModelError(f"{path} holds {len(words):,} vectors{promised}")
    table = np.frombuffer(memoryview(values), np.float32).reshape(len(words), -1)
    if spaced or "\ufffd" in text or _BLANK_WORD.search(f"\n{text}"):
        words, table = _without_blanks(words, table, spaced, path)
    if "\\u00" in text:
        words = [_ESCAPED.sub(lambda match: chr(int(match[1], 16)), word) for word in words]
    return _without_repeats(words, table, path)


def word_list_spec(vocab: Mapping[str, int], name: str) -> Spec:
    """A tokenizer for the words, since the file does not say how its text was split.

        He said: "U.S. e-mail fell."   ->   He  said  :  "  U.S.  e-mail  fell  .  "    (U.S. is one of the words)

    Text is split at whitespace, and sentence punctuation comes off the ends of each piece. Words that this would cut
    are added tokens, which are found first. Where no word has a capital, text is lowercased.
    """
    if len(vocab) > MAX_VOCABULARY_SIZE:
        raise ModelError(f"{name} has {len(vocab):,} words, and the limit is {MAX_VOCABULARY_SIZE:,}; keep fewer")
    ordinary = "".join(word for word in vocab if word not in _SPECIAL)
    lowercase = ordinary == ordinary.lower()
    is_piece = re.compile(_PIECE).fullmatch
    added = [
        AddedToken(vocab[word], word)
        if word in _SPECIAL
        else AddedToken(vocab[word], word, special=False, normalized=lowercase, single_word=not word.isspace())
        for word in vocab
        if not word.isalnum() and (word in _SPECIAL or not is_piece(word))
    ]
    return Spec(
        WordLevel(vocab, next((word for word in _UNKNOWN if word in vocab), None)),
        added_tokens=tuple(added),
        normalizers=(CharacterRule("Lowercase"),) if lowercase else (),
        pre_tokenizers=(Split(Pattern(_PIECE, is_regex=True), "Removed", invert=True),),
    )


def format_header(count: int, width: int) -> bytes:
    return b"%d %d\n" % (count, width)


def format_rows(words: Sequence[str], rows: NDArray[np.float32], *, binary: bool) -> bytes:
    spelled = [_NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", word).encode() + b" " for word in words]
    if binary:
        numbers = [row.tobytes() + b"\n" for row in rows]
    else:
        numbers = print_rows(rows, rows.shape[1], b" ", b"\n").splitlines(keepends=True)
    return b"".join(chain.from_iterable(zip(spelled, numbers, strict=True)))


def _is_binary(body: bytes, width: int) -> bool:
    if _usual_width(body) == width:
        return False
    numbers = body.partition(b" ")[2]
    return bool(_CONTROL.search(numbers[:4096])) or not numbers[: min(4 * width, 2 * width + 4)].isascii()


def _read_binary(stream: Stream, width: int) -> Iterator[_Rows]:
    data, size = b"", 4 * width
    while len(data) <= 2 * _LONGEST_WORD + size:
        more = stream.read(max(_CHUNK, len(data)))
        data += more
        last = len(data) - size - (_LONGEST_PHRASE if more else 0)
        rows, end = _binary_rows(data, last, width, may_be_spaced=False)
        if _are_absurd(np.frombuffer(memoryview(rows.values), np.float32).reshape(-1, width)[:, :8]).any():
            rows, end = _binary_rows(data, last, width, may_be_spaced=True)
        if rows.words.count(b"\n") * size != len(rows.values):
            break
        yield rows
        data = data[end:]
        if not more:
            break
    if data.strip():
        raise ModelError(
            f"{stream.name} is cut off or damaged: expected rows of a word and {width} float32; download it again"
        )


def _binary_rows(data: bytes, last: int, width: int, *, may_be_spaced: bool) -> tuple[_Rows, int]:
    """The rows whose words end before `last`, and where they end."""
    view, words, rows, start, spaced, size = memoryview(data), [], [], 0, 0, 4 * width
    while 0 <= (space := data.find(b" ", start)) < last:
        if may_be_spaced and _MORE_OF_WORD.match(data, space + 1) and (end := _word_end(data, space, width)) > space:
            space, spaced = end, spaced + bool(data[start:end].strip())
        words.append(data[start:space].lstrip(b"\n"))
        start = space + 1 + size
        rows.append(view[space + 1 : start])
    return _Rows(b"\n".join([*words, b""]), b"".join(rows), spaced), start


def _word_end(data: bytes, space: int, width: int) -> int:
    """Which space ends a word that seems to go on after its first, as `room 12` does."""

    def absurd(end: int) -> int:
        return int(_are_absurd(np.frombuffer(data, np.float32, width, end + 1)).sum())

    later, last = [space], min(len(data) - 4 * width, space + _LONGEST_PHRASE)
    while more := _MORE_OF_WORD.match(data, later[-1] + 1, last):
        later.append(more.end() - 1)
    best = min(later, key=absurd)
    return best if 2 * absurd(best) < width else space


def _are_absurd(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Floats that are read from the wrong byte have random exponents, so most are far too large or small."""
    sizes = np.abs(values)
    are_absurd: NDArray[np.bool_] = ~((sizes == 0) | ((sizes > 1e-9) & (sizes < 1e4)))
    return are_absurd


def _read_text(stream: Stream, first_line: int, width: int, threads: int | None, report: Callable[[], None]) -> _Rows:
    def blocks() -> Iterator[tuple[int, bytes, NDArray[np.int64]]]:
        """Whole lines: the number of the first, the text, and where each ends."""
        number, size = first_line, _CHUNK
        while text := stream.read(size):
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
            if len(text) < size:
                ends = np.append(ends, len(text))
            stream.unread(text[ends[-1] :] if len(ends) else text)
            yield number, text, ends
            number, size = number + len(ends), _CHUNK if len(ends) else 2 * size

    def parse(block: tuple[int, bytes, NDArray[np.int64]]) -> _Rows:
        number, text, ends = block
        words, values, bad = read_rows(text, ends, 0, width or -1)
        if bad < 0:
            return _Rows(bytes(words), values, 0)
        lines = enumerate(text[: ends[-1]].split(b"\n"), number)
        return _joined(_read_line(line, width, f"{stream.name}:{number}") for number, line in lines)

    rows = _joined(ordered_map(parse, blocks(), threads), report)
    if 2 * rows.spaced > rows.words.count(b"\n"):
        raise ModelError(f"{stream.name}: most of its rows are not a word and {width} numbers; check its first line")
    return rows


def _read_line(line: bytes, width: int, place: str) -> _Rows:
    """A line whose word may be blank, or may end in what looks like one of the numbers."""
    words, values, bad = read_rows(line, np.array([len(line)], np.int64), 0, width or -1)
    if bad < 0:
        return _Rows(bytes(words), values, 0)
    shown = line.decode(errors="replace").rstrip()[:40]
    if not width:
        raise ModelError(f"{place}: expected a word and numbers, not {shown!r}; {option('Model.load')} {_FORMS}")
    fields = line.rsplit(None, width)
    word = fields[0].strip() if len(fields) > width else b""
    values = _numbers(b" ".join([b"word", *fields[-width:]]))
    if len(values) != 4 * width or _SPARE_NUMBER.search(word) or not (word or line[:1].isspace()):
        found = len(_numbers(line)) // 4 or "text that is no finite number"
        raise ModelError(f"{place}: expected a word and {width} numbers, found {found}: {shown!r}")
    return _Rows(word + b"\n", values, int(bool(word)))


def _joined(parts: Iterable[_Rows], report: Callable[[], None] = lambda: None) -> _Rows:
    words, values, spaced = [], Buffer(), 0
    for part in parts:
        words.append(part.words)
        values.extend(part.values)
        spaced += part.spaced
        report()
    return _Rows(b"".join(words), values, spaced)


def _numbers(line: bytes) -> Buffer:
    values: Buffer = read_rows(line, np.array([len(line)], np.int64), 0, -1)[1]
    return values


def _usual_width(text: bytes) -> int:
    """How many numbers most of the first lines have; 0 if they are not rows of text."""
    lines = islice(re.finditer(rb"\S[^\r\n]*", text), _SAMPLED_LINES)
    widths = [len(_numbers(line[0])) // 4 for line in lines]
    return max(widths, key=widths.count, default=0)


def _decode(spelled: bytes, path: str, encoding: str | None) -> str:
    """word2vec cuts a long word at a byte, even inside a character. What is left of that becomes U+FFFD."""
    codec = codec_name(encoding or "utf-8")
    try:
        return spelled.decode(codec)
    except UnicodeDecodeError as error:
        row = spelled.count(b"\n", 0, error.start) + 1
    if codec == "utf-8":
        text = spelled.decode(errors="surrogateescape")
        # In another encoding, most of what is not ASCII is not UTF-8 either.
        if len(_STRAY_BYTE.findall(_CUT_CHARACTER.sub("", text))) <= len(_NOT_ASCII.findall(text)):
            return spelled.decode(errors="replace")
    raise ModelError(f"{path}: word {row:,} is not valid {codec.upper()}; name the encoding with {option('encoding')}")


def _without_blanks(
    words: list[str], table: NDArray[np.float32], spaced: int, path: str
) -> tuple[list[str], NDArray[np.float32]]:
    """Leave out the rows that have no word, and say how many rows are odd in any way."""
    kept = [row for row, word in enumerate(words) if word.strip(" ")]
    if not kept:
        raise ModelError(f"{path} has numbers and no words; {option('Model.load')} {_FORMS}")
    counts = {
        "with no word, left out": len(words) - len(kept),
        "with a space in the word": spaced,
        "with a broken character, shown as \ufffd": sum("\ufffd" in word for word in words),
    }
    found = "; ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    warnings.warn(f"{path} has odd rows: {found}", stacklevel=3)
    return [words[row] for row in kept], table if len(kept) == len(words) else table[kept]


def _without_repeats(
    words: list[str], table: NDArray[np.float32], path: str
) -> tuple[dict[str, int], NDArray[np.float32]]:
    rows = dict(zip(words, range(len(words)), strict=True))
    if len(rows) == len(words):
        return rows, table
    firsts = dict(zip(reversed(words), reversed(range(len(words))), strict=True))
    example = next(word for word in rows if rows[word] != firsts[word])
    warnings.warn(
        f"{path} has {len(words) - len(rows):,} more rows than distinct words ({example!r} is one that is repeated); "
        "each word keeps its first row",
        stacklevel=2,
    )
    return {word: row for row, word in enumerate(rows)}, table[sorted(firsts.values())]

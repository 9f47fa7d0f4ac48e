r"""word2vec's text and binary files, and GloVe's.

2 3                      the header, "V C"; GloVe has none
ring 0.1 0.2 0.3         the word, a space, and C decimals, or C float32 and perhaps a newline
New\u0020York 1 2 3      whitespace would end the word, so it is escaped
"""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from textembed.corpus import Corpus, Progress
from textembed.corpus.parts import Part
from textembed.corpus.sources.streams import Stream, open_text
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
_FORMS = "takes a model folder, a safetensors checkpoint, a Hub name, or a word2vec or GloVe file"
# By how they open. Recent torch files are zip archives too, so they come first.
_OTHER_FORMATS = {
    rb"(?s)\x80[\x02-\x05]|PK\x03\x04.{26,300}data\.pkl": "a pickle, which could run code and is never opened; "
    "export it with gensim's save_word2vec_format, or as safetensors from torch",
    rb"PK\x03\x04": "a zip archive; unzip it, and name the vector file inside",
    rb"\xba\x16O/": "a whole fastText model; name the .vec file that goes with it",
}


def read_word_vectors(
    path: str, *, encoding: str | None = None, threads: int | None = None, progress: Progress | None = None
) -> tuple[dict[str, int], NDArray[np.float32]]:
    """Each word's row number, and the `(V, C)` table. The content tells the format; the file may be compressed."""
    corpus = Corpus(path, lines=True, input_format="text", encoding=encoding)
    try:
        # `encoding` may be that of a binary file's words alone. Only UTF-16 and UTF-32 would hide the header.
        wide = encoding if encoding and len("00".encode(codec_name(encoding))) > 2 else None
        with open_text(corpus.sources[0], wide) as (stream, stored):
            head = stream.peek(_CHUNK)
            header = _HEADER.match(head)
            count, width = (int(header[1]), int(header[2])) if header else (None, None)
            if header and width and _is_binary(head[header.end() :], width):
                stream.read(header.end())
                spelled, values = _read_binary(stream, width, lambda: progress and progress(stored.offset, corpus.size))
                text = _decode(spelled, path, encoding)
            elif other := next((what for start, what in _OTHER_FORMATS.items() if re.match(start, head)), None):
                raise ModelError(f"{path} is {other}")
            elif b"\0" in head[:256]:
                raise ModelError(f"{path} is in no format that textembed knows; {option('Model.load')} {_FORMS}")
            elif b"\n" not in head and b"\r" in head.rstrip():
                raise ModelError(f"the lines of {path} end in CR alone; save it with LF or CRLF line ends")
            else:
                text, values = _read_text(corpus, width, threads, progress)
    except InputError as error:
        raise ModelError(str(error)) from None
    words = text.split("\n")[:-1]
    if not words or count not in (None, len(words)):
        promised = (
            f", but its header promises {count:,}; it may be cut off" if count else f"; {option('Model.load')} {_FORMS}"
        )
        raise ModelError(f"{path} holds {len(words):,} vectors{promised}")
    if "\\u00" in text:
        words = [_ESCAPED.sub(lambda match: chr(int(match[1], 16)), word) for word in words]
    return _without_repeats(words, np.frombuffer(memoryview(values), np.float32).reshape(len(words), -1), path)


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
    line = re.split(rb"[\r\n]", body.lstrip(), maxsplit=1)[0]
    if _count_numbers(line) == width:
        return False
    numbers = body.partition(b" ")[2]
    return bool(_CONTROL.search(numbers[:4096])) or not numbers[: min(4 * width, 2 * width + 4)].isascii()


def _read_binary(stream: Stream, width: int, report: Callable[[], object]) -> tuple[bytes, Buffer]:
    words: list[bytes] = []
    values, data, size = Buffer(), b"", 4 * width
    while more := stream.read(max(_CHUNK, len(data))):
        data += more
        view, rows, start, last = memoryview(data), [], 0, len(data) - size
        while 0 <= (space := data.find(b" ", start)) < last:
            words.append(data[start:space].lstrip(b"\n"))
            start = space + 1 + size
            rows.append(view[space + 1 : start])
        values.extend(b"".join(rows))
        data = data[start:]
        if len(data) > _LONGEST_WORD + size:
            break
        report()
    spelled = b"\n".join([*words, b""])
    if data.strip() or spelled.count(b"\n") != len(words) or not all(words):
        raise ModelError(
            f"{stream.name} is cut off or damaged: expected rows of a word and {width} float32; download it again"
        )
    return spelled, values


def _decode(spelled: bytes, path: str, encoding: str | None) -> str:
    try:
        return spelled.decode(codec_name(encoding or "utf-8"))
    except UnicodeDecodeError as error:
        row = spelled.count(b"\n", 0, error.start) + 1
        raise ModelError(
            f"{path}: word {row:,} is not valid {error.encoding.upper()}; name the encoding with {option('encoding')}"
        ) from None


def _read_text(corpus: Corpus, width: int | None, threads: int | None, progress: Progress | None) -> tuple[str, Buffer]:
    """`width` is the header's, or None where there is no header."""
    first, opening = next(((n, line) for n, line in enumerate(corpus.documents()) if line.strip()), (0, ""))
    skipped = 0 if width is None else first + 1
    wanted = _count_numbers(opening.encode()) if width is None else width

    def parse(part: Part) -> tuple[bytes, Buffer, int]:
        block = part.block()
        words, values, bad = read_rows(block.text, block.ends, 0 if part.number else skipped, wanted or -1)
        if bad >= 0:
            line = list(block.texts())[bad]
            if not wanted:
                raise ModelError(
                    f"{block.locate(bad)}: expected a word and numbers, not {line[:40]!r}; "
                    f"{option('Model.load')} {_FORMS}"
                )
            found = _count_numbers(line.encode()) or "text that is no finite number"
            raise ModelError(f"{block.locate(bad)}: expected a word and {wanted} numbers, found {found}: {line[:40]!r}")
        return bytes(words), values, part.done

    spelled, table = [], Buffer()
    for words, values, done in ordered_map(parse, corpus.parts(None), threads):
        spelled.append(words)
        table.extend(values)
        if progress:
            progress(done, corpus.size)
    return b"".join(spelled).decode(), table


def _count_numbers(line: bytes) -> int:
    return len(read_rows(line, np.array([len(line)], np.int64), 0, -1)[1]) // 4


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

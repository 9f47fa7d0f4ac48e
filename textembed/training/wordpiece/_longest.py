"""WordPiece's side of pruning: which words it learns from, and how it splits them."""

import cython
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.textembed.native._buffers import Buffer, Bytes, Size, View
from cython.cimports.textembed.native._lexicon import Lexicon
from cython.cimports.textembed.native._utf8 import count_characters, decode
from cython.cimports.textembed.training.bpe._counted_pieces import CountedPieces
from cython.cimports.textembed.training.pruning._lattice import Lattice, Piece, Place

from textembed.native._buffers import zeroed_pages

PartCount = cython.struct(places=int64_t, count=int64_t)


def mark_words(pieces: CountedPieces, most_characters: Size) -> tuple[CountedPieces, int]:
    """The words of at most `most_characters`, each marked by a space, and how often the corpus has a longer one."""
    text: Buffer = Buffer(pieces.text.size + pieces.count)
    ends: Buffer = Buffer()
    counts: Buffer = Buffer()
    too_long: int64_t = 0
    piece: Size
    for piece in range(pieces.count):
        start: Size = pieces.ends[piece - 1] if piece else 0
        word: Bytes = pieces.text.data + start
        size: Size = pieces.ends[piece] - start
        if size > most_characters and count_characters(word, size) > most_characters:
            too_long += pieces.counts[piece]
            continue
        text.append(cython.cast(cython.p_char, b" "), 1)
        text.append(word, size)
        end: int64_t = text.size
        ends.append(cython.address(end), 8)
        counts.append(pieces.counts + piece, 8)
    return CountedPieces(text, ends, counts), too_long


def count_shared_parts(words: CountedPieces, most_bytes: Size) -> dict[str, tuple[int, int]]:
    """Each run of two or more characters that is in several places of the marked words: its count, and how many."""
    parts: Lexicon = Lexicon()
    room: View = View(zeroed_pages(words.text.size * most_bytes * cython.sizeof(PartCount), touched_in_order=True))
    counts = cython.cast(cython.pointer[PartCount], room.data)
    text: Bytes = words.text.data
    start: Size = 0
    word: Size
    for word in range(words.count):
        stop: Size = words.ends[word]
        while start < stop:
            first: Size = start + (text[start] == 0x20)
            second: Size = first + decode(text + first).width
            end: Size = second
            while end < stop and (end := end + decode(text + end).width) - first <= most_bytes:
                number: Size = parts.find(text + start, end - start)
                if number < 0:
                    number = parts.add(text + start, end - start, True)
                counts[number].places += 1
                counts[number].count += words.counts[word]
            start = second
    shared = {}
    for number in range(parts.count):
        if counts[number].places > 1:
            shared[parts[number].decode()] = counts[number].count, counts[number].places
    return shared


@cython.final
@cython.cclass
class LongestFirst(Lattice):
    """Takes the longest token that fits. Each costs 1, and a loss is negative where the next longest does better."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def split(self, piece: Piece, edges: cython.pointer[cython.const[uint32_t]]) -> cython.void:
        self.places[piece.length].rest = 0
        last: Size = piece.edge_count - 1
        at: Size
        for at in range(piece.length - 1, -1, -1):
            place: cython.pointer[Place] = self.places + at
            length: Size = edges[last] & 0xFF
            next_longest: Size = edges[last - (length > 1)] & 0xFF
            place[0] = Place(edges[last], place[next_longest].rest - place[length].rest, 1 + place[length].rest)
            while edges[last] & 0xFF > 1:
                last -= 1
            last -= 1

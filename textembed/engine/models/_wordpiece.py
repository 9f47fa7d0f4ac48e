"""WordPiece: take the longest token that fits, again and again. If one step fails, the whole word is unknown.

"unaffable" -> "un" "##aff" "##able"
"""

from typing import Any

import cython
from cython.cimports.textembed.engine.models._model import PieceModel
from cython.cimports.textembed.engine.models._trie import CONTINUING, WHOLE, Trie
from cython.cimports.textembed.native._buffers import Bytes, Size
from cython.cimports.textembed.native._utf8 import count_characters


@cython.final
@cython.cclass
class WordPieceModel(PieceModel):
    trie: Trie
    max_characters: Size

    def __init__(self, *shared: Any, trie: Trie, max_characters: int, **options: Any) -> None:
        super().__init__(*shared, **options)
        self.trie = trie
        self.max_characters = max_characters

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Bytes, size: Size) -> cython.int:
        if size > self.max_characters and count_characters(text, size) > self.max_characters:
            return self.emit_unknown(text, 0, size)
        before: Size = self.ids.size
        at: Size = 0
        while at < size:
            longest: Size = self.trie.prefixes(CONTINUING if at else WHOLE, text + at, size - at) - 1
            while longest >= 0 and self.flags.data[self.trie.found[longest].token] & self.barred:
                longest -= 1
            if longest < 0:
                self.ids.size = before
                self.ends.size = before
                return self.emit_unknown(text, 0, size)
            at += self.trie.found[longest].size
            self.emit(self.trie.found[longest].token, at)
        return 0

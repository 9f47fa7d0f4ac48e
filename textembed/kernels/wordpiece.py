"""WordPiece: take the longest token that fits, again and again. If one step fails, the whole word is unknown.

"unaffable" -> "un" "##aff" "##able"
"""

from typing import Any

import cython
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.textembed.kernels.model import Model
from cython.cimports.textembed.kernels.trie import CONTINUING, WHOLE, Trie
from cython.cimports.textembed.kernels.utf8 import count_characters


@cython.final
@cython.cclass
class WordPieceModel(Model):
    trie: Trie
    max_characters: cython.Py_ssize_t

    def __init__(self, *shared: Any, trie: Trie, max_characters: int, **options: Any) -> None:
        super().__init__(*shared, **options)
        self.trie = trie
        self.max_characters = max_characters

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: cython.pointer[cython.const[uint8_t]], size: cython.Py_ssize_t) -> cython.int:
        if size > self.max_characters and count_characters(text, size) > self.max_characters:
            return self.emit_unknown(text, 0, size)
        before: cython.Py_ssize_t = self.ids.size
        at: cython.Py_ssize_t = 0
        while at < size:
            longest: cython.Py_ssize_t = self.trie.prefixes(CONTINUING if at else WHOLE, text + at, size - at) - 1
            while longest >= 0 and self.flags.data[self.trie.found[longest].token] & self.barred:
                longest -= 1
            if longest < 0:
                self.ids.size = before
                self.ends.size = before
                return self.emit_unknown(text, 0, size)
            at += self.trie.found[longest].size
            self.emit(self.trie.found[longest].token, at)
        return 0

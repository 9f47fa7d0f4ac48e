"""A tokenizer for the words of a vector file, which does not say how its text was split.

    He said: "U.S. e-mail fell."   ->   He  said  :  "  U.S.  e-mail  fell  .  "        where U.S. is one of the words

Text is split at whitespace, and sentence punctuation comes off the ends of each piece. Words that this would cut
are added tokens, which are found first. Where no word has a capital, text is lowercased.
"""

import re
from collections.abc import Mapping

from textembed.errors import ModelError
from textembed.spec import MAX_VOCABULARY_SIZE, AddedToken, CharacterRule, Pattern, Spec, Split, WordLevel

_MARKS = r""".,;:!?()\[\]{}"'“”‘’«»…"""
_PIECE = rf"[^\s{_MARKS}]+(?:[{_MARKS}]+[^\s{_MARKS}]+)*|[{_MARKS}]"
_UNKNOWN = ("[UNK]", "<unk>")
_SPECIAL = ("[PAD]", *_UNKNOWN)


def word_list_spec(vocab: Mapping[str, int], name: str) -> Spec:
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

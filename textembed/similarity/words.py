"""From the words that people type to tokens, and back. GPT-2's word for king is " king", with its space."""

from typing import TYPE_CHECKING

from textembed.errors import InputError

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


def exact_ids(tokenizer: "Tokenizer", text: str) -> list[int]:
    """The tokens of just this text; none if any of it is unknown."""
    try:
        ids = tokenizer.encode(text, template=False)
    except InputError:
        return []
    return [] if tokenizer.unknown_id in ids else ids


def word_ids(tokenizer: "Tokenizer", word: str) -> list[int]:
    """The tokens that a word has in running text, or the one token that it spells; none if it is unknown."""
    spaced = exact_ids(tokenizer, " " + word)
    bare = exact_ids(tokenizer, word)
    spelled = tokenizer.token_id(word)
    if len(spaced) == 1 and marks_words(tokenizer, spaced[0]):
        return spaced
    if spelled is not None and not (len(bare) == 1 and marks_words(tokenizer, bare[0])):
        return [spelled]
    if len(bare) == 1 or not spaced or not tokenizer.token_bytes(spaced[0]).strip():
        return bare
    return spaced


def marks_words(tokenizer: "Tokenizer", token_id: int) -> bool:
    """Whether this token starts a word, by a space of its own."""
    return tokenizer.token_bytes(token_id).startswith(b" ")


def word_of(tokenizer: "Tokenizer", token_id: int) -> str:
    """The token's text without the space that starts a word."""
    return tokenizer.token_bytes(token_id).decode("utf-8", "surrogateescape").removeprefix(" ")


def whole_words(tokenizer: "Tokenizer", top: int) -> dict[int, str]:
    """The words among the first `top` tokens, by ID. Where a space starts words, the other tokens are fragments."""
    texts = {i: text for i, text in enumerate(tokenizer.decoder.all_token_bytes()[:top]) if text}
    spaced = {i: text[1:] for i, text in texts.items() if text.startswith(b" ") and text.strip()}
    # A list of words may have one that starts with a space, but then it is spelled with that space.
    has_marks = any(not (tokenizer.token(i) or "").startswith(" ") for i in spaced)
    return {i: text.decode("utf-8", "surrogateescape") for i, text in (spaced if has_marks else texts).items()}

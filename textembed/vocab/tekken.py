"""Mistral's `tekken.json`: tiktoken's ranks and a split pattern, with the special tokens numbered before the ranks."""

import binascii
from dataclasses import replace
from typing import Any

from textembed.engine.patterns import published as patterns
from textembed.engine.unicode import standins
from textembed.errors import UsageError, VocabularyError
from textembed.spec import Spec, Template
from textembed.vocab.checks import check_lengths, check_vocab, first_repeated, shown
from textembed.vocab.fields import Fields
from textembed.vocab.tiktoken_files import ranked_spec

# Files up to version 7 need not list their special tokens, and then have these.
_UNLISTED_VERSIONS = ("v1", "v2", "v3", "v7")
_UNLISTED_SPECIAL = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]"),
    *("[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]", "[PREFIX]", "[MIDDLE]"),
    *("[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
# Published files have 1,000. A file only states their number, so its size does not bound it.
MAX_SPECIAL_TOKENS = 100_000


def is_tekken(root: dict[str, Any]) -> bool:
    return isinstance(root.get("config"), dict) and isinstance(root.get("vocab"), list)


def from_tekken(root: Fields) -> Spec:
    config = root.child("config")
    special = _special_tokens(root, config)
    # The file lists more ranks than the model has rows for.
    count = config.get("default_vocab_size", int) - len(special)
    entries = root.get("vocab", list)
    if not 0 < count <= len(entries):
        raise config.wrong("default_vocab_size", f"from {len(special) + 1:,} to {len(special) + len(entries):,}")
    tokens = [_token(entry, rank) for rank, entry in enumerate(entries[:count])]
    vocab = {token: id for id, token in enumerate([*special, *tokens])}
    if len(vocab) != len(special) + count:
        raise VocabularyError(f"it lists the token {shown(first_repeated([*special, *tokens]))} twice")
    check_vocab(vocab)
    check_lengths(vocab)
    ids = {token: vocab[token] for token in special}
    spec = ranked_spec(vocab, _pattern(config), ids)
    start = (ids["<s>"],) if "<s>" in ids else ()
    first: tuple[int | str, ...] = (*start, "A")
    return replace(
        spec,
        template=Template(first, (*first, *start, "B"), (0,) * len(first) + (1,) * len(first)),
        roles={role: token for role, token in _ROLES.items() if token in ids},
    )


def _special_tokens(root: Fields, config: Fields) -> list[str]:
    """In the order of their IDs."""
    named = list(_UNLISTED_SPECIAL)
    if root.has("special_tokens") or config.get("version", str) not in _UNLISTED_VERSIONS:
        root.get("special_tokens", list)
        named = []
        for rank, entry in enumerate(root.children("special_tokens")):
            if entry.get("rank", int) != rank:
                raise entry.wrong("rank", str(rank))
            if not entry.get("token_str", str):
                raise entry.wrong("token_str", "a token's text")
            named.append(entry.raw["token_str"])
    count = config.get("default_num_special_tokens", int)
    if not len(named) <= count <= MAX_SPECIAL_TOKENS:
        raise config.wrong("default_num_special_tokens", f"from {len(named):,} to {MAX_SPECIAL_TOKENS:,}")
    return named + [f"<SPECIAL_{id}>" for id in range(len(named), count)]


def _pattern(config: Fields) -> str:
    try:
        return patterns.resolve_pattern(config.get("pattern", str))
    except UsageError as error:
        raise VocabularyError(f"{config.path('pattern')}: {error}") from None


def _token(entry: Any, rank: int) -> str:
    try:
        if entry["rank"] == rank and (data := binascii.a2b_base64(entry["token_bytes"], strict_mode=True)):
            return standins.from_bytes(data)
    except KeyError, TypeError, ValueError:
        pass
    raise VocabularyError(f"vocab[{rank}] should have the rank {rank}, and token_bytes in base64")

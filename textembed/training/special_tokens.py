"""The special tokens of a new vocabulary, and the markers that it puts around each document."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal

from textembed.errors import UsageError
from textembed.formats.checks import shown
from textembed.spec import AddedToken, Spec

Markers = Literal["none", "start-end", "bert"]

MARKERS = {"none": (), "start-end": ("[START]", "[END]"), "bert": ("[CLS]", "[SEP]")}
UNKNOWN_NAMES = ("[unk]", "<unk>", "<|unk|>")


def list_special_tokens(asked: Iterable[str], markers: Markers, *, first: Iterable[str] = ()) -> list[str]:
    """Each token once, in the order of their IDs: `first`, those asked for, then the markers."""
    if markers not in MARKERS:
        raise UsageError(f"the markers are none, start-end or bert, not {markers!r}")
    tokens = list(dict.fromkeys([*first, *([asked] if isinstance(asked, str) else asked), *MARKERS[markers]]))
    for token in tokens:
        if not token or any("\ud800" <= character <= "\udfff" for character in token):
            raise UsageError(f"a special token is some text, such as [MASK], not {shown(token)}")
    return tokens


def with_special_tokens(spec: Spec, special: Collection[str], markers: Markers) -> Spec:
    """`spec` with these tokens of its model marked as special, and with the markers' template."""
    vocab = spec.model.vocab
    added = {token.content: token for token in spec.added_tokens}
    for token in special:
        added[token] = replace(added[token], special=True) if token in added else AddedToken(vocab[token], token)
    template = spec.template
    if markers != "none":
        start, end = (vocab[token] for token in MARKERS[markers])
        second = ("B", end) if markers == "bert" else (start, "B", end)
        template = replace(
            template,
            single=(start, "A", end),
            pair=(start, "A", end, *second),
            pair_types=(0, 0, 0) + (1,) * len(second),
        )
    return replace(spec, added_tokens=tuple(sorted(added.values(), key=lambda token: token.id)), template=template)

"""The special tokens of a new vocabulary, and the markers that it puts around each document."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import count, islice
from typing import Literal

from textembed.errors import UsageError, option
from textembed.spec import MAX_VOCABULARY_SIZE, USUAL_NAMES, AddedToken, Spec
from textembed.vocab.checks import shown

Markers = Literal["none", "start-end", "bert"]

MARKERS = {"none": (), "start-end": ("[START]", "[END]"), "bert": ("[CLS]", "[SEP]")}
UNKNOWN_NAMES = ("[unk]", "<unk>", "<|unk|>")


def asked_roles(bos: str | None, eos: str | None, pad: str | None) -> dict[str, str]:
    roles = {"bos_token": bos, "eos_token": eos, "pad_token": pad}
    return {role: token for role, token in roles.items() if token is not None}


def list_special_tokens(
    asked: Iterable[str],
    markers: Markers,
    roles: Mapping[str, str],
    *,
    first: Iterable[str] = (),
    reserve: int = 0,
    taken: Collection[str] = (),
) -> list[str]:
    """Each token once, in the order of their IDs: `first`, those asked for, those with roles, then the markers.

    Last come `reserve` spare ones, with names that are not `taken`.
    """
    if not 0 <= reserve < MAX_VOCABULARY_SIZE:
        raise UsageError(f"{option('reserve')} is from 0 to {MAX_VOCABULARY_SIZE - 1:,}, not {reserve:,}")
    if markers not in MARKERS:
        raise UsageError(f"the markers are none, start-end or bert, not {markers!r}")
    asked = [asked] if isinstance(asked, str) else asked
    tokens = list(dict.fromkeys([*first, *asked, *roles.values(), *_marker_tokens(markers, roles)]))
    for token in tokens:
        if not token or any("\ud800" <= character <= "\udfff" for character in token):
            raise UsageError(f"a special token is some text, such as [MASK], not {shown(token)}")
    names = map("<|reserved_{}|>".format, count())
    return [*tokens, *islice((name for name in names if name not in taken and name not in tokens), reserve)]


def find_unknown(special: Iterable[str]) -> str | None:
    return next((token for token in special if token.lower() in UNKNOWN_NAMES), None)


def _marker_tokens(markers: Markers, roles: Mapping[str, str]) -> list[str]:
    return [roles.get(role, usual) for role, usual in zip(("bos_token", "eos_token"), MARKERS[markers], strict=False)]


def with_special_tokens(spec: Spec, special: Collection[str], markers: Markers, roles: Mapping[str, str]) -> Spec:
    """`spec` with these tokens of its model marked as special, their roles, and the markers' template."""
    vocab = spec.model.vocab
    added = {token.content: token for token in spec.added_tokens}
    for token in special:
        added[token] = replace(added[token], special=True) if token in added else AddedToken(vocab[token], token)
    template = spec.template
    if markers != "none":
        start, end = (vocab[token] for token in _marker_tokens(markers, roles))
        second = ("B", end) if markers == "bert" else (start, "B", end)
        template = replace(
            template,
            single=(start, "A", end),
            pair=(start, "A", end, *second),
            pair_types=(0, 0, 0) + (1,) * len(second),
        )
    # A role that no token had is open again to a new token with a usual name.
    kept = {
        role: token for role, token in spec.roles.items() if token or set(special).isdisjoint(USUAL_NAMES.get(role, ()))
    }
    added_tokens = tuple(sorted(added.values(), key=lambda token: token.id))
    return replace(spec, added_tokens=added_tokens, template=template, roles={**kept, **roles})

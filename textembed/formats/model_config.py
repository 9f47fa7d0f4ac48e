"""What a model's `tokenizer_config.json` adds to its vocabulary file."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from textembed.errors import VocabularyError
from textembed.formats.checks import check_vocab, shown
from textembed.formats.fields import Fields, parse_json
from textembed.formats.tokenizer_json.added_tokens import read_added_token
from textembed.spec import Spec, Template


def read_config(texts: Sequence[str]) -> Fields:
    """`tokenizer_config.json` comes last; `added_tokens.json` and `special_tokens_map.json` may precede it."""
    *older, config = texts or ["{}"]
    settings = _parsed(config, "tokenizer_config.json")
    if not older or settings.has("added_tokens_decoder"):
        return settings
    added = _parsed(older[0], "added_tokens.json")
    for text in older[1:]:
        settings.raw |= _parsed(text, "special_tokens_map.json").raw
    named = [value for key, value in settings.raw.items() if key.endswith("_token")]
    named += settings.get("additional_special_tokens", list, [])
    special = [token.get("content") if isinstance(token, dict) else token for token in named]
    settings.raw["added_tokens_decoder"] = {
        str(added.get(token, int)): {"content": token, "special": token in special} for token in added.raw
    }
    return settings


def _parsed(text: str, name: str) -> Fields:
    try:
        return Fields(parse_json(text), name)
    except VocabularyError as error:
        raise VocabularyError(f"{name}: {error}") from None


def config_class(config: Fields, known: Collection[str]) -> str | None:
    """The class of `transformers` that reads the file, such as "Bert". One that is not `known` is refused."""
    name = config.get("tokenizer_class", str, None)
    if name is None:
        return None
    kind = name.removesuffix("Fast").removesuffix("Tokenizer")
    if kind not in known:
        raise VocabularyError(f"it is meant for {shown(name)}, whose rules it does not hold; use a tokenizer.json")
    return kind


def with_roles(spec: Spec, config: Fields) -> Spec:
    """Take the roles of tokens, the sides and the chat templates."""
    named = {role: _named_token(spec, config, role) for role in ("bos_token", "eos_token", "pad_token", "unk_token")}
    template = config.raw.get("chat_template")
    templates = (
        {"default": template}
        if isinstance(template, str)
        else {each.get("name", str): each.get("template", str) for each in config.children("chat_template")}
    )
    return replace(
        spec,
        roles={**spec.roles, **{role: token for role, token in named.items() if token}},
        pad_side=config.choice("padding_side", ("left", "right"), spec.pad_side),
        truncate_side=config.choice("truncation_side", ("left", "right"), spec.truncate_side),
        chat_templates=templates or spec.chat_templates,
    )


def with_added_tokens(spec: Spec, config: Fields) -> Spec:
    if not config.has("added_tokens_decoder"):
        return spec
    listed = config.child("added_tokens_decoder")
    tokens = {token.content: token for token in spec.added_tokens}
    for key in listed.raw:
        if not (key.isdecimal() and len(key) < 10):
            raise VocabularyError(f"{listed.where} has the key {shown(key)}, which is not an ID")
        token = read_added_token(listed.child(key), int(key))
        if not token.content or spec.model.vocab.get(token.content, token.id) != token.id:
            raise VocabularyError(f"{listed.where} and the vocabulary disagree about {shown(token.content)}")
        tokens.setdefault(token.content, token)
    check_vocab({**spec.model.vocab, **{token.content: token.id for token in tokens.values()}})
    return replace(spec, added_tokens=tuple(tokens.values()))


def with_markers(spec: Spec, config: Fields, *, starts: bool = False) -> Spec:
    """Take `add_bos_token`, which is `starts` unless the file says otherwise, and `add_eos_token`."""
    before = _marker(spec, config, "bos", "<s>", wanted=starts)
    after = _marker(spec, config, "eos", "</s>", wanted=False)
    if not before and not after:
        return spec
    first: tuple[int | str, ...] = (*before, "A", *after)
    second: tuple[int | str, ...] = (*before, "B", *after)
    return replace(spec, template=Template(first, first + second, (0,) * len(first) + (1,) * len(second)))


def _marker(spec: Spec, config: Fields, role: str, usual: str, *, wanted: bool) -> tuple[int, ...]:
    if not config.get(f"add_{role}_token", bool, wanted):
        return ()
    id = _id_of(spec, _named_token(spec, config, f"{role}_token") or usual)
    if id is None:
        raise VocabularyError(f"{config.path(f'add_{role}_token')} asks for a token that the vocabulary lacks")
    return (id,)


def _named_token(spec: Spec, config: Fields, key: str) -> str | None:
    is_object = isinstance(config.raw.get(key), dict)
    token = config.child(key).get("content", str) if is_object else config.get(key, str, None)
    return token if token and _id_of(spec, token) is not None else None


def _id_of(spec: Spec, token: str) -> int | None:
    return next((added.id for added in spec.added_tokens if added.content == token), spec.model.vocab.get(token))

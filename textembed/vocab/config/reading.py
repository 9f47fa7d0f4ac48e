"""The settings that a model keeps beside its vocabulary, gathered from its files as transformers gathers them."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from textembed.errors import InputError, VocabularyError
from textembed.spec import STANDARD_ROLES, AddedToken
from textembed.support.files import decode_text
from textembed.vocab.checks import check_text, shown
from textembed.vocab.config.classes import CLASS_OF_TYPE, CLASSES, READ_AS_IS, READ_AS_IS_BY_DEFAULT
from textembed.vocab.fields import Fields, parse_json
from textembed.vocab.tokenizer_json.added_tokens import read_added_token

CONFIG = "tokenizer_config.json"
DEFAULT_TEMPLATE, OTHER_TEMPLATES = "chat_template.jinja", "additional_chat_templates/"


class Settings(Fields):
    """An object with the keys of `tokenizer_config.json`."""

    def roles(self) -> dict[str, AddedToken | None]:
        """The tokens that it names, by role. Their IDs mean nothing."""
        roles = {role: _special(self, role) for role in STANDARD_ROLES if role in self.raw}
        if isinstance(self.raw.get("extra_special_tokens"), dict):
            extra = self.child("extra_special_tokens")
            roles |= {check_text(role): _special(extra, role) for role in extra.raw}
        return roles

    def chat_templates(self) -> dict[str, str]:
        if isinstance(self.raw.get("chat_template"), list):
            return {each.get("name", str): each.get("template", str) for each in self.children("chat_template")}
        if isinstance(self.raw.get("chat_template"), dict):
            named = self.child("chat_template")
            return {check_text(name): named.get(name, str) for name in named.raw}
        return {"default": self.get("chat_template", str)} if self.has("chat_template") else {}


class ModelConfig(Settings):
    """All of a model's settings files, which `files` holds by name. There may be none."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(_parsed(files, CONFIG).raw, CONFIG)
        self.names_tokens = not files.keys().isdisjoint((CONFIG, "special_tokens_map.json", "added_tokens.json"))
        # Older releases of transformers saved the tokens in two files of their own.
        self.is_older = "added_tokens_decoder" not in self.raw
        self._older_tokens = _parsed(files if self.is_older else {}, "added_tokens.json")
        if self.is_older:
            self._take_special_tokens(_parsed(files, "special_tokens_map.json"))
        if templates := _template_files(files):
            self.raw["chat_template"] = templates

        model = _model_settings(files)
        self.model_type = model.get("model_type", str, None)
        self.class_name = self.get("tokenizer_class", str, None) or model.get("tokenizer_class", str, None)
        if self.class_name:
            self.known_class = CLASSES.get(self.class_name.removesuffix("Fast").removesuffix("Tokenizer"))
        else:
            self.known_class = CLASSES.get(CLASS_OF_TYPE.get(self.model_type, ""))
        # Whether release 5 passes over the class that release 4 uses, so that its rules are in doubt.
        self.is_class_disputed = self.model_type in READ_AS_IS or (
            not self.class_name and self.model_type in READ_AS_IS_BY_DEFAULT
        )

    def _take_special_tokens(self, special: Fields) -> None:
        key = "additional_special_tokens"
        self.raw |= special.raw | {key: self.get(key, list, []) + special.get(key, list, [])}

    def family(self, readable: Collection[str]) -> str | None:
        """For a file that does not hold its own rules: whose it follows, such as "Bert". Others are refused."""
        if self.known_class and self.known_class.family in readable:
            return self.known_class.family
        if name := self.class_name or self.model_type:
            raise VocabularyError(f"it is meant for {shown(name)}, whose rules it does not hold; use a tokenizer.json")
        return None

    def roles(self) -> dict[str, AddedToken | None]:
        usual = self.known_class.roles if self.known_class else {}
        return {role: AddedToken(0, token) for role, token in usual.items()} | super().roles()

    def role(self, role: str, usual: str) -> str:
        token = self.roles().get(role)
        return token.content if token else usual

    def special_tokens(self) -> list[AddedToken]:
        """Those with a role, then the others: the order in which they get IDs if the vocabulary lacks them."""
        roles = self.roles()
        tokens = [roles.pop(role, None) for role in STANDARD_ROLES]
        for key in "additional_special_tokens", "extra_special_tokens":
            if isinstance(self.raw.get(key), list):
                listed = Fields({str(at): token for at, token in enumerate(self.raw[key])}, self.path(key))
                tokens += [_special(listed, at) for at in listed.raw]
        return [token for token in (*tokens, *roles.values()) if token]

    def added_tokens(self) -> list[AddedToken]:
        """Those that are listed with an ID, in that order."""
        special = {token.content for token in self.special_tokens()}
        tokens = [
            AddedToken(self._older_tokens.get(text, int), check_text(text), text in special, text not in special)
            for text in self._older_tokens.raw
        ]
        listed = Fields(self.get("added_tokens_decoder", dict, {}), self.path("added_tokens_decoder"))
        for key in listed.raw:
            if not (key.isdecimal() and len(key) < 10):
                raise VocabularyError(f"{listed.where} has the key {shown(key)}, which is not an ID")
            tokens.append(_read_token(listed.child(key), int(key), special=False))
        return sorted((token for token in tokens if token.content), key=lambda token: token.id)


def _special(node: Fields, key: str) -> AddedToken | None:
    if isinstance(node.raw.get(key), dict):
        token = replace(_read_token(node.child(key), 0, special=True), special=True)
    else:
        token = AddedToken(0, node.get(key, str, ""))
    return token if token.content else None


def _read_token(node: Fields, id: int, *, special: bool) -> AddedToken:
    """Unlike a `tokenizer.json`, a config need not say whether a token is `special`."""
    return read_added_token(Fields({"special": special} | node.raw, node.where), id)


def _template_files(files: Mapping[str, bytes]) -> dict[str, str]:
    names = {DEFAULT_TEMPLATE: "default"}
    names |= {file: file.removeprefix(OTHER_TEMPLATES).removesuffix(".jinja") for file in files if "/" in file}
    return {name: _text(files, file).replace("\r\n", "\n") for file, name in names.items() if file in files}


def _model_settings(files: Mapping[str, bytes]) -> Fields:
    """Many programs have a `config.json`. One that is no model's is passed over, even if it is not valid."""
    if b'"model_type"' in files.get("config.json", b""):
        return _parsed(files, "config.json")
    with contextlib.suppress(VocabularyError):
        return _parsed(files, "config.json")
    return Fields({})


def _parsed(files: Mapping[str, bytes], name: str) -> Fields:
    if name not in files:
        return Fields({}, name)
    text = _text(files, name)
    try:
        content: Any = parse_json(text)
    except VocabularyError as error:
        raise VocabularyError(f"{name}: {error}") from None
    return Fields(content, name)


def _text(files: Mapping[str, bytes], name: str) -> str:
    try:
        return decode_text(files[name], name)
    except InputError:
        raise VocabularyError(f"{name} is not UTF-8 text") from None

"""Apply a model's config to the spec of its vocabulary file, as transformers 4.57 and 5 both do.

Where the two differ, a `tokenizer.json` stands as it is. docs/vocabularies.md lists those cases.
"""

from contextlib import suppress
from dataclasses import replace

from textembed import spec as specs
from textembed.engine.normalizers import kinds
from textembed.errors import VocabularyError
from textembed.spec import STANDARD_ROLES, AddedToken, Spec, Template
from textembed.vocab.checks import check_vocab, shown
from textembed.vocab.config.reading import ModelConfig, Settings
from textembed.vocab.sentencepiece_models import decoders_for_spaces, without_sentencepiece

_SIDES = ("left", "right")
# For translation models: the language that is assumed, and whether its code comes before the text.
_LANGUAGES = {"Nllb": ("eng_Latn", True), "MBart50": ("en_XX", True), "MBart": ("en_XX", False)}


def configure_tokenizer_json(spec: Spec, config: ModelConfig, stored: Settings) -> Spec:
    """`stored` has the settings that the file itself holds, which give way to the model's."""
    if known := config.known_class:
        is_disputed = config.is_class_disputed or (known.family == "Llama" and spec.is_byte_level)
        if is_disputed or not config.names_tokens:
            # The class brings only those of its usual tokens that the file has.
            roles = {role: token for role, token in known.roles.items() if spec.token_id(token) is not None}
            known = known._replace(roles=roles)
        config.known_class = known._replace(family="PreTrained", pad_side="right") if is_disputed else known
    return _with_roles(_with_rules(_with_added_tokens(spec, config), config), config, stored)


def configure_sentencepiece(spec: Spec, config: ModelConfig) -> Spec:
    family = config.family(("Llama", "Gemma"))
    spec = configure(spec, config, starts=family is not None)
    spec = _with_llama_prefix(spec, config) if family == "Llama" else spec
    if any(token.normalized for token in config.added_tokens()):
        # transformers converts the model, and then looks for such a token with the "▁" that it puts before any text.
        with suppress(VocabularyError):
            return without_sentencepiece(spec)
    return spec


def configure(spec: Spec, config: ModelConfig, *, starts: bool = False, keeps_ids: bool = False) -> Spec:
    """For any other file. `starts` stands in for `add_bos_token`; with `keeps_ids`, added tokens may leave gaps."""
    _check_added_tokens(spec, config)
    spec = _with_roles(_with_added_tokens(spec, config, keeps_ids=keeps_ids), config, Settings({}))
    before = _marker(spec, config, "bos", "<s>", wanted=starts)
    after = _marker(spec, config, "eos", "</s>", wanted=False)
    if not before and not after:
        return spec
    first: tuple[int | str, ...] = (*before, "A", *after)
    second: tuple[int | str, ...] = (*before, "B", *after)
    return replace(spec, template=Template(first, first + second, (0,) * len(first) + (1,) * len(second)))


def _marker(spec: Spec, config: ModelConfig, role: str, usual: str, *, wanted: bool) -> tuple[int, ...]:
    if not config.get(f"add_{role}_token", bool, wanted):
        return ()
    id = spec.token_id(config.role(f"{role}_token", usual))
    if id is None:
        raise VocabularyError(f"{config.path(f'add_{role}_token')} asks for a token that the vocabulary lacks")
    return (id,)


# Tokens


def _check_added_tokens(spec: Spec, config: ModelConfig) -> None:
    listed = {token.content: token.id for token in config.added_tokens()}
    for text in (text for text, id in listed.items() if spec.model.vocab.get(text, id) != id):
        raise VocabularyError(f"the config's added tokens and the vocabulary disagree about {shown(text)}")
    if listed:
        check_vocab({**spec.model.vocab, **listed})


def _with_added_tokens(spec: Spec, config: ModelConfig, *, keeps_ids: bool = False) -> Spec:
    """A token that the vocabulary lacks takes the next ID, whichever the config gives it."""
    tokens = {token.content: token for token in spec.added_tokens}
    size = spec.size

    def add(token: AddedToken, given_id: int | None = None) -> None:
        nonlocal size
        earlier = tokens.get(token.content)
        id = earlier.id if earlier else spec.model.vocab.get(token.content, size if given_id is None else given_id)
        tokens[token.content] = replace(token, id=id, special=token.special or bool(earlier and earlier.special))
        size = max(size, id + 1)

    for token in config.added_tokens():
        # added_tokens.json has no flags, so it does not overrule any.
        if not (config.is_older and token.content in tokens):
            add(token, token.id if keeps_ids else None)
    with_role = {token.content for token in config.roles().values() if token}
    for token in config.special_tokens():
        if token.content not in tokens:
            add(token)
        elif token.content in with_role:
            tokens[token.content] = replace(tokens[token.content], special=True)
    if size > specs.MAX_VOCABULARY_SIZE:
        raise VocabularyError(f"with its added tokens, it has more than {specs.MAX_VOCABULARY_SIZE:,} IDs")
    return replace(spec, added_tokens=tuple(tokens.values()))


def _with_roles(spec: Spec, config: ModelConfig, stored: Settings) -> Spec:
    """Take the roles of tokens, the sides and the chat templates."""
    known = config.known_class
    # Nothing is left to guess where the class is known.
    roles: dict[str, str | None] = dict.fromkeys(STANDARD_ROLES) if known else dict(spec.roles)
    # Release 5 saves a model's own roles, such as image_token, beside the standard ones.
    for key, text in config.raw.items():
        if key.isidentifier() and key.endswith("_token") and isinstance(text, str) and spec.token_id(text) is not None:
            roles[key] = text
    for role, token in (stored.roles() | config.roles()).items():
        if token is None or spec.token_id(token.content) is not None:
            roles[role] = token.content if token else None

    def side(key: str, usual: specs.Side) -> specs.Side:
        chosen: specs.Side = config.choice(key, _SIDES, stored.choice(key, _SIDES, usual))
        return chosen

    return replace(
        spec,
        roles=roles,
        pad_side=side("padding_side", known.pad_side if known and not config.is_class_disputed else "right"),
        truncate_side=side("truncation_side", "right"),
        chat_templates=config.chat_templates() or stored.chat_templates(),
    )


# Rules


def _with_rules(spec: Spec, config: ModelConfig) -> Spec:
    """A class overwrites a few settings of the pipeline with the config's, or else with its own defaults."""
    family = config.known_class.family if config.known_class else ""
    match family, spec.normalizers, spec.pre_tokenizers:
        case "Bert" | "MPNet", (kinds.BertNormalizer() as normalizer,), _:
            return replace(spec, normalizers=(bert_normalizer(config, normalizer),))
        case "GPT2" | "GPTNeoX" | "Roberta" | "Deberta" | "Whisper", _, (specs.ByteLevel() as step,):
            adds = config.get("add_prefix_space", bool, False)
            if family == "Roberta" and spec.template.trim_offsets:
                spec = replace(spec, template=replace(spec.template, add_prefix_space=adds))
            return replace(spec, pre_tokenizers=(replace(step, add_prefix_space=adds),))
        case "Llama", _, _ if config.has("add_prefix_space"):
            return _with_llama_prefix(spec, config)
        case _ if family in _LANGUAGES:
            return _with_language(spec, config, *_LANGUAGES[family])
    return spec


def bert_normalizer(config: ModelConfig, base: kinds.BertNormalizer, *, lowercase: bool = True) -> kinds.BertNormalizer:
    return replace(
        base,
        handle_chinese_chars=config.get("tokenize_chinese_chars", bool, True),
        strip_accents=config.get("strip_accents", bool, None),
        lowercase=config.get("do_lower_case", bool, lowercase),
    )


def _with_llama_prefix(spec: Spec, config: ModelConfig) -> Spec:
    """sentencepiece puts "▁" before any text. Unless `legacy`, text that has a space there already gets none."""
    adds = config.get("add_prefix_space", bool, True)
    if adds and config.get("legacy", bool, True):
        return spec
    spaces = specs.Metaspace(prepend_scheme="first" if adds else "never", split=False)
    decoders = decoders_for_spaces(spec.model, has_prefix=adds)
    return replace(spec, normalizers=(), pre_tokenizers=(spaces,), decoders=decoders)


def _with_language(spec: Spec, config: ModelConfig, usual: str, is_first: bool) -> Spec:
    language, end = spec.token_id(config.get("src_lang", str, usual)), spec.token_id(config.role("eos_token", "</s>"))
    if language is None or end is None:
        raise config.wrong("src_lang", "a language that the vocabulary has a token for")
    is_first = is_first and not config.get("legacy_behaviour", bool, False)
    before, after = ((language,), (end,)) if is_first else ((), (end, language))
    return replace(spec, template=Template((*before, "A", *after), (*before, "A", "B", *after), (0,) * 4))

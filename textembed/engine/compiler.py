"""Compile a spec to tables, stage by stage. This runs once per vocabulary; after that the cache has the tables."""

from dataclasses import fields

from textembed import spec as specs
from textembed.engine.cuts.compiling import compile_cuts
from textembed.engine.decoding.compiling import compile_decoder
from textembed.engine.models.compiling import Seams, compile_model, compile_tokens
from textembed.engine.models.loading import BpeTables, ModelTables
from textembed.engine.normalizers import kinds
from textembed.engine.normalizers.compiling import compile_normalizers
from textembed.engine.pretokenizers.compiling import compile_pretokenizer
from textembed.engine.tables import Tables, TextTables


def compile_spec(spec: specs.Spec) -> Tables:
    tokens = compile_tokens(spec)
    model, seams = compile_model(spec, tokens)
    text = compile_text_stages(spec, seams)
    template = spec.template
    middle = template.single.index("A")
    roles = specs.find_roles(spec)
    role_ids = {role: spec.token_id(token) for role, token in roles.items()}
    return Tables(
        text.pretokenizer,
        text.cuts,
        tokens,
        model,
        compile_decoder(spec, tokens, text.pretokenizer.normalizers),
        quiet_places=compile_cuts(spec, text.pretokenizer, None, quiet=True)
        if _divides_phrases(spec, model)
        else [None, None],
        size=spec.size,
        byte_level=spec.is_byte_level,
        fingerprint=tokens.fingerprint(spec.size),
        start_id=role_ids.get("bos_token"),
        end_id=role_ids.get("eos_token"),
        pad_id=role_ids.get("pad_token"),
        roles=roles,
        pad_side=spec.pad_side,
        truncate_side=spec.truncate_side,
        chat_templates=dict(spec.chat_templates),
        added=[(token.id, token.content) for token in spec.added_tokens],
        special_ids=[token.id for token in spec.added_tokens if token.special],
        markers=(list(map(int, template.single[:middle])), list(map(int, template.single[middle + 1 :]))),
        pair=list(zip(template.pair, template.pair_types, strict=True)),
        trims_offsets=template.trim_offsets,
        offsets_keep_prefix=template.add_prefix_space,
        stages=_describe(spec),
    )


def compile_text_stages(spec: specs.Spec, seams: Seams | None = None) -> TextTables:
    pretokenizer = compile_pretokenizer(spec, compile_normalizers(spec.normalizers))
    return TextTables(pretokenizer, compile_cuts(spec, pretokenizer, seams))


def _divides_phrases(spec: specs.Spec, model: ModelTables) -> bool:
    """Whether tokens span words, and the model sees the text as it is written, at least where that is ASCII."""
    return (
        isinstance(model, BpeTables)
        and model.early is not None
        and spec.pre_tokenizers[-1:] == (specs.ByteLevel(use_regex=False),)
        and all(isinstance(step, kinds.CharacterRule) and step.name.startswith("NF") for step in spec.normalizers)
    )


def _describe(spec: specs.Spec) -> list[tuple[str, str]]:
    stages = {"normalizer": spec.normalizers, "pre-tokenizer": spec.pre_tokenizers, "model": [spec.model]}
    return [(stage, _summary(step)) for stage, steps in (stages | {"decoder": spec.decoders}).items() for step in steps]


def _summary(step: kinds.Normalizer | specs.PreTokenizer | specs.TokenizerModel | specs.Decoder) -> str:
    details = []
    for field in fields(step):
        value = getattr(step, field.name)
        if isinstance(value, specs.Pattern):
            details.append(value.text if value.is_regex else repr(value.text))
        elif field.name == "merges" and value is not None:
            details.append(f"{len(value):,} merges")
        elif isinstance(value, str | int) and value != field.default and field.name != "name":
            details.append(f"{field.name}={value!r}")
    name = getattr(step, "name", type(step).__name__)
    return f"{name}({', '.join(details)})" if details else name

"""Compile a spec to tables, stage by stage. This runs once per vocabulary; after that the cache has the tables."""

from dataclasses import fields

from textembed import spec as specs
from textembed.engine.cuts.compiling import compile_cuts
from textembed.engine.decoding.compiling import compile_decoder
from textembed.engine.models.compiling import compile_model
from textembed.engine.pretokenizers.compiling import compile_pretokenizer
from textembed.engine.roles import find_roles
from textembed.engine.tables import Tables


def compile_spec(spec: specs.Spec) -> Tables:
    tables = Tables()
    seams = compile_model(spec, tables)
    compile_pretokenizer(spec, tables)
    compile_cuts(spec, tables, seams)
    compile_decoder(spec, tables)
    middle = spec.template.single.index("A")
    roles = find_roles(spec)
    role_ids = {role: spec.token_id(token) for role, token in roles.items()}
    tables.settings |= {
        "size": spec.size,
        "byte_level": spec.is_byte_level,
        "fingerprint": tables.fingerprint(spec.size),
        "start_id": role_ids.get("bos_token"),
        "end_id": role_ids.get("eos_token"),
        "pad_id": role_ids.get("pad_token"),
        "roles": roles,
        "pad_side": spec.pad_side,
        "truncate_side": spec.truncate_side,
        "chat_templates": dict(spec.chat_templates),
        "added": [[token.id, token.content, token.special] for token in spec.added_tokens],
        "markers": [list(spec.template.single[:middle]), list(spec.template.single[middle + 1 :])],
        "pair": [list(item) for item in zip(spec.template.pair, spec.template.pair_types, strict=True)],
        "stages": _describe(spec),
    }
    return tables


def _describe(spec: specs.Spec) -> list[tuple[str, str]]:
    """Each stage and its settings, for people to read."""
    stages = {"normalizer": spec.normalizers, "pre-tokenizer": spec.pre_tokenizers, "model": [spec.model]}
    return [(stage, _summary(step)) for stage, steps in (stages | {"decoder": spec.decoders}).items() for step in steps]


def _summary(step: specs.Normalizer | specs.PreTokenizer | specs.Model | specs.Decoder) -> str:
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

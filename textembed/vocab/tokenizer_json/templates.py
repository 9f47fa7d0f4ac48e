"""The post-processor, both ways."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from textembed.errors import VocabularyError
from textembed.spec import Spec, Template
from textembed.vocab.fields import Fields
from textembed.vocab.tokenizer_json.components import flatten, lacking

Items = list[tuple[int | str, int]]  # (a token's ID, "A" or "B"; its type ID)


def bert_template(cls: int, sep: int) -> Template:
    return Template((cls, "A", sep), (cls, "A", sep, "B", sep), (0, 0, 0, 1, 1))


def roberta_template(cls: int, sep: int) -> Template:
    return Template((cls, "A", sep), (cls, "A", sep, sep, "B", sep), (0,) * 6)


def read_template(root: Fields) -> Template:
    template, offsets = Template(), {}
    for node in flatten(root, "post_processor", "processors"):
        kind = node.get("type", str)
        if kind in ("ByteLevel", "RobertaProcessing") and node.get("trim_offsets", bool, True):
            offsets = {"trim_offsets": True, "add_prefix_space": node.get("add_prefix_space", bool, True)}
        markers = _read_markers(node, kind)
        if markers != Template():
            if template != Template():
                raise VocabularyError("it has two post-processors that add markers; textembed runs only one")
            template = markers
    return replace(template, **offsets)  # type: ignore[arg-type]


def _read_markers(node: Fields, kind: str) -> Template:
    if kind == "ByteLevel":
        return Template()
    if kind in ("BertProcessing", "RobertaProcessing"):
        make = bert_template if kind == "BertProcessing" else roberta_template
        return make(_read_named_id(node, "cls"), _read_named_id(node, "sep"))
    if kind != "TemplateProcessing":
        raise lacking("post_processor", kind)
    single, pair = _read_items(node, "single"), _read_items(node, "pair")
    if [item for item, _ in single if isinstance(item, str)] != ["A"]:
        raise node.wrong("single", "a template that holds the text A once")
    if sorted(item for item, _ in pair if isinstance(item, str)) != ["A", "B"]:
        raise node.wrong("pair", "a template that holds each of the texts A and B once")
    return Template(tuple(item for item, _ in single), *zip(*pair, strict=True))  # type: ignore[arg-type]


def _read_named_id(node: Fields, key: str) -> int:
    entry = node.get(key, list)
    if list(map(type, entry)) != [str, int]:
        raise node.wrong(key, "[token, ID]")
    return int(entry[1])


def _read_items(node: Fields, key: str) -> Items:
    items: Items = []
    for piece in node.children(key):
        if piece.has("Sequence"):
            piece = piece.child("Sequence")
            found = [piece.choice("id", ("A", "B"))]
        elif piece.has("SpecialToken"):
            piece = piece.child("SpecialToken")
            found = _read_ids(node.child("special_tokens").child(piece.get("id", str)))
        else:  # Schema 2.0 has no wrappers and no names.
            found = [piece.choice("seq", ("A", "B"))] if piece.has("seq") else _read_ids(piece)
        items += [(item, piece.get("type_id", int, 0)) for item in found]
    return items


def _read_ids(node: Fields) -> list[Any]:
    ids = node.get("ids", list)
    if not set(map(type, ids)) <= {int}:
        raise node.wrong("ids", "a list of IDs")
    return ids


def write_template(spec: Spec) -> dict[str, Any] | None:
    template = spec.template
    steps: list[dict[str, Any]] = []
    if template.trim_offsets:
        steps.append({"type": "ByteLevel", "add_prefix_space": template.add_prefix_space, "trim_offsets": True})
    if replace(template, trim_offsets=False, add_prefix_space=False) != Template():
        tokens = {id: token for token, id in spec.model.vocab.items()}
        steps.append(_write_markers(template, tokens | {token.id: token.content for token in spec.added_tokens}))
    if len(steps) > 1:
        return {"type": "Sequence", "processors": steps}
    return steps[0] if steps else None


def _write_markers(template: Template, tokens: Mapping[int, str]) -> dict[str, Any]:
    def piece(item: int | str, type_id: int = 0) -> dict[str, Any]:
        if isinstance(item, str):
            return {"Sequence": {"id": item, "type_id": type_id}}
        return {"SpecialToken": {"id": tokens[item], "type_id": type_id}}

    markers = sorted({item for item in template.single + template.pair if isinstance(item, int)})
    return {
        "type": "TemplateProcessing",
        "single": list(map(piece, template.single)),
        "pair": list(map(piece, template.pair, template.pair_types, strict=False)),
        "special_tokens": {tokens[id]: {"id": tokens[id], "ids": [id], "tokens": [tokens[id]]} for id in markers},
    }

"""Roles, sides and chat templates, both ways, under the keys that `tokenizer_config.json` has for them.

`tokenizers` refuses a file with an unknown key at its top, and passes over one in `model`. So that is where they go.
"""

from collections.abc import Mapping
from typing import Any

from textembed.spec import STANDARD_ROLES, Spec
from textembed.vocab.fields import Fields

KEY = "tokenizer_config"


def read_settings(root: Fields) -> dict[str, Any]:
    """Ours, schema 2.0's roles, and the pad token and sides of any stored padding and truncation."""
    settings: dict[str, Any] = {}
    for section in filter(root.has, ("padding", "truncation")):
        settings[f"{section}_side"] = root.child(section).get("direction", str, "right").lower()
    if root.has("padding") and root.child("padding").has("pad_token"):
        settings["pad_token"] = root.child("padding").get("pad_token", str)
    return settings | root.get("role_to_token", dict, {}) | root.child("model").get(KEY, dict, {})


def write_settings(spec: Spec, roles: Mapping[str, str | None]) -> dict[str, Any]:
    """Only what differs from the defaults."""
    settings: dict[str, Any] = {role: roles[role] for role in STANDARD_ROLES if role in roles}
    if extra := {role: token for role, token in roles.items() if token and role not in STANDARD_ROLES}:
        settings["extra_special_tokens"] = extra
    sides = {"padding_side": spec.pad_side, "truncation_side": spec.truncate_side}
    settings |= {key: side for key, side in sides.items() if side != "right"}
    if list(spec.chat_templates) == ["default"]:
        settings["chat_template"] = spec.chat_templates["default"]
    elif spec.chat_templates:
        settings["chat_template"] = [{"name": name, "template": text} for name, text in spec.chat_templates.items()]
    return settings

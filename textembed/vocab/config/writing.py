"""Write the folder that transformers' `AutoTokenizer` opens: `tokenizer.json` and `tokenizer_config.json`."""

import json
from pathlib import Path
from typing import Any

from textembed.spec import ByteLevel, Spec, find_roles
from textembed.support.files import StrPath
from textembed.support.outputs import Outputs, check_file, check_folder, refuse_existing
from textembed.vocab.config.reading import CONFIG, DEFAULT_TEMPLATE, OTHER_TEMPLATES
from textembed.vocab.tokenizer_json import to_json
from textembed.vocab.tokenizer_json.settings import write_settings

# These would overrule the new files, or add to them.
_EARLIER_FILES = ("special_tokens_map.json", "added_tokens.json", DEFAULT_TEMPLATE, f"{OTHER_TEMPLATES}*.jinja")


def check_pretrained(folder: StrPath, *, force: bool = False) -> None:
    """Fail before any work if the folder may not be written."""
    check_folder(folder)
    refuse_existing(folder, force=force)
    for name in "tokenizer.json", CONFIG:
        check_file(Path(folder, name), force=force)


def write_pretrained(spec: Spec, folder: StrPath, *, force: bool = False) -> None:
    check_pretrained(folder, force=force)
    vocabulary = to_json(spec)
    config = json.dumps(_config(spec), ensure_ascii=False, indent=2) + "\n"
    with Outputs(force=force) as outputs:
        draft = outputs.folder(folder)
        (draft / "tokenizer.json").write_bytes(vocabulary.encode())
        (draft / CONFIG).write_bytes(config.encode())
        for pattern in _EARLIER_FILES:
            for path in Path(folder).glob(pattern):
                outputs.remove(path)


def _config(spec: Spec) -> dict[str, Any]:
    roles = find_roles(spec)
    # A model that takes no token types refuses them, and only BERT's kind takes them.
    has_types = "cls_token" in roles and len(spec.template.pair) > 2 and any(spec.template.pair_types)
    return {
        # This class takes tokenizer.json as it is, in release 4 and in release 5.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", *["token_type_ids"] * has_types, "attention_mask"],
        # Release 4 would switch it off otherwise.
        "add_prefix_space": any(isinstance(step, ByteLevel) and step.add_prefix_space for step in spec.pre_tokenizers),
        "clean_up_tokenization_spaces": False,
        **write_settings(spec, roles),
    }

"""Models' folders, made of a vocabulary file and settings."""

import json
import shutil


def make_folder(folder, vocabulary, name="tokenizer.json", config=None, **files):
    """`config` is tokenizer_config.json, and `model` is config.json. Text goes in a .jinja file."""
    folder.mkdir(parents=True, exist_ok=True)
    if vocabulary:
        shutil.copyfile(vocabulary, folder / name)
    for stem, content in ({"tokenizer_config": config} | files).items():
        if isinstance(content, str):
            (folder / f"{stem}.jinja").write_text(content, "utf-8")
        elif content is not None:
            (folder / f"{'config' if stem == 'model' else stem}.json").write_text(json.dumps(content))
    return folder


def listed(first_id, *tokens, **flags):
    """An `added_tokens_decoder`, in which "<|...|>" is special."""
    return {
        str(id): {"content": token, "special": token.startswith("<|"), "normalized": False, **flags}
        for id, token in enumerate(tokens, first_id)
    }


def settings_of(tokenizer):
    return (
        *(tokenizer.start_id, tokenizer.end_id, tokenizer.pad_id),
        *(tokenizer.pad_side, tokenizer.truncate_side, tokenizer.chat_templates),
    )

"""Small chat templates in the styles that models use, a vocabulary for each family, and Jinja as the reference."""

import json
import tempfile
from functools import cache
from pathlib import Path

import tokenizers
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from support.vocabularies import vocabulary_file
from textembed import Tokenizer

SPECIALS = ["<|open|>", "<|close|>", "<|user|>", "<|assistant|>", "<|call|>", "<|stop|>"]
ROLES = {"bos_token": "<|open|>", "eos_token": "<|stop|>"}
_folder = tempfile.TemporaryDirectory()

SIMPLE = (
    "{% for m in messages %}{{ '<|open|>' + m.role + '\n' + m.content + '<|close|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|open|>assistant\n' }}{% endif %}"
)
# Tools, reasoning, lists of parts, and text that is cut, joined and set between brackets.
FULL = """
{%- macro words(content) %}
    {%- if content is string %}{{ content }}
    {%- else %}{{ content | default([]) | map(attribute='text') | join }}{% endif %}
{%- endmacro %}
{%- for tool in tools or [] %}
    {{- '<|open|>tool ' ~ tool | tojson ~ '<|close|>' }}
{%- endfor %}
{%- for m in messages %}
    {{- '<|open|>' + m.role + '\n' }}
    {%- if m.reasoning_content %}{{ '<think>' + m.reasoning_content.strip() + '</think>' }}{% endif %}
    {{- words(m.content).split('</think>') | join('') | replace('\t', '') | trim }}
    {%- for call in m.tool_calls or [] %}
        {{- '<|call|>{}'.format(call.function.name) }}
        {%- if call.function.arguments is mapping %}
            {%- for name, value in call.function.arguments | items %}<{{ name }}>{{ value }}{% endfor %}
        {%- endif %}
    {%- endfor %}
    {{- '<|close|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|open|>assistant\n' }}{% endif %}
"""


@cache
def chat_vocabulary(family, template=SIMPLE, **flags):
    """A model's folder. `flags` are those of its special tokens, such as `rstrip`."""
    reference = tokenizers.Tokenizer.from_file(str(vocabulary_file(family)))
    options = {"normalized": False} | flags
    reference.add_special_tokens([tokenizers.AddedToken(token, special=True, **options) for token in SPECIALS])
    folder = Path(tempfile.mkdtemp(dir=_folder.name))
    reference.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **ROLES} | ({"chat_template": template} if template else {})
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@cache
def chat_tokenizer(family="gpt2", **options):
    return Tokenizer.load(chat_vocabulary(family, **options))


@cache
def reference_tokenizer(family="gpt2", **options):
    return tokenizers.Tokenizer.from_file(str(chat_vocabulary(family, **options) / "tokenizer.json"))


@cache
def _compiled(template):
    def raise_exception(message):
        raise TemplateError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, ensure_ascii=False, **options: json.dumps(
        value, ensure_ascii=ensure_ascii, **options
    )
    return environment.from_string(template, {"raise_exception": raise_exception})


def render_with_jinja(template, messages, tools=None, generation_prompt=False, **variables):
    messages = [{name: value for name, value in message.items() if value is not None} for message in messages]
    messages = [each | ({"reasoning_content": each["thinking"]} if "thinking" in each else {}) for each in messages]
    names = {"messages": messages, "tools": tools, "add_generation_prompt": generation_prompt}
    return _compiled(template).render(ROLES | names | variables)


def says(*texts):
    """A conversation in which the user and the assistant take turns."""
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


def trained(tokenizer, chat):
    """The text of each run of IDs that is trained on."""
    runs = []
    for at, id in enumerate(chat.ids):
        if chat.loss_mask[at]:
            runs += [[]] * (not at or not chat.loss_mask[at - 1])
            runs[-1].append(id)
    return [tokenizer.decode(run) for run in runs]

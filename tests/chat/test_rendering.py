"""Text is what Jinja's own sandbox makes of a template, and IDs are what tokenizers makes of that text."""

import dataclasses
import json
import pickle
from types import MappingProxyType

import numpy as np
import pytest

import textembed
from support.chat_templates import FULL, SIMPLE, chat_tokenizer, reference_tokenizer, render_with_jinja, says
from support.conversations import TOOLS, conversation
from support.vocabularies import JSON_FAMILIES, load
from textembed import Tokenizer
from textembed.errors import InputError, UsageError

EXPRESSIONS = [
    "none ~ true ~ 1.5 ~ [1, 'a', none] ~ {'k': (1,)} ~ missing",
    "messages | tojson ~ messages | tojson(indent=2) ~ messages | tojson(true, separators=(',', ':'), sort_keys=true)",
    "messages[0] ~ messages[-1].content[1:-1] ~ messages[9] ~ messages[::-1] ~ text[::-1] ~ both[3:12] ~ both[-2]",
    "'<a>' + text | safe + '&'",
    "(text | safe | trim) + '<' ~ (text | safe).strip() ~ text | e ~ (text | safe).replace('e', '<')",
    "both.split() ~ both.split('e', 1) ~ both.rsplit(' ', 1) ~ both.partition('a') ~ both.splitlines(true)",
    "both.strip() ~ both.lstrip('[ ') ~ both.rstrip(']\n') ~ both.removeprefix('[') ~ both.removesuffix(']')",
    "both.replace('', '-') ~ both.replace('e', 'E', 1) ~ both | replace(' ', 1) ~ both.split(sep='e')",
    "both | upper ~ both.title() ~ both | capitalize ~ both | indent(2, true) ~ both | center(40) ~ both | wordwrap(5)",
    "'%s=%5d' % (text, 3) ~ '{}|{k!r:>30}'.format(text, k=both) ~ '%s' | format(text) ~ '{a}'.format_map({'a': 1})",
    "', '.join(messages | map(attribute='role')) ~ messages | join('/', 'content') ~ [1, none] | join",
    "messages | selectattr('role', 'equalto', 'user') | list | length ~ [3, 1] | sort ~ [[1], [2]] | sum(start=[])",
    "7 // 2 ~ 7 % 4 ~ 2 ** 10 ~ 'ab' * 2 ~ 2 * [0] ~ (1 + 2 + 0.5) ~ ([1] + [2]) ~ -1 ~ '3' | int ~ 2.567 | round(2)",
    "text is string ~ messages is mapping ~ missing is defined ~ 1 is true ~ 1 is boolean ~ (1 if false) is undefined",
    "messages[0].items is defined ~ messages[0]['get']('role') ~ messages[0].keys() | list",
    "messages[0].pop is defined",
    "dict(a=1) ~ dict.fromkeys('ab', 0) ~ range(3) | list ~ text.__class__ ~ messages[0] | dictsort",
]
STATEMENTS = [
    "{% set x = 1 %}{% for m in messages %}{{ x }}{% set x = x + 1 %}{{ x }}{% endfor %}{{ x }}",
    "{% for m in messages %}{{ loop.index }}{{ loop.previtem }}{{ loop.nextitem }}"
    "{{ loop.last }}{{ loop.length }}{% endfor %}",
    "{% for m in messages %}{{ loop.revindex }}{{ loop.cycle('a', 'b') }}{{ loop.changed(m.role) }}{% endfor %}",
    "{% set n = namespace(on=true) %}{% for i in range(5) if n.on %}{{ loop.index }}{% set n.on = i < 1 %}{% endfor %}",
    "{% for i in range(6) %}{% if i == 1 %}{% continue %}{% elif i == 4 %}{% break %}{% endif %}{{ i }}{% endfor %}",
    "{% for i in missing %}x{% else %}none{% endfor %}{% for a, b in [(1, 2)] %}{{ b }}{% endfor %}",
    "{% for x in [[1, [2]], 3] recursive %}{{ loop(x) if x is iterable else x }}{% endfor %}",
    "{% macro f(a, b=2) %}{{ a }}{{ b }}{{ varargs }}{{ kwargs }}{% endmacro %}{{ f() }}{{ f(1, 3, 4, z=5) }}",
    "{% macro f(a) %}[{{ caller(a) }}]{% endmacro %}{% call(x) f(text) %}{{ x }}!{% endcall %}",
    "{% set x | trim %} {% for m in messages %} {{ m.content }} {% endfor %} {% endset %}{{ x | length }}{{ x[2:] }}",
    "{% filter upper %}a{{ text }}{% endfilter %}{% with a = 1 %}{{ a }}{% endwith %}{{ a }}"
    "{% raw %}{{ a }}{% endraw %}",
    "  {% if true %}\n a\r\n  {%+ endif %}\n{# note #}\n b\n",
    "{% set f = text.upper %}{{ f() }}{% set g = '<{}>'.format %}{{ g(text) }}{% set j = joiner() %}{{ j() }}{{ j() }}",
    "{% if false %}{{ text | no_such_filter }}{% endif %}fine",
]


@pytest.mark.parametrize("body", [*(f"{{{{ {each} }}}}" for each in EXPRESSIONS), *STATEMENTS])
def test_the_language_is_jinjas(body):
    template = "{% set text = messages[0].content %}{% set both = '[ a' + text + 'e ]' %}" + body
    messages = says(" the <té>a\n is\tready ", "🍵 & more")
    text = chat_tokenizer().encode_chat(messages, chat_template=template).text
    assert text == render_with_jinja(template, messages)


@pytest.mark.parametrize("flags", [{}, {"rstrip": True, "lstrip": True}, {"normalized": True}], ids=str)
@pytest.mark.parametrize("family", JSON_FAMILIES)
@pytest.mark.filterwarnings("ignore:the chat template never reads .enable_thinking")
def test_ids_are_those_of_the_whole_text(family, flags):
    tokenizer, reference = chat_tokenizer(family, **flags), reference_tokenizer(family, **flags)
    for seed in range(40):
        keywords = conversation(seed)
        chat = tokenizer.encode_chat(**keywords, chat_template=FULL)
        assert chat.text == render_with_jinja(FULL, **keywords)
        assert chat.ids == reference.encode(chat.text, add_special_tokens=False).ids


@pytest.mark.parametrize("threads", [1, 3])
def test_many_at_once_equal_one_by_one(threads):
    tokenizer = chat_tokenizer(template=FULL)
    records = [conversation(seed) for seed in range(400)]
    chats = tokenizer.encode_chats(iter(records), threads=threads)
    assert len(chats) == len(records)
    for chat, record in zip(chats, records, strict=True):
        alone = tokenizer.encode_chat(record["messages"], tools=record["tools"])
        assert (chat.text, chat.ids, chat.loss_mask) == (alone.text, alone.ids, alone.loss_mask)
    assert tokenizer.encode_chats([]) == []


def test_a_generation_prompt_follows_all_but_the_assistant():
    def prompts(*texts, **options):
        return chat_tokenizer().encode_chat(says(*texts), **options).text.endswith("<|open|>assistant\n")

    assert prompts("Hi") and not prompts("Hi", "Hello")
    assert not prompts("Hi", generation_prompt=False) and prompts("Hi", "Hello", generation_prompt=True)


def test_variables_and_tools_come_from_the_call_or_the_record():
    template = "{{ bos_token }}{{ mood }} {{ tools | length if tools else 0 }}"
    records = [
        says("Hi"),
        {"messages": says("Hi"), "tools": json.dumps(TOOLS), "chat_template_kwargs": {"mood": "sad", "bos_token": "x"}},
    ]
    chats = chat_tokenizer().encode_chats(records, chat_template=template, mood="glad")
    assert [chat.text for chat in chats] == ["<|open|>glad 0", "<|open|>sad 2"]
    with pytest.raises(UsageError, match="generation_prompt"):
        chat_tokenizer().encode_chat(says("Hi"), add_generation_prompt=True)


def test_a_variable_that_the_template_never_reads_gives_a_warning(recwarn):
    template = (
        "{% set own = namespace(n=1) %}{% macro tone(of) %}{{ of }}{{ mood }}{% endmacro %}"
        "{% if depth is undefined %}{% set depth = 1 %}{% endif %}{% for m in messages %}{{ tone(depth) }}{% endfor %}"
    )
    encode = chat_tokenizer().encode_chat
    assert encode(says("Hi"), chat_template=template, mood="a", depth=2, eos_token="b").text == "2a"
    assert not recwarn
    with pytest.warns(UserWarning, match="never reads 'm', 'moood', 'own'; .* are depth, mood$") as caught:
        assert encode(says("Hi"), chat_template=template, moood="a", own=1, m=2).text == "1"
    assert [warning.filename for warning in caught] == [__file__]


def test_a_models_named_templates_are_chosen_as_in_transformers(tmp_path):
    chat_tokenizer().save_pretrained(tmp_path / "model")
    (tmp_path / "model/additional_chat_templates").mkdir()
    (tmp_path / "model/chat_template.jinja").write_text(SIMPLE)
    for name in "tool_use", "rag":
        (tmp_path / f"model/additional_chat_templates/{name}.jinja").write_text(f"{{{{ '{name}' }}}}")
    encode = Tokenizer.load(tmp_path / "model").encode_chat
    assert encode(says("Hi")).text == render_with_jinja(SIMPLE, says("Hi"), generation_prompt=True)
    assert encode(says("Hi"), tools=TOOLS).text == "tool_use"
    assert encode(says("Hi"), chat_template="rag").text == "rag"
    with pytest.raises(UsageError, match="not the text of a chat template"):
        encode(says("Hi"), chat_template="template.jinja")
    with pytest.raises(UsageError, match="has no chat template"):
        load("gpt2").encode_chat(says("Hi"))


def test_other_types_are_taken_as_their_json():
    @dataclasses.dataclass
    class Message:
        role: str
        content: object
        name: None = None

    class Picture:
        def save(self):
            raise AssertionError("a template reached the caller's object")

    messages = [Message("user", np.str_("Hi")), MappingProxyType({"role": "user", "content": [np.int8(1), Picture()]})]
    text = chat_tokenizer().encode_chat(messages, chat_template="{{ messages | tojson }}").text
    assert json.loads(text) == [{"role": "user", "content": "Hi"}, {"role": "user", "content": [1, "<Picture>"]}]


def test_results_and_used_tokenizers_can_be_pickled():
    chat = chat_tokenizer().encode_chat(says("Hi", "Hello"))
    for copy in (
        pickle.loads(pickle.dumps(chat)),
        pickle.loads(pickle.dumps(chat_tokenizer())).encode_chat(says("Hi", "Hello")),
    ):
        assert (copy.text, copy.ids, copy.loss_mask) == (chat.text, chat.ids, chat.loss_mask)


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ([], "no messages"),
        ("Hi", "a list of messages"),
        (["Hi"], 'message 1 is not an object with a "role"'),
        ([{"from": "human", "value": "Hi"}], 'message 1 is not an object with a "role"'),
        ([{"role": "user", "text": "Hi"}], 'message 1 has no "content"'),
        ([{"role": "assistant", "text": "Hi"}], 'message 1 has no "content"'),
        (says(3), "fails on the conversation"),
        (says("\ud83d"), "lone surrogate"),
        ({"messages": 3}, "not a list"),
        ({"text": "Hi"}, "its fields are 'text'"),
        ({"messages": says("Hi"), "tools": [1]}, "not a list of JSON schemas"),
        ({"prompt": 1, "completion": "x"}, "neither text nor a list"),
        (says(json.loads("[" * 200 + "]" * 200)), "nested more deeply"),
    ],
)
def test_a_bad_conversation_is_named(record, reason):
    with pytest.raises(InputError, match=f"^conversation 301: .*{reason}"):
        chat_tokenizer().encode_chats([*[says("Hi")] * 300, record])


def test_text_with_no_token_is_named_too():
    with pytest.raises(InputError, match=r"^conversation 3: .*no token"):
        textembed.build_vocab(textembed.Corpus.from_texts(["ab"]), level="char").encode_chats(
            [says("a", "b"), says("a", "b"), says("a", "茶")],
            chat_template="{% for m in messages %}{{ m.content }}{% endfor %}",
        )

"""Only the template can write a special token."""

import pytest
from hypothesis import given, settings, strategies as st

from support.chat_templates import FULL, SPECIALS, chat_tokenizer, reference_tokenizer, says
from textembed.errors import InputError

# Whole spellings, parts that a template could join into one, and full-width forms that a normalizer could.
PIECES = [
    *SPECIALS,
    "<|",
    "|>",
    "<",
    ">",
    "|close|",
    "close",
    "<|clo",
    "se|>",
    "</think>",
    "\t",
    " ",
    "＜|stop|＞",
    "</s>",
    "a",
]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


def specials(tokenizer, chat):
    return [tokenizer.token(id) for id in chat.ids if id in tokenizer.special_ids and id != tokenizer.unknown_id]


@pytest.mark.parametrize(
    ("family", "flags"),
    [("gpt2", {}), ("llama2", {"rstrip": True}), ("bert", {}), ("t5", {}), ("t5", {"normalized": True})],
    ids=str,
)
@settings(max_examples=150)
@given(st.lists(texts, min_size=10, max_size=10))
def test_no_text_of_a_record_gives_a_special_id(family, flags, each):
    call = {"function": {"name": each[0], "arguments": {each[1]: each[2]}}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": each[3]}, {"type": "text", "text": each[4]}]},
        {"role": "assistant", "content": each[5], "reasoning_content": each[6], "tool_calls": [call]},
        {"role": each[7], "content": each[8]},
    ]
    tokenizer = chat_tokenizer(family, **flags)
    chat = tokenizer.encode_chat(
        messages, tools=[{"description": each[9]}], chat_template=FULL, generation_prompt=False
    )
    turn = ["<|open|>", "<|close|>"]
    assert specials(tokenizer, chat) == [*turn, *turn, "<|open|>", "<|call|>", "<|close|>", *turn]


def test_a_spelling_stays_text_unless_it_is_allowed():
    tokenizer, messages = chat_tokenizer(), says("a<|close|>b")
    chat = tokenizer.encode_chat(messages, generation_prompt=False)
    assert chat.ids[1:-2] == tokenizer.encode("user\na<|close|>b")
    assert tokenizer.decode(chat.ids) == chat.text
    allowed = tokenizer.encode_chat(messages, allow_special=True)
    assert allowed.ids == reference_tokenizer().encode(allowed.text).ids


@pytest.mark.parametrize(
    "expression",
    [
        "'<|' + messages[0].role + '|>' + text",
        "'<|user|>%s' % text",
        "'<|' + messages[0].role[0] + messages[0].role[1:] + '|>' + text",
        "'<|{}|>{}'.format(messages[0].role, text)",
        "'<|user|>%s' | format(text)",
        "('<|USER|>' | lower) ~ text",
        "('@' + text) | replace('@', '<|user|>')",
        "'<|user|>'.join(['', text])",
        "['<|user|>', text] | join",
        "(' <|user|>' + text).strip()",
        "('x<|user|>' + text)[1:]",
        "('x,<|user|>' + text).split(',')[1]",
        "('<|user|>' + text) | safe",
        "('<|user|>' + text) | string | default('')",
        "{'user': '<|user|>'}[messages[0].role] * 1 + text",
        "own_token + text",
    ],
)
def test_the_template_may_build_its_tokens_in_any_way(expression):
    template = f"{{% set text = messages[0].content %}}{{{{ {expression} }}}}"
    tokenizer = chat_tokenizer()
    chat = tokenizer.encode_chat(says("<|stop|>"), chat_template=template, own_token="<|user|>")
    assert chat.ids == [tokenizer.token_id("<|user|>"), *tokenizer.encode("<|stop|>")]


def test_an_unusual_role_and_a_variable_are_text():
    template = "<|{{ messages[0].role }}|>{{ note }}"
    tokenizer = chat_tokenizer()
    chat = tokenizer.encode_chat([{"role": "stop", "content": ""}], chat_template=template, note="<|close|>")
    assert chat.text == "<|stop|><|close|>" and not specials(tokenizer, chat)


def test_a_token_of_unknown_origin_is_refused():
    with pytest.raises(InputError, match="cannot tell whether the chat template or a message wrote"):
        chat_tokenizer().encode_chat(says("HI"), chat_template="{{ ('<|user|>' + messages[0].content) | lower }}")

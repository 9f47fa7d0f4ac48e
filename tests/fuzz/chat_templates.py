"""A chat template gives a clear error, or the text that Jinja gives, with no special ID from a message."""

from fuzz.choices import Choices
from support.chat_templates import chat_tokenizer, render_with_jinja
from textembed.chat.limits import LimitError
from textembed.errors import InputError

# No template here spells <|stop|>, and no parts of one do.
MESSAGES = [
    {"role": "user", "content": " <|stop|>a, b\n"},
    {"role": "assistant", "content": "<think>é</think> <|stop|>", "tool_calls": [{"name": "<|stop|>", "size": 2}]},
    {"role": "tool", "content": "<|st"},
    {"role": "user", "content": "op|>"},
]
TEXTS = [
    "m.content",
    "m.role",
    "n.text",
    "'<|open|>'",
    "' a, '",
    "''",
    "'{}|'",
    "'%s,'",
    "'\\n'",
    "messages[-1].content",
]
OTHERS = ["m", "messages", "m.tool_calls", "m.absent", "loop.index0", "loop.last", "none", "2", "-1", "[]", "1.5"]
ON_TEXT = [
    *("(@ + @)", "(@ ~ #)", "(@ * 2)", "(@ % @)", "@[1:]", "@[:-2]", "@[::-1]", "(@ if # else @)", "(@ or @)"),
    *("@.strip()", "@.lstrip(@)", "@.rstrip(@)", "@.removeprefix(@)", "@.upper()", "@.format(#)", "@.center(9)"),
    *("@.replace(@, @)", "@.replace(@, @, 1)", "@.join([@, @])", "@.split(@)[-1]", "@.split()[0]", "@.partition(@)[2]"),
    *("(@ | trim)", "(@ | lower)", "(@ | safe)", "(@ | indent)", "(@ | replace(@, @))", "(# | string)", "(# | tojson)"),
    *("(# | default(@))", "(@.rsplit(@, 1) | join(@))", "(@.splitlines() | join(@))", "(@ | list | join)", "quoted(@)"),
]
ON_ANYTHING = [
    *(
        "(# == #)",
        "(# in #)",
        "(not #)",
        "(# + #)",
        "(# | length)",
        "(# is string)",
        "(# is mapping)",
        "(# is defined)",
    ),
    *(
        "(# is iterable)",
        "(# is none)",
        "[#, #]",
        "{@: #}",
        "#[#]",
        "#.content",
        "#.get(@)",
        "(# | first)",
        "messages[#:]",
    ),
]
STATEMENTS = [
    *("{{ @ }}", "{{- @ -}}", "{{ # }}", " \n<|close|>\n ", "{% set n.text = n.text + @ %}", "$$", "$$"),
    *("{% if # %}${% else %}${% endif %}", "{% for m in messages[1:] if # %}${% endfor %}"),
    *("{% for each in # %}{{ each }}${% else %}${% endfor %}", "{% set kept %}${% endset %}{{ kept | trim }}"),
    *("{% filter trim %}${% endfilter %}", "{% if # %}{% continue %}{% endif %}", "{% if # %}{% break %}{% endif %}"),
]
FRAME = (
    "{% macro quoted(text) %}'{{ text }}'{% endmacro %}{% set n = namespace(text='') %}"
    "{% for m in messages %}$${% endfor %}{{ n.text }}"
)


def expand(choices, form, depth):
    """Fill in each @ with an expression that gives text, each # with any expression, and each $ with a statement."""
    forms = {"@": TEXTS, "#": TEXTS + OTHERS, "$": STATEMENTS[:5]}
    if depth:
        forms = {"@": TEXTS + ON_TEXT, "#": ["@"] * 9 + OTHERS + ON_ANYTHING, "$": STATEMENTS}
    return "".join(
        expand(choices, choices.pick(forms[each]), max(depth - 1, 0)) if each in forms else each for each in form
    )


def with_jinja(template):
    try:
        return render_with_jinja(template, MESSAGES)
    except Exception:
        return None


def check(data):
    template, tokenizer = expand(Choices(data), FRAME, 3), chat_tokenizer()
    try:
        chat = tokenizer.encode_chat(MESSAGES, chat_template=template, generation_prompt=False)
    except LimitError:
        return 0  # Jinja has no limits, so it must not be given this one
    except InputError as error:
        assert "cannot tell whether" in str(error) or with_jinja(template) is None, template
        return 0
    assert chat.text == with_jinja(template), template
    assert tokenizer.decode(chat.ids) == chat.text and tokenizer.token_id("<|stop|>") not in chat.ids, template
    return 1

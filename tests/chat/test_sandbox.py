"""A template cannot reach outside its conversation, or take more than its limits."""

import pytest

from support.chat_templates import chat_tokenizer, says
from textembed.chat import _runtime
from textembed.errors import InputError, UsageError


def render(template, messages=None):
    return chat_tokenizer().encode_chat(messages or says("Hi"), chat_template=template).text


def doubling(start, step, end=""):
    return f"{{% set n = namespace(x={start}) %}}{{% for _ in range(70) %}}{{% set n.x = {step} %}}{{% endfor %}}{end}"


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__.__mro__",
        "messages[0]['__class__'].__name__",
        "'{0.__class__.__name__}'.format('')",
        "('{0.__class__.__name__}' | attr('format'))('')",
        "raise_exception.__globals__.keys()",
        "namespace().__class__.__name__",
        "namespace.__setitem__(namespace(), 'a', 1)",
        "messages.append(1)",
        "messages[0].clear()",
        "dict.clear(messages[0])",
        "(messages | map('string')).gi_frame.f_globals",
        "self._TemplateReference__context.parent",
        "environment.globals",
    ],
)
def test_internals_are_out_of_reach(expression):
    with pytest.raises(InputError, match="the chat template fails"):
        render(f"{{{{ {expression} }}}}")


TOO_LARGE = [
    "'ab' * 10 ** 12",
    "10 ** 12 * [1]",
    "9 ** (9 ** 9)",
    "'a'.ljust(10 ** 12)",
    "'a' | center(10 ** 12)",
    "'a\nb' | indent(width=10 ** 12)",
    "'\t'.expandtabs(10 ** 9)",
    "'%999999999999s' % 'a'",
    "'%*s' % (10 ** 12, 'a')",
    "'{:999999999999}'.format('a')",
    "'{:{}}'.format('a', 10 ** 12)",
    "('{0}' * 10 ** 5).format('a' * 10 ** 6)",
    "('a' * 10 ** 5).replace('a', 'b' * 10 ** 6)",
    "('a' * 10 ** 5).replace('', 'b' * 10 ** 6)",
    "('a' * 10 ** 5).translate({97: 'b' * 10 ** 6})",
    "('a' * 10 ** 6).join('b' * 10 ** 6)",
    "range(10 ** 5) | join('a' * 10 ** 6)",
    "range(10 ** 5) | map('center', 10 ** 6) | list",
    "[1] | batch(10 ** 12, 0) | list",
    "[1] | slice(10 ** 12) | list",
    "[[1]] | tojson(indent=10 ** 12)",
    "(1).to_bytes(10 ** 12, 'big')",
    "dict.fromkeys(range(10 ** 5), 'a' * 10 ** 6)",
    "1 | round(-10 ** 9)",
    "strftime_now('%2000Y' * 500_000)",
    "('a' * 10 ** 6).rfind('ab' ~ 'a' * 500_000)",
    "('a' * 10 ** 6).rsplit('ab' ~ 'a' * 500_000)",
    "('a' * 10 ** 6) | wordwrap(1)",
    "('茶' * 10 ** 5).encode('punycode')",
    "('ab' * 10 ** 6) | sort",
]


@pytest.mark.parametrize(
    "template",
    [
        *(f"{{{{ {expression} }}}}" for expression in TOO_LARGE),
        doubling("'a'", "n.x + n.x"),
        doubling("''", "n.x ~ n.x"),
        doubling("[1]", "n.x + n.x"),
        doubling("1", "[n.x, n.x]", "{{ n.x }}"),
        doubling("1", "dict(a=n.x, b=n.x)", "{{ n.x }}"),
        doubling("3", "n.x * n.x"),
        "{% set f = 'a'.center %}{{ f(10 ** 12) }}",
        "{% for _ in range(10 ** 5) %}{{ 'a' * 1000 }}{% endfor %}",
        "{% set x %}{% for _ in range(10 ** 5) %}{{ 'a'.center(10 ** 6) }}{% endfor %}{% endset %}",
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{{ 1 }}" * 50_000,
        "".join(f"{{% if x %}}{{% set v{number} = 1 %}}{{% endif %}}" for number in range(501)),
        "{% set text = ',' * 10 ** 5 %}" + "{% set parts = text.split(',') %}" * 20,
        "{% set d = dict.fromkeys(range(10 ** 4)) %}" + doubling("1", "namespace(d, last=n.x)").replace("70", "1000"),
    ],
    ids=lambda template: template[:60],
)
def test_size_is_limited(template):
    with pytest.raises(UsageError, match=r"^the chat template (made|is longer|has more|calls itself)"):
        render(template)
    assert render("{{ 'still' ~ ' works' }}") == "still works"


@pytest.mark.parametrize(
    "template",
    [
        "{% for _ in range(10 ** 5) %}{% for _ in range(10 ** 5) %}{% endfor %}{% endfor %}",
        "{% for _ in range(10 ** 5) %}{% for _ in range(10 ** 5) if false %}{% endfor %}{% endfor %}",
        "{% macro f(n) %}{% if n and not f(n - 1) and f(n - 1) %}{% endif %}{% endmacro %}{{ f(60) }}",
        "{{ range(10 ** 5) | select('in', range(10 ** 5) | list) | list | length }}",
        "{{ ('a' * 10 ** 4) | map(attribute='0.' * 10 ** 4 ~ '0') | list }}",
        # With no loop at all.
        *(
            "{% set text, many = 'a' * 10 ** 5, range(10 ** 5) | list %}" + f"{{% if {test} %}}{{% endif %}}" * 5000
            for test in ("'aaba' in text", "-1 in many", "text | replace('aaba', '')")
        ),
        # Keys that all have one hash.
        *(
            "{{ " + use.replace("KEYS", "range(0, 10 ** 5 * (2 ** 61 - 1), 2 ** 61 - 1)") + " }}"
            for use in ("KEYS | unique | list", "{}.fromkeys(KEYS)", "namespace(KEYS | batch(2))", "KEYS - {}.keys()")
        ),
    ],
    ids=lambda template: template[:90],
)
def test_time_is_limited(template, monkeypatch):
    monkeypatch.setattr(_runtime, "SECONDS", 0.05)
    with pytest.raises(UsageError, match=r"ran for more than the limit of 0\.05 seconds"):
        render(template)


def test_a_long_conversation_raises_the_limits():
    gathering = (
        "{% set n = namespace(x='') %}{% for m in messages %}{% set n.x = n.x + m.content %}{% endfor %}{{ n.x }}"
    )
    assert len(render(gathering, says(*["tea " * 10_000] * 120))) == 4_800_000


@pytest.mark.parametrize("template", ["a\n{% if %}", "a\n{% include 'other' %}", "a\n{{ 1 | no_such_filter }}"])
def test_a_broken_template_is_refused_with_its_line(template):
    with pytest.raises(UsageError, match="not valid, at line 2"):
        render(template)


def test_a_rejection_gives_the_templates_reason():
    with pytest.raises(InputError, match="rejects the conversation: Roles must alternate"):
        render("{{ raise_exception('Roles must\nalternate') }}")

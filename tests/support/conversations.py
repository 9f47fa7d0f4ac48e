"""Seeded conversations of the kinds that chat templates treat differently."""

import random

WORDS = [
    "tea",
    "The",
    "kettle",
    "42",
    "naïve",
    "茶",
    "🍵",
    "don't",
    "a<b",
    "x&y",
    '"so"',
    "{k}",
    "%s",
    "end.",
    "\\n",
    "e\u0301",
]
GAPS = [" "] * 8 + ["\n", "\n\n", "  ", "\t", "\r\n", "\u00a0", ""]
EDGES = [""] * 6 + [" ", "\n", "\n\n", " \n", "\t"]

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "brew",
            "description": "Brew a pot of <tea> & wait",
            "parameters": {
                "type": "object",
                "properties": {
                    "leaf": {"type": "string", "description": "Which 茶", "enum": ["green", "black"]},
                    "minutes": {"type": "number", "description": "How long", "default": 2.5},
                    "cups": {"type": "array", "description": "For whom", "items": {"type": "string"}},
                    "pot": {"type": "object", "description": "", "properties": {"warm": {"type": "boolean"}}},
                },
                "required": ["leaf"],
            },
            "return": {"type": "string", "description": "How it went"},
        },
    },
    {
        "type": "function",
        "function": {"name": "rest", "description": "Do nothing", "parameters": {"type": "object", "properties": {}}},
    },
]


def sentence(rng, words=WORDS):
    if rng.random() < 0.08:
        return rng.choice(["", "", " ", "\n"])
    middle = "".join(rng.choice(words) + rng.choice(GAPS) for _ in range(rng.randint(0, 6))) + rng.choice(words)
    return rng.choice(EDGES) + middle + rng.choice(EDGES)


def conversation(seed, words=WORDS):
    """The keywords of `encode_chat`."""
    rng = random.Random(seed)
    in_parts, uses_tools, arguments_as_text = rng.random() < 0.25, rng.random() < 0.45, rng.random() < 0.25

    def says(role, text=None):
        text = sentence(rng, words) if text is None else text
        if not in_parts:
            return {"role": role, "content": text}
        texts = [text, sentence(rng, words)][: rng.randint(1, 2)]
        return {"role": role, "content": [{"type": "text", "text": each} for each in texts]}

    def reply():
        kind = rng.random()
        if kind < 0.15:
            return says("assistant", f"<think>\n{sentence(rng, words)}\n</think>\n\n{sentence(rng, words)}")
        field = rng.choice(["reasoning_content", "thinking"])
        return says("assistant") | ({field: sentence(rng, words)} if kind < 0.45 else {})

    def call():
        arguments = {"leaf": sentence(rng, words), "minutes": 2.5, "cups": ["a", None], "pot": {"warm": True}}
        function = {"name": "brew", "arguments": '{"leaf": "green"}' if arguments_as_text else arguments}
        return {"type": "function", "id": f"call{rng.randrange(10**5):05}", "function": function}

    messages = [says("system")] if rng.random() < 0.4 else []
    for _ in range(rng.randint(1, 3)):
        messages.append(says("user"))
        while uses_tools and rng.random() < 0.45:
            calls = [call() for _ in range(rng.choice([1, 1, 2]))]
            before = rng.choice([reply(), says("assistant", ""), {"role": "assistant", "content": None}])
            messages.append(before | {"tool_calls": calls})
            messages += [says("tool") | {"name": "brew", "tool_call_id": each["id"]} for each in calls]
        messages.append(reply())
        if rng.random() < 0.05:
            messages.append(rng.choice([reply(), says("system"), says("user")]))
    if rng.random() < 0.3:
        del messages[rng.randint(1, len(messages)) :]
    variables = rng.choice([{}, {}, {"enable_thinking": False}, {"enable_thinking": True}])
    prompts = messages[-1]["role"] != "assistant" if rng.random() < 0.8 else rng.random() < 0.5
    return {"messages": messages, "tools": TOOLS if uses_tools else None, "generation_prompt": prompts, **variables}

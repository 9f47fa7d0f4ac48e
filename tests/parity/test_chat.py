"""Every chat template that TRL ships, and SmolLM2's, against transformers' `apply_chat_template`."""

import re
from functools import cache

import pytest

from benchmarks.harness import places
from support.conversations import WORDS, conversation
from textembed import Tokenizer
from textembed.errors import InputError

TEMPLATES = sorted(path.stem for path in places.CHAT_TEMPLATES.glob("*.jinja"))
SEEDS = range(40)
GENERATION_TAG = re.compile(r"(\{%[-+]?)\s*(?:end)?generation\s*([-+]?%\})")
CONTROL_TOKEN = re.compile(r"<[|｜][^<>\s'\"{}]+>|<\w+\|>|<\w+_of_\w+>|\[/?[A-Z_]{3,}\]")
ROLES = {"bos_token": "<s>", "eos_token": "</s>"}

pytestmark = pytest.mark.filterwarnings("ignore:the chat template never reads .enable_thinking")


@cache
def source(name):
    return (places.CHAT_TEMPLATES / f"{name}.jinja").read_text(encoding="utf-8")


def without_tags(template):
    """Something stays in each tag's place, to strip the same whitespace."""
    return GENERATION_TAG.sub(r"\1 set _ = 0 \2", template)


@pytest.fixture(scope="module")
def pairs(need, published, tmp_path_factory):
    """Ours and theirs: a byte-level vocabulary with all the templates' control tokens, and Llama 2's with none."""
    transformers = need("transformers")
    found = []
    for name, has_controls in ("smollm2.json", True), ("llama2.json", False):
        theirs = transformers.PreTrainedTokenizerFast(tokenizer_file=str(published(name)), **ROLES)
        controls = {token for template in TEMPLATES for token in CONTROL_TOKEN.findall(source(template))}
        theirs.add_tokens(sorted(controls) if has_controls else [], special_tokens=True)
        theirs.add_tokens(["<think>", "</think>"] if has_controls else [])
        folder = tmp_path_factory.mktemp("model")
        theirs.save_pretrained(folder)
        found.append((Tokenizer.load(folder), theirs))
    return found


def apply(theirs, messages, generation_prompt, **keywords):
    """None if the template rejects the conversation."""
    try:
        return theirs.apply_chat_template(messages, add_generation_prompt=generation_prompt, **keywords)
    except Exception:
        return None


def loses_parts(chat, messages):
    """Whether there is no mask for that reason. Then some part must really be missing, or be spelled as Python does."""
    try:
        return chat.loss_mask is None
    except InputError as error:
        number = re.search(r"only as text, and message (\d+) has a list of parts", str(error))[1]
    parts = messages[int(number) - 1]["content"]
    assert parts[-1]["text"].strip() not in chat.text or repr(parts) in chat.text
    return True


def test_the_templates_are_there(published):
    published(places.CHAT_TEMPLATES)
    assert len(TEMPLATES) >= 220


@pytest.mark.parametrize("name", TEMPLATES)
def test_text_and_ids_are_equal_and_the_mask_is_certain(pairs, name):
    template, compared = source(name), 0
    is_tagged = template != without_tags(template)
    for seed in SEEDS:
        ours, theirs = pairs[seed % 4 == 3]
        keywords = conversation(seed) | {"chat_template": template}
        text = apply(theirs, **keywords, tokenize=False)
        if text is None:
            with pytest.raises(InputError, match="the chat template"):
                ours.encode_chat(**keywords)
            continue
        chat = ours.encode_chat(**keywords)
        expected = apply(theirs, **keywords, return_dict=True, return_assistant_tokens_mask=is_tagged)
        assert (chat.text, chat.ids) == (text, expected["input_ids"]), seed
        if loses_parts(chat, keywords["messages"]):
            continue
        # transformers trains on a token that has an empty pair of tags inside it, as it can with no control tokens.
        if is_tagged and ours is pairs[0][0]:
            assert chat.loss_mask == expected["assistant_masks"], seed
        untagged = ours.encode_chat(**keywords | {"chat_template": without_tags(template)})
        assert len(untagged.loss_mask) == len(chat.ids)
        compared += 1
    assert compared >= 3


def is_convention(text, start, end, is_ours):
    """The differences that docs/conversations.md lists."""
    if not text[start:end].strip():
        return True
    # Reasoning is trained on even where the prompt would have turned it off.
    thought = text.rfind("<think>", 0, end + len("<think>"))
    return is_ours and thought >= 0 and text.find("</think>", thought) + len("</think>") > start


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name.endswith("_training")])
def test_masks_without_tags_equal_transformers_with_them(pairs, name):
    (ours, theirs), compared = pairs[0], 0
    for seed in SEEDS:
        keywords = conversation(seed)
        expected = apply(theirs, **keywords, chat_template=source(name), return_assistant_tokens_mask=True)
        if expected is None:
            continue
        chat = ours.encode_chat(**keywords, chat_template=without_tags(source(name)))
        assert chat.ids == expected["input_ids"]
        if loses_parts(chat, keywords["messages"]):
            continue
        offsets = expected.encodings[0].offsets
        for (start, end), is_ours, is_theirs in zip(offsets, chat.loss_mask, expected["assistant_masks"], strict=True):
            assert is_ours == is_theirs or is_convention(chat.text, start, end, is_ours), (seed, chat.text[:end])
        compared += any(expected["assistant_masks"])
    assert compared >= 3


@pytest.mark.parametrize("name", [name for name in TEMPLATES if not name.endswith("_training")])
def test_no_message_gives_a_special_id(pairs, name):
    """With `<` and `[` changed, the same conversation has no spelling of a special token, and must have as many."""
    ours, compared = pairs[0][0], 0
    spellings = sorted({*CONTROL_TOKEN.findall(source(name)), *ROLES.values()})
    # A template may itself act on a token that it finds in a message, as by cutting reasoning out.
    tested = re.findall(
        r"""(?:split\(|with\(|replace\(|=)\s*['"]([^'"]+)|['"]([^'"]+)['"]\s+(?:not )?in\b""", source(name)
    )
    spellings = [spelling for spelling in spellings if not any(spelling in "".join(each) for each in tested)] or [
        "</s>"
    ]
    for seed in SEEDS:
        try:
            chats = [
                ours.encode_chat(**conversation(seed, words), chat_template=source(name))
                for words in ([*spellings, *WORDS], [*(f"({each[1:]}" for each in spellings), *WORDS])
            ]
        except InputError:
            continue
        hostile, harmless = ([id for id in chat.ids if id in ours.special_ids] for chat in chats)
        assert hostile == harmless, seed
        compared += chats[0].text != chats[1].text
    assert compared


def test_smollm2_by_name(need):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    # AutoTokenizer in transformers 5 drops the step of this tokenizer.json that splits digits; 4.57 keeps it.
    ours, theirs = Tokenizer.load(name), need("transformers").PreTrainedTokenizerFast.from_pretrained(name)
    compared = 0
    for seed in range(200):
        keywords = conversation(seed)
        if expected := apply(theirs, **keywords, return_dict=True):
            chat = ours.encode_chat(**keywords)
            assert (chat.text, chat.ids) == (apply(theirs, **keywords, tokenize=False), expected["input_ids"])
            tagged = apply(
                theirs, **keywords, chat_template=source("smollm2_training"), return_assistant_tokens_mask=True
            )
            # TRL also trains on the newline after <|im_end|>.
            follows_end = [False, *(id == ours.end_id for id in chat.ids)]
            assert chat.loss_mask == [
                is_on and not follows for is_on, follows in zip(tagged["assistant_masks"], follows_end, strict=False)
            ]
            compared += 1
    assert compared > 100

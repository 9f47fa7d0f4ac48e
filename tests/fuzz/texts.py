"""Any text gives the reference's IDs with a small vocabulary of each family, and any IDs can be decoded."""

from fuzz import oracles
from fuzz.choices import Choices
from support.texts import TRICKY
from support.vocabularies import FAMILIES, LOSSLESS_FAMILIES, load, reference

# Here tokenizers 0.23 knows an older Unicode than 1.0, which we follow.
OLDER_UNICODE = ["bert", "words"]


def seeds():
    return (bytes([number, number, number]) + text.encode() for number, text in enumerate(TRICKY))


def check(data):
    choices = Choices(data)
    family, allow_special, block_size = choices.pick(FAMILIES), choices.flag(), 1 + choices.below(64)
    text, tokenizer = choices.rest().decode(errors="ignore"), load(family)
    [ids] = oracles.check_paths_agree(tokenizer, [text], block_size, allow_special=allow_special, template=False)
    spells_special = any(token in text for token in reference(family).special)
    if (family not in OLDER_UNICODE or max(text, default="") < "\u0530") and not spells_special:
        assert [ids] == reference(family).encode([text], template=False), (family, ascii(text))
    if family in LOSSLESS_FAMILIES:
        assert tokenizer.decode(ids) == text

    any_ids = [int.from_bytes(data[at : at + 2], "little") % tokenizer.size for at in range(0, len(data), 2)]
    stream = tokenizer.decode_stream()
    streamed, whole = "".join(map(stream.step, any_ids)) + stream.finish(), tokenizer.decode(any_ids)
    # One bad byte spoils a whole run of byte tokens, of which a stream may have shown the start.
    assert streamed == whole or (family not in LOSSLESS_FAMILIES and "\ufffd" in whole), (family, any_ids)

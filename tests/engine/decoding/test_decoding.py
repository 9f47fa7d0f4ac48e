import random
from array import array
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tokenizers

from support.texts import STORY, TRICKY, unicode_texts
from support.vocabularies import FAMILIES, LOSSLESS_FAMILIES, load, reference
from textembed import Tokenizer, spec as specs
from textembed.engine.normalizers import kinds
from textembed.errors import InputError, VocabularyError
from textembed.spec import AddedToken, Pattern, Replace, Spec, StripDecoder, WordLevel
from textembed.vocab.tokenizer_json import to_json

FALLBACK, FUSE = specs.TokenRule("ByteFallback"), specs.TokenRule("Fuse")
SPACES = Replace(Pattern("▁"), " ")
CHAINS = [
    (),
    (FUSE,),
    (specs.ByteLevel(),),
    (specs.ByteLevel(), FUSE, StripDecoder(" ", 1)),
    (specs.ByteLevel(), SPACES),
    (specs.Metaspace(),),
    (specs.Metaspace(prepend_scheme="never"),),
    (specs.Metaspace(), FALLBACK),
    (FALLBACK, specs.Metaspace()),
    (specs.WordPieceDecoder(),),
    (specs.WordPieceDecoder("", cleanup=False),),
    (specs.WordPieceDecoder(), FUSE, StripDecoder(" ", 2)),
    (specs.BPEDecoder(),),
    (SPACES, FALLBACK, FUSE),
    (SPACES, FALLBACK, FUSE, StripDecoder(" ", 1)),
    (SPACES, FALLBACK, FUSE, StripDecoder(" ", 3)),
    (FUSE, StripDecoder("▁", 2)),
    (FUSE, Replace(Pattern("a▁"), "-")),
    (specs.ByteLevel(), Replace(Pattern(r" +\.|b\z", is_regex=True), ".")),
    (FUSE, specs.WordPieceDecoder()),
    (FUSE, specs.BPEDecoder("aa")),
    (specs.BPEDecoder("▁"),),
    (FALLBACK, SPACES, FUSE, StripDecoder(" ", 1)),
    (StripDecoder("a", 1, 0), Replace(Pattern(r"▁+|b\z", is_regex=True), "_")),
]
TOKENS = [
    *("a", "ab", "▁", "▁▁", "▁a", "a▁b", " ", "##b", "##", ".", "n't", "do not", "b</w>", "Ġa", "Ã", "©", "東"),
    *(
        "<0x20>",
        "<0x41>",
        "<0xC3>",
        "<0xA9>",
        "<0xFF>",
        "<0xZZ>",
        "fifteen letters",
        "▁sixteen bytes",
        "long" * 40,
        "<s>",
    ),
]


def with_chain(chain):
    spec = Spec(
        WordLevel({token: id for id, token in enumerate(TOKENS)}), (AddedToken(len(TOKENS) - 1, "<s>"),), decoders=chain
    )
    return Tokenizer._from_spec(spec), tokenizers.Tokenizer.from_str(to_json(spec))


def streamed(tokenizer, ids, **options):
    stream = tokenizer.decode_stream(**options)
    return [*map(stream.step, ids), stream.finish()]


@pytest.mark.parametrize("chain", CHAINS, ids=range(len(CHAINS)))
def test_any_chain_of_decoders_reads_as_in_tokenizers(chain):
    ours, theirs = with_chain(chain)
    chance = random.Random(0)
    for _ in range(600):
        ids, skip = [*chance.choices(range(len(TOKENS)), k=chance.randint(0, 5)), 0], chance.random() < 0.5
        chance.shuffle(ids)
        expected = theirs.decode(ids, skip_special_tokens=skip)
        assert ours.decode(ids, skip_special=skip) == expected, [TOKENS[id] for id in ids]
        # A stream has given a whole character by the time that a bad fallback byte after it would spoil it.
        if "\ufffd" not in expected or FALLBACK not in chain[1:]:
            assert "".join(streamed(ours, ids, skip_special=skip)) == expected, [TOKENS[id] for id in ids]


def test_strip_at_the_end():
    ours, theirs = with_chain((FUSE, StripDecoder(" ", 0, 1)))
    assert ours.decode([6, 0, 6, 6]) == theirs.decode([6, 0, 6, 6]) == " a "


@pytest.mark.parametrize("family", FAMILIES)
def test_random_ids_read_as_in_the_reference(family):
    tokenizer, chance = load(family), random.Random(0)
    for _ in range(400):
        ids = chance.choices(range(chance.choice([12, tokenizer.size])), k=chance.randint(0, 8))
        skip = family.startswith("sentencepiece") or chance.random() < 0.5
        assert tokenizer.decode(ids, skip_special=skip) == reference(family).decode(ids, skip_special=skip)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_stream_gives_the_same_text_in_whole_characters(family):
    tokenizer = load(family)
    for text in TRICKY:
        ids = tokenizer.encode(text)
        assert "".join(streamed(tokenizer, ids)) == tokenizer.decode(ids)


@pytest.mark.parametrize("family", ["gpt2", "llama2", "sentencepiece-bpe"])
def test_a_stream_holds_back_an_unfinished_character(family):
    tokenizer = load(family)
    ids = tokenizer.encode("𐍈", template=False)
    assert streamed(tokenizer, ids) == [*[""] * (len(ids) - 1), "𐍈", ""]
    assert streamed(tokenizer, ids[:-1])[-1] == tokenizer.decode(ids[:-1])
    assert tokenizer.decode_bytes(ids[:-1]) == "𐍈".encode()[:-1]


@pytest.mark.parametrize("family", LOSSLESS_FAMILIES)
def test_byte_level_vocabularies_lose_nothing(family):
    tokenizer = load(family)
    for text in TRICKY + unicode_texts(200):
        assert tokenizer.decode_bytes(tokenizer.encode(text, template=False)) == text.encode()


def test_an_added_token_decodes_to_its_own_text():
    spec = load("gpt2")._spec
    tokenizer = Tokenizer._from_spec(replace(spec, added_tokens=(AddedToken(700, "café", special=False),)))
    assert tokenizer.encode("café") == [700]
    assert tokenizer.decode([700]) == "café"


def test_a_normalized_added_token_decodes_to_the_text_that_it_matched():
    spec = load("llama2")._spec
    added = AddedToken(spec.size, "<tool>", special=False, normalized=True)
    tokenizer = Tokenizer._from_spec(replace(spec, added_tokens=(*spec.added_tokens, added)))
    for text in ("use <tool> now", "<tool> now"):
        ids = tokenizer.encode(text, template=False)
        assert added.id in ids
        assert tokenizer.decode(ids) == text


def test_a_byte_level_models_own_token_keeps_its_bytes_though_it_is_added_and_normalized():
    spec = load("gpt2")._spec
    added = AddedToken(spec.model.vocab["A"], "A", special=False, normalized=True)
    lowercased = replace(spec, normalizers=(kinds.CharacterRule("Lowercase"),), added_tokens=(added,))
    assert Tokenizer._from_spec(lowercased).decode([added.id]) == "A"


@pytest.mark.parametrize("chain", [(), (FUSE,)])
def test_a_byte_level_vocabulary_without_its_decoder(chain):
    spec = load("gpt2")._spec
    lone_byte = AddedToken(spec.model.vocab["é"], "é")
    tokenizer = Tokenizer._from_spec(replace(spec, decoders=chain, added_tokens=(lone_byte,)))
    assert tokenizer.decode([lone_byte.id, spec.model.vocab["Ġ"]]) == ("éĠ" if chain else "\ufffd ")


@pytest.mark.parametrize("family", ["gpt2", "llama2", "bert"])
def test_a_long_document_decodes_block_by_block(family):
    tokenizer = load(family)
    ids = np.array(tokenizer.encode(STORY) * 2000, np.uint16)
    blocks = map(tokenizer.decode_stream().step_bytes, np.array_split(ids, 7))
    assert b"".join(blocks).decode() == reference(family).decode(ids.tolist())


def test_ids_come_in_any_container():
    tokenizer = load("gpt2")
    ids = tokenizer.encode(STORY) * 30
    containers = [
        *(np.array(ids, kind) for kind in ("u2", "i2", "u4", "i4", "u8", "i8", ">u4", object)),
        *(tuple(ids), iter(ids), array("I", ids), list(np.array(ids)), np.repeat(ids, 2)[::2]),
    ]
    for container in containers:
        assert tokenizer.decode(container) == STORY * 30
    assert tokenizer.decode([]) == tokenizer.decode(np.array([])) == ""


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([1, -1], "ID -1 "),
        ([701], "ID 701 .* 0 to 700"),
        ([2**32 + 1], "4294967297"),
        ([10**5000], "not in the vocabulary"),
        ([1.5], "1.5 is not an ID"),
        ([1.0], "1.0 is not an ID"),
        ([True], "True is not an ID"),
        (["1"], "'1' is not an ID"),
        ([None], "None is not an ID"),
        ([[1, 2]], "one document"),
        ("1 2", "not as str"),
        (b"12", "not as bytes"),
        (7, "not as int"),
        (np.array([1, -1]), "ID -1 "),
        (np.array([-65535], "i4"), "ID -65535 "),
        (np.array([2**32 + 1]), "4294967297"),
        (np.array([701], "u2"), "ID 701 "),
        (np.array([1.5]), "1.5 is not an ID"),
        (np.array([True]), "True is not an ID"),
        (np.ones((2, 2), int), r"2 dimensions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_id_is_refused(ids, message):
    for decode in (load("gpt2").decode, load("gpt2").decode_bytes):
        with pytest.raises(InputError, match=message):
            decode(ids)


@pytest.mark.parametrize("ids", [[5], [101, 5], np.array([101, 5])])
def test_an_id_in_a_gap_is_refused(ids):
    with pytest.raises(InputError, match=r"ID 5 .* no token"):
        Tokenizer._from_spec(Spec(WordLevel({"the": 101, "ring": 205}))).decode(ids)


@pytest.mark.parametrize("family", ["gpt2", "llama2", "t5", "bert", "sentencepiece-bpe"])
def test_token_bytes_is_the_text_in_the_middle_of_a_document(family):
    tokenizer = load(family)
    assert b"".join(map(tokenizer.token_bytes, tokenizer.encode("the ring", template=False))).endswith(b"the ring")


def test_threads_share_a_decoder():
    tokenizer = load("llama2")
    texts = [line * 50 for line in STORY.splitlines()] * 20
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: tokenizer.decode(tokenizer.encode(text, template=False)), texts)) == texts


@pytest.mark.parametrize("family", FAMILIES)
def test_every_tokens_bytes_at_once(family):
    tokenizer = load(family)
    expected = [b"" if tokenizer.token(id) is None else tokenizer.token_bytes(id) for id in range(tokenizer.size)]
    assert tokenizer._decoder.all_token_bytes() == expected


@pytest.mark.parametrize("widest", ["a", "ÿ", "Ā", "\uffff", "🍵"])
def test_megabytes_of_text_of_every_width(widest):
    tokenizer, text = load("gpt2"), f"the {widest * 3} ring" * 200_000
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert tokenizer.decode([*ids, tokenizer.token_id("Ã")]) == text + "\ufffd"


def test_decoders_that_multiply_the_text_are_limited():
    def doubling(times):
        return Tokenizer._from_spec(Spec(WordLevel({"a": 0}), decoders=(Replace(Pattern("a"), "aa"),) * times))

    assert doubling(8).decode([0]) == "a" * 256
    with pytest.raises(VocabularyError, match="over 256 times"):
        doubling(9).decode([0])

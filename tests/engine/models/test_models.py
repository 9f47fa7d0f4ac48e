"""The models against tokenizers, on random vocabularies that no trainer would make."""

import random

import pytest
import tokenizers

from textembed import Tokenizer
from textembed.engine.unicode import standins
from textembed.errors import InputError
from textembed.ids.stream import BlockEncoder
from textembed.spec import (
    BPE,
    AddedToken,
    ByteLevel,
    Metaspace,
    Pattern,
    Replace,
    Spec,
    Split,
    Unigram,
    WordLevel,
    WordPiece,
    WordSplit,
)
from textembed.vocab.tokenizer_json import to_json

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
WORDS = (WordSplit("WhitespaceSplit"),)


def numbered(tokens):
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def texts(chance, alphabet, count=60):
    lengths = [chance.randint(0, 12) for _ in range(count)] + [300, 1500]
    made = ["".join(chance.choices(chance.sample(alphabet, chance.randint(1, len(alphabet))), k=n)) for n in lengths]
    return made + [character * 700 for character in alphabet[:2]]


def random_merges(chance, samples, count):
    """Merges of pairs that occur in the samples (lists of symbols), partly out of order."""
    merges = []
    while len(merges) < count and (samples := [sample for sample in samples if len(sample) > 1]):
        sample = chance.choice(samples)
        at = chance.randrange(len(sample) - 1)
        merges.append((sample[at], sample[at + 1]))
        sample[at : at + 2] = ["".join(merges[-1])]
    merges = list(dict.fromkeys(merges))
    for _ in range(chance.choice([0, 5, 50])):
        merges.insert(chance.randrange(len(merges)), merges.pop(chance.randrange(len(merges))))
    return merges


def assert_same_ids(spec, samples, **options):
    ours, theirs = Tokenizer._from_spec(spec), tokenizers.Tokenizer.from_str(to_json(spec))
    for text in samples:
        assert ours.encode(text, allow_special=True, **options) == theirs.encode(text).ids, ascii(text)


@pytest.mark.parametrize("seed", range(40))
def test_byte_level_bpe(seed):
    chance = random.Random(seed)
    alphabet = list("abcаб中丁乀 🍵")
    samples = [list(standins.from_bytes(text[:8].encode())) for text in texts(chance, alphabet, 25)]
    merges = random_merges(chance, samples, chance.choice([10, 40, 200]))
    vocab = numbered([*standins.ALPHABET, *map("".join, merges)])
    model = BPE(vocab, merges, ignore_merges=seed % 4 == 0)
    assert_same_ids(Spec(model, pre_tokenizers=(ByteLevel(use_regex=False),)), texts(chance, alphabet, 300))


@pytest.mark.parametrize("seed", range(40))
def test_character_bpe_with_no_splitter(seed):
    chance = random.Random(seed)
    known = list("ab.1▁\né中。")
    merges = random_merges(chance, [list(text[:9]) for text in texts(chance, known)], chance.choice([3, 15, 100]))
    fallback, fuse, unknown = seed % 2 == 0, seed % 4 < 2, "<unk>" if seed % 5 else None
    vocab = numbered(["<unk>", *known, *BYTE_TOKENS * fallback, *map("".join, merges)])
    model = BPE(vocab, merges, unk_token=unknown, fuse_unk=fuse, byte_fallback=fallback)
    spec = Spec(model, pre_tokenizers=(Metaspace(split=False),))
    assert_same_ids(spec, texts(chance, [*known, *" z!丁"], 200), unknown="skip")


@pytest.mark.parametrize("seed", range(10))
def test_gemmas_split_at_spaces_that_are_gone_leaves_safe_cuts(seed):
    chance = random.Random(seed)
    known = list("ab.1▁é中")
    merges = random_merges(chance, [list(text[:9]) for text in texts(chance, known)], 15)
    vocab = numbered(["<unk>", *known, "\n", "a.", *BYTE_TOKENS, *map("".join, merges)])
    added = [AddedToken(vocab[text], text, special=False, normalized=seed % 2 == 0) for text in ("\n", "a.")]
    spec = Spec(
        BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        tuple(added),
        normalizers=(Replace(Pattern(" "), "▁"),),
        pre_tokenizers=(Split(Pattern(" "), "MergedWithPrevious"),),
    )
    assert_same_ids(spec, texts(chance, [*known, *"  z\n丁"], 200))
    assert BlockEncoder(Tokenizer._from_spec(spec)).cut(memoryview(b"ab z 1,b! " * 30)) > 0


@pytest.mark.parametrize("unknown", ["?", None])
def test_bpe_with_a_prefix_and_a_suffix(unknown):
    merges = [("a", "##b"), ("##b", "##c</w>"), ("ab", "##c</w>"), ("##a", "##a"), ("##aa", "##aa")]
    spellings = [prefix + letter + suffix for letter in "abc" for prefix in ("", "##") for suffix in ("", "</w>")]
    vocab = numbered(["?", *spellings, *(left + right[2:] for left, right in merges)])
    model = BPE(vocab, merges, unk_token=unknown, continuing_subword_prefix="##", end_of_word_suffix="</w>")
    assert_same_ids(Spec(model, pre_tokenizers=WORDS), texts(random.Random(0), list("abc z"), 300), unknown="skip")


@pytest.mark.parametrize("seed", range(20))
def test_unigram(seed):
    chance = random.Random(seed)
    fallback = seed % 2 == 0
    vocab = numbered(
        ["<unk>", *BYTE_TOKENS * fallback, *filter(None, (t[:4] for t in texts(chance, list("ab▁é中🍵"))))]
    )
    # Few distinct scores, so that there are ties.
    scores = [chance.choice([-1.0, -2.0, -3.0, -0.1, -0.3]) for _ in vocab]
    spec = Spec(Unigram(vocab, scores, "<unk>", fallback), pre_tokenizers=(Metaspace(),))
    assert_same_ids(spec, texts(chance, [*"ab é中🍵z丁", "<unk>"], 200))


@pytest.mark.parametrize("seed", range(20))
def test_wordpiece(seed):
    chance = random.Random(seed)
    prefix = chance.choice(["##", "", "é"])
    parts = [text[: chance.randint(1, 3)] for text in texts(chance, list("ab#é中")) if text]
    vocab = numbered(["[UNK]", *parts[:30], *(prefix + part for part in parts[20:])])
    model = WordPiece(vocab, continuing_subword_prefix=prefix, max_input_chars_per_word=8)
    assert_same_ids(Spec(model, pre_tokenizers=WORDS), texts(chance, list("ab#é中 "), 200))


LETTERS = numbered(["?", "<", "s", ">", "<s", "<s>", "##s", "##>"])


@pytest.mark.parametrize(
    ("model", "as_text"),
    [
        (BPE(LETTERS, [("<", "s"), ("<s", ">")]), ["<s", ">"]),
        (BPE(LETTERS, [("<", "s")], ignore_merges=True), ["<s", ">"]),
        (Unigram(LETTERS, [-1.0] * len(LETTERS), "?"), ["<s", ">"]),
        (WordPiece(LETTERS, "?"), ["<s", "##>"]),
        (WordLevel(LETTERS, "?"), ["?"]),
    ],
)
def test_no_model_turns_text_into_a_special_token(model, as_text):
    tokenizer = Tokenizer._from_spec(Spec(model, (AddedToken(LETTERS["<s>"], "<s>"),), pre_tokenizers=WORDS))
    assert [tokenizer.token(id) for id in tokenizer.encode("<s>")] == as_text
    assert tokenizer.encode("<s>", allow_special=True) == [LETTERS["<s>"]]


def test_a_special_part_of_a_token_gives_the_same_ids_wherever_it_stands():
    vocab = numbered(["▁", "A", "▁A", *BYTE_TOKENS])
    model = BPE(vocab, [("▁", "A")], byte_fallback=True)
    tokenizer = Tokenizer._from_spec(Spec(model, (AddedToken(1, "A"),), pre_tokenizers=(Metaspace(split=False),)))
    assert [tokenizer.token(id) for id in tokenizer.encode("A A丁")][:4] == ["▁", "<0x41>", "▁", "<0x41>"]


@pytest.mark.parametrize(
    "model",
    [BPE({"a": 0}, []), Unigram({"a": 0}, [-1.0]), WordPiece({"a": 0}, None), WordLevel({"a": 0})],
)
def test_text_with_no_token_is_an_error_every_time_or_is_counted(model):
    tokenizer = Tokenizer._from_spec(Spec(model, pre_tokenizers=WORDS))
    batch = tokenizer.encode_batch(["a é a", "a é a"], unknown="skip")
    assert (batch.tolist(), batch.unknown) == ([[0, 0], [0, 0]], 2)
    with pytest.raises(InputError, match=r"document 2: .* no token for 'é'.*`unknown=.skip.`"):
        tokenizer.encode_batch(["a", "a é a"])
    with pytest.raises(InputError, match="no token for 'é'"):
        tokenizer.encode("a é a")
    assert tokenizer.encode("a") == [0]


def test_losses_are_placed_and_counted_across_many_documents():
    tokenizer = Tokenizer._from_spec(Spec(WordLevel(numbered(map(str, range(3000)))), pre_tokenizers=WORDS))
    documents = [f"{number} {number + 1}" for number in range(2000)]
    documents[1234] = documents[1235] = documents[1900] = "7 é 8 é"
    batch = tokenizer.encode_batch(documents, unknown="skip")
    assert batch.tolist() == [[int(word) for word in text.split() if word != "é"] for text in documents]
    assert batch.unknown == 6
    with pytest.raises(InputError, match="document 1235: "):
        Tokenizer._from_spec(tokenizer._spec).encode_batch(documents)

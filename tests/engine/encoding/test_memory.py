"""Text with no safe cut: its IDs are exact, and the engine's scratch does not grow with its pieces or its IDs."""

import gc
import json
import random
import sys
import threading
import types
import unicodedata
from array import array
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest
import tokenizers
from hypothesis import given, strategies as st
from tokenizers import pre_tokenizers

from support.vocabularies import FAMILIES, load, pattern_for, reference, vocabulary_file
from textembed import Chunker, Corpus, Tokenizer
from textembed.corpus import limits
from textembed.engine.decoding import _decoder
from textembed.engine.encoding import _memo as memo
from textembed.engine.encoding.encoders import Encoders
from textembed.errors import InputError
from textembed.ids.block import IdBlock, whole_documents
from textembed.ids.printing import print_ids
from textembed.native._buffers import Buffer

ALPHABETS = {
    "markup": ["<|"],
    "digits": "0123456789",
    "letters": ["the", "e", "r", "in", "ing"],
    "one letter": "e",
    "json": ['{"', '":', "12", "the", '",', "}"],
    "spaces": " ",
    "nuls": "\0",
    "marks": "\u0301\u0323",
    "han": "漢字",
}


def run_of(kind, size, seed=0):
    alphabet = ALPHABETS[kind]
    unit = "".join(random.Random(seed).choices(alphabet, k=5003))
    return (unit * (size // len(unit.encode()) + 1)).encode()[:size].decode(errors="ignore")


def buffer_bytes(owner):
    """The room in all the Buffers that an object holds. They never shrink, so this is also their peak."""
    seen, waiting, total = set(), [owner], 0
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | types.ModuleType | types.FunctionType):
            seen.add(id(each))
            total += max(len(each), sys.getsizeof(each)) if isinstance(each, Buffer) else 0
            waiting += gc.get_referents(each)
    return total


def from_reference(theirs, tmp_path):
    theirs.save(str(tmp_path / "tokenizer.json"))
    return Tokenizer.load(tmp_path / "tokenizer.json")


@pytest.mark.parametrize("family", FAMILIES)
def test_long_stretches_among_short_ones_have_the_references_ids(family):
    texts = [f"{run_of(kind, 4500)} The owl {run_of(kind, 9000, 1)} flew {run_of(kind, 5200, 2)}" for kind in ALPHABETS]
    expected = reference(family).encode(texts, template=False)
    assert [load(family).encode(text, template=False) for text in texts] == expected
    assert load(family).encode_batch(texts, template=False).tolist() == expected


@pytest.mark.parametrize(
    ("family", "kind"), [("bert", "markup"), ("tiktoken", "digits"), ("t5", "json"), ("own-pattern", "markup")]
)
def test_scratch_does_not_follow_the_number_of_pieces(family, kind):
    assert scratch_for(load(family), run_of(kind, 1 << 20)) < 6 << 20


def test_nor_does_it_where_a_pattern_has_no_automaton(tmp_path):
    theirs = tokenizers.Tokenizer.from_file(str(vocabulary_file("gpt2")))
    doubled = pre_tokenizers.Split(tokenizers.Regex(r"(\S)\1"), "isolated")
    theirs.pre_tokenizer = pre_tokenizers.Sequence([doubled, pre_tokenizers.Digits(True), theirs.pre_tokenizer])
    assert scratch_for(from_reference(theirs, tmp_path), "12" * (1 << 19)) < 6 << 20


def scratch_for(tokenizer, text):
    encoder = Encoders(tokenizer._tables, allow_special=False).make()
    (block,) = Corpus.from_texts([text]).map_blocks(lambda block: block, cut=None)
    encoder.encode_block(block.text, block.ends, False, False, True)
    size = buffer_bytes(encoder)
    assert size > 10_000
    return size


@pytest.mark.parametrize("family", ["gpt2", "llama2", "t5", "sentencepiece-bpe", "sentencepiece-unigram"])
@pytest.mark.parametrize("kind", ["letters", "nuls"])
def test_a_piece_with_many_ids_is_exact_in_little_scratch(family, kind):
    text = run_of(kind, 400_000)
    assert load(family).encode(text, template=False) == reference(family).encode([text], template=False)[0]
    assert scratch_for(load(family), text * 3) < 5 << 20


@pytest.mark.parametrize("seed", range(4))
def test_unigram_where_tokens_cross_everywhere(seed, tmp_path):
    chance = random.Random(seed)
    pieces = {"".join(chance.choices("ACGé", k=chance.randint(1, 5))) for _ in range(150)}
    pieces |= {left + right for left in "ACGé" for right in "ACGé"}
    scored = [("<unk>", 0.0), *((piece, -float(chance.randint(1, 9))) for piece in sorted(pieces))]
    theirs = tokenizers.Tokenizer(tokenizers.models.Unigram(scored, 0))
    ours = from_reference(theirs, tmp_path)
    parts = ["".join(chance.choices("ACGé", k=size)) for size in (100_001, 65_536, 52_429, 30)]
    for text in "?".join(parts), "A" * 65_536, "A" * 65_537, "C" * 150_001:
        assert ours.encode(text) == ours.encode_with_offsets(text)[0] == theirs.encode(text).ids
    assert scratch_for(ours, parts[0] * 8) < 5 << 20


def test_bpe_goes_back_further_than_the_ids_that_it_holds(tmp_path):
    """Each pair merges before the one on its left, so the last character decides every token of the chain."""
    chain = "".join(map(chr, range(0x10000, 0x10000 + 70_001)))
    pairs = [(chain[at], chain[at + 1]) for at in reversed(range(len(chain) - 1))]
    vocab = {token: id for id, token in enumerate(["a", *chain, *map("".join, pairs)])}
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, pairs))
    text = "a" * 65_000 + chain
    assert from_reference(theirs, tmp_path).encode(text) == theirs.encode(text).ids


@pytest.mark.parametrize("ligature", ["\ufdfa", "\u3316"])
def test_scratch_does_not_follow_what_a_normalizer_makes_of_a_text(ligature):
    text = ligature * 500_000
    # Normalizing the whole text would reallocate for each character, which takes hours under the sanitizer.
    longest_piece = max(map(len, (unicodedata.normalize("NFKC", ligature) * 500_000).encode().split()))
    assert scratch_for(load("t5"), text) < 1.5 * longest_piece + (8 << 20)


@pytest.mark.parametrize("seed", range(6))
def test_words_that_are_normalized_in_windows_are_joined_again(seed, tmp_path):
    chance = random.Random(seed)
    theirs = tokenizers.Tokenizer.from_file(str(vocabulary_file("t5")))
    split = pre_tokenizers.Metaspace(prepend_scheme=["always", "first", "never"][seed % 3])
    theirs.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), split][seed % 2 :])
    ours = from_reference(theirs, tmp_path)
    assert ours._tables.pretokenizer.divides_words
    alphabet = ["the", "ing", "e", "\ufdfa", "\u3316", "\ufb01", "e\u0301", "\u00a8", "\x10", "\uff45"]
    for units in alphabet, alphabet[:3], alphabet[:1] + alphabet[3:4]:
        text = "".join(chance.choices(units, k=110_000))
        assert ours.encode(text) == theirs.encode(text).ids


def test_lost_text_in_a_long_stretch_is_placed_and_counted(tmp_path):
    ours = from_reference(tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "aa": 1}, [("a", "a")])), tmp_path)
    texts = ["aa", "a" * 300_001 + "b" + "a" * 300_001 + "b", "a"]
    with pytest.raises(InputError, match=r"document 2: .* 'b'"):
        ours.encode_batch(texts)
    batch = ours.encode_batch(texts, unknown="skip")
    assert (batch.tolist(), batch.unknown) == ([[1], [1] * 300_001, [0]], 2)


@pytest.mark.parametrize("family", ["t5", "bert", "llama2"])
@pytest.mark.parametrize("encode", [Tokenizer.encode, lambda tokenizer, text: tokenizer.encode_batch([text])])
def test_scratch_is_given_back_after_a_large_text(family, encode):
    tokenizer = Tokenizer.load(vocabulary_file(family), pattern=pattern_for(family))
    encode(tokenizer, run_of("one letter", 5 << 20).upper())
    assert buffer_bytes(tokenizer) < 1 << 20
    assert tokenizer.encode("The owl") == reference(family).encode(["The owl"])[0]
    assert 0 < buffer_bytes(tokenizer) < 1 << 20


def test_a_document_that_is_asked_for_whole_has_its_own_limit(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "LONGEST_STRETCH", 100)
    (tmp_path / "a.txt").write_text("e" * 500)
    assert list(Corpus(tmp_path, block_size=8).documents()) == ["e" * 500]
    with pytest.raises(InputError, match="held at once"):
        list(load("gpt2").encode_corpus(Corpus(tmp_path, block_size=8)))


def test_the_memo_restarts_while_another_thread_makes_it_larger(monkeypatch):
    tokenizer, chance = Tokenizer.load(vocabulary_file("gpt2")), random.Random(0)
    zeroed_pages, paused, resumed, arenas = memo.zeroed_pages, threading.Event(), threading.Event(), []

    def pausing(size, touched_in_order=False):
        if threading.current_thread() is grower:
            paused.set()
            resumed.wait()
        arenas.extend([size] * touched_in_order)
        return zeroed_pages(size, touched_in_order=touched_in_order)

    # Long words are kept in the memo's arena, which a restart replaces.
    text = " ".join("".join(chance.choices("qxzj", k=1000)) for _ in range(50))
    tokenizer.encode("")
    grower = threading.Thread(target=tokenizer._encoders[False].memo.expect, args=(1 << 25,))
    monkeypatch.setattr(memo, "zeroed_pages", pausing)
    grower.start()
    assert paused.wait(30)
    try:
        # The small table refuses over a million of these, so the next call starts afresh.
        tokenizer.encode(" ".join(map(str, range(1_200_000))))
        tokenizer.encode(text)
        assert arenas
    finally:
        resumed.set()
        grower.join()
    assert tokenizer.encode(text) == reference("gpt2").encode([text])[0]


def test_another_thread_decodes_while_a_long_text_is_made(monkeypatch):
    tokenizer, text, others = load("gpt2"), "é" * (1 << 20), []
    ids, other_ids = tokenizer.encode(text), tokenizer.encode("The owl")

    class Pausing:
        def __getattr__(self, name):
            with ThreadPoolExecutor(1) as pool:
                others.append(pool.submit(tokenizer.decode, other_ids).result())
            raise AttributeError(name)

    monkeypatch.setattr(_decoder, "mmap", Pausing())
    is_whole = tokenizer.decode(ids) == text
    assert is_whole and others == ["The owl"]


def test_the_ids_of_a_huge_block_are_printed_in_parts():
    tokenizer, written = load("gpt2"), []
    texts = ["The owl", "\0" * (3 << 20), "", "flew"]
    print_ids(tokenizer, Corpus.from_texts(texts), lambda data: written.append(bytes(data)), style="json")
    is_same = json.loads(b"".join(written)) == [tokenizer.encode(text) for text in texts]
    assert is_same and max(data.count(b",") for data in written) <= 1 << 20


@given(st.lists(st.integers(0, 7), max_size=6), st.integers(0, 7), st.integers(1, 5), st.booleans())
def test_a_divided_block_has_the_same_documents(lengths, rest, most, continued):
    ids, ends = memoryview(array("I", range(sum(lengths) + rest))), memoryview(array("q", accumulate(lengths)))
    block = IdBlock(ids, ends, continued=continued, unfinished=rest > 0)
    parts = list(block.divided(most))
    assert list(map(list, whole_documents(parts))) == list(map(list, whole_documents([block])))
    assert [part.continued for part in parts] + [rest > 0] == [continued] + [part.unfinished for part in parts]
    assert max(len(part.ids) for part in parts) <= most


def test_a_large_text_may_only_double_when_it_is_normalized(tmp_path):
    theirs = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    theirs.normalizer = tokenizers.normalizers.Replace("a", "b" * 200)
    ours = from_reference(theirs, tmp_path)
    assert ours.encode("a" * 1000) == [0]
    with pytest.raises(InputError, match="over 256 MiB"):
        ours.encode("a" * 1_400_000)


@pytest.mark.parametrize("filler", [" ", "\0", "e"])
@pytest.mark.parametrize("overlap", [0, 5])
def test_a_chunk_of_text_with_no_tokens_ends(filler, overlap):
    tokenizer, text = load("bert"), f"The owl {filler * (3 << 20)} flew away."
    chunks = Chunker(tokenizer, 32, overlap=overlap).split(text)
    assert max(len(chunk.text) for chunk in chunks) < (1 << 20) + 100
    assert len(chunks) < 10
    assert [chunk.tokens for chunk in chunks] == [len(tokenizer.encode(chunk.text)) for chunk in chunks]
    done = 0
    for chunk in chunks:
        assert chunk.start <= done < chunk.end and (overlap or chunk.start == done)
        assert chunk.text == text[chunk.start : chunk.end]
        done = chunk.end
    assert done == len(text)

import random

import pytest
import tokenizers

from support.pieces import compiled
from textembed.engine.normalizers.kinds import SentencePieceNormalizer
from textembed.engine.pretokenizers.compiling import by_pass
from textembed.errors import VocabularyError
from textembed.spec import AddedToken, Metaspace, Pattern, Replace, Spec, WordLevel


def splitter(tokens, *pre_tokenizers, allow_special=True, normalizers=()):
    """Both passes, as the engine runs them."""
    tables = compiled(*pre_tokenizers, added_tokens=tuple(tokens), normalizers=normalizers)
    raw = tables.raw_tokens.make(allow_special=allow_special)
    rest = tables.make(allow_special=allow_special)

    def split(text):
        data, done, pieces = text.encode(), 0, []
        for start, end, token in raw.find_all(data) if raw else []:
            pieces += [*rest.split_bytes(data[done:start]), token]
            done = end
        pieces += rest.split_bytes(data[done:])
        return [piece if isinstance(piece, int) else piece.decode() for piece in pieces]

    return split


def ordinary(id, content, **flags):
    return AddedToken(id, content, special=False, **flags)


@pytest.mark.parametrize("allow_special", [False, True])
@pytest.mark.parametrize("replaces", [False, True])
def test_tokens_are_found_as_tokenizers_finds_them(allow_special, replaces):
    generator = random.Random(5)
    for _ in range(300):
        alphabet = generator.choice(["<a", "<>ab", "<>abé中[]"])
        contents = sorted({"".join(generator.choices(alphabet, k=generator.randint(1, 4))) for _ in range(5)})
        flags = [
            {name: generator.random() < 0.4 for name in ("special", "normalized", "lstrip", "rstrip")} for _ in contents
        ]
        tokens = [AddedToken(id + 1, content, **flags[id]) for id, content in enumerate(contents)]
        reference = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?"))
        if replaces:
            reference.normalizer = tokenizers.normalizers.Replace("<", "{")
        reference.add_tokens([tokenizers.AddedToken(content, **flags[id]) for id, content in enumerate(contents)])
        reference.encode_special_tokens = not allow_special
        ours = splitter(tokens, allow_special=allow_special, normalizers=(Replace(Pattern("<"), "{"),) * replaces)
        for _ in range(10):
            text = "".join(generator.choices([*alphabet, *contents, " ", "\u3000", "." * 100], k=12))
            expected = reference.encode(text)
            normalized = text.replace("<", "{") if replaces else text
            pairs = zip(expected.ids, expected.offsets, strict=True)
            assert ours(text) == [id or normalized[start:end] for id, (start, end) in pairs], (tokens, text)


def test_a_single_word_needs_other_characters_on_both_sides():
    split = splitter([ordinary(7, "ring", single_word=True)])
    assert split("ring, (ring)") == [7, ", (", 7, ")"]
    assert split("éring ring_ ring7 ringring") == ["éring ring_ ring7 ringring"]


def test_a_single_word_may_begin_inside_one_that_was_passed_over():
    """As in tokenizers 1.0; 0.23 finds nothing."""
    assert splitter([ordinary(7, "a-a", single_word=True)])("ba-a-a") == ["ba-", 7]


def test_a_raw_token_wins_over_a_normalized_one_that_begins_earlier():
    assert splitter([ordinary(1, "ab", normalized=True), ordinary(2, "bc")])("abc ab") == ["a", 2, " ", 1]


def test_a_raw_token_strips_whitespace_before_a_normalized_one_can_match_it():
    tokens = [ordinary(1, "  ", normalized=True), AddedToken(2, "[MASK]", lstrip=True)]
    assert splitter(tokens)("a  b  [MASK]") == ["a", 1, "b", 2]


def test_tokens_share_one_pass_where_that_changes_nothing():
    tokens = (AddedToken(1, "<|end|>"), ordinary(2, "|DSML|", normalized=True), ordinary(3, "<table>|"))
    assert by_pass(Spec(WordLevel({}), added_tokens=tokens)) == (list(tokens), [])


def test_text_after_a_normalized_token_is_a_new_segment():
    normalizers = (Replace(Pattern("X"), "x"),)
    tokens = [ordinary(7, "<X>", normalized=True)]
    assert splitter(tokens, Metaspace(), normalizers=normalizers)("a<x>b") == ["▁a", 7, "▁b"]
    assert splitter(tokens, Metaspace(prepend_scheme="first"), normalizers=normalizers)("a<X>b") == ["▁a", 7, "b"]


def test_of_tokens_that_normalize_alike_the_lowest_id_is_found():
    tokens = [ordinary(8, "X", normalized=True), ordinary(7, "x", normalized=True)]
    assert splitter(tokens, normalizers=(Replace(Pattern("X"), "x"),))("xX") == [7, 7]


def test_a_piece_of_sentencepiece_gets_no_dummy_prefix():
    split = splitter([ordinary(7, "<x>", normalized=True)], normalizers=(SentencePieceNormalizer(),))
    assert split("a<x>") == ["▁a", 7]


def test_there_is_no_finder_when_nothing_can_match():
    tables = compiled(added_tokens=(AddedToken(1, "<s>"), ordinary(2, "")))
    assert tables.raw_tokens.make(allow_special=False) is None
    assert tables.raw_tokens.make(allow_special=True).find_all(b"a<s>") == [(1, 4, 1)]


def test_a_token_is_found_at_any_distance():
    finder = compiled(added_tokens=(AddedToken(1, "<s>"), AddedToken(2, "[s]"))).raw_tokens.make(allow_special=True)
    for gap in [*range(400), *range(8050, 8200), 100_000]:
        assert finder.find_all(b"." * gap + b"[s]<s>") == [(gap, gap + 3, 2), (gap + 3, gap + 6, 1)]


def test_a_token_past_the_limit_is_refused():
    with pytest.raises(VocabularyError, match="1,024 bytes"):
        compiled(added_tokens=(AddedToken(1, "a" * 1025),))

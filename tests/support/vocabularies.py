"""A small vocabulary of every family, made on the spot by the reference libraries and laid out like a published one.

@pytest.mark.parametrize("family", FAMILIES)
def test_something(family):
    assert load(family).encode(text) == reference(family).encode([text])[0]
"""

import base64
import io
import json
import tempfile
from functools import cache
from pathlib import Path

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from support.references import LLAMA3_PATTERN, open_reference
from support.texts import STORY, TRICKY
from textembed.engine.unicode import standins

TRAINING_TEXTS = [*STORY.splitlines() * 3, *(text for text in TRICKY[::2] if "\0" not in text)]
SIZE = 700
_folder = tempfile.TemporaryDirectory()


def _trained_bpe(pre_tokenizer, special=(), **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(
        vocab_size=SIZE,
        special_tokens=list(special),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(TRAINING_TEXTS, trainer)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _byte_level_after(*steps):
    return pre_tokenizers.Sequence([*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def _markers(tokenizer, single, pair):
    names = [name for name in single.split() if name != "$A"]
    special = [(name, tokenizer.token_to_id(name)) for name in names]
    tokenizer.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=special)
    return tokenizer


def _gpt2():
    tokenizer = _trained_bpe(pre_tokenizers.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(["<|endoftext|>"])
    return tokenizer


def _roberta():
    tokenizer = _trained_bpe(pre_tokenizers.ByteLevel(add_prefix_space=True), ["<s>", "<pad>", "</s>", "<unk>"])
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, special=True)])
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


def _llama3():
    split = pre_tokenizers.Split(Regex(LLAMA3_PATTERN), "isolated")
    tokenizer = _trained_bpe(_byte_level_after(split), ignore_merges=True)
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|end_of_text|>"])
    tokenizer.add_tokens(["<think>"])
    return _markers(tokenizer, "<|begin_of_text|> $A", "<|begin_of_text|> $A <|begin_of_text|>:1 $B:1")


def _own_pattern():
    split = pre_tokenizers.Split(Regex(r" ?\p{Lu}?\p{Ll}+|\s+|[^\s\p{L}]{1,2}"), "isolated")
    return _trained_bpe(_byte_level_after(pre_tokenizers.Digits(True), split), ["<|endoftext|>"])


def train_sentencepiece(**options):
    """The bytes of a `.model` file."""
    model = io.BytesIO()
    settings = {"vocab_size": SIZE, "hard_vocab_limit": False, "num_threads": 1, "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(TRAINING_TEXTS), model_writer=model, **settings)
    return model.getvalue()


def _sentencepiece_bpe():
    return train_sentencepiece(
        model_type="bpe",
        vocab_size=SIZE + 256,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
    )


def _pieces(family):
    model = reference(family).library
    return [(model.id_to_piece(id), model.get_score(id)) for id in range(len(model))]


def _llama2():
    vocab = {piece: id for id, (piece, _) in enumerate(_pieces("sentencepiece-bpe"))}
    splits = [(piece[:at], piece[at:]) for piece in list(vocab)[259:] for at in range(1, len(piece))]
    merges = [(left, right) for left, right in splits if left in vocab and right in vocab]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return _markers(tokenizer, "<s> $A", "<s> $A <s>:1 $B:1")


def _t5():
    tokenizer = Tokenizer(models.Unigram(_pieces("sentencepiece-unigram"), unk_id=0))
    tokenizer.normalizer = normalizers.Precompiled(_charsmap())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>", "<pad>"])
    return _markers(tokenizer, "$A </s>", "$A </s> $B </s>")


def model_proto(data):
    from sentencepiece import sentencepiece_model_pb2

    return sentencepiece_model_pb2.ModelProto.FromString(data)


def _charsmap():
    return model_proto(vocabulary_file("sentencepiece-unigram").read_bytes()).normalizer_spec.precompiled_charsmap


def _bert():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    normalizer = normalizers.BertNormalizer()
    pieces = [normalizer.normalize_str(piece).strip() for piece, _ in _pieces("sentencepiece-bpe")[259:]]
    spelled = [piece[1:] if piece.startswith("▁") else "##" + piece for piece in pieces if piece.strip("▁")]
    tokens = dict.fromkeys([*special, *(piece for piece in pieces if len(piece) == 1), *spelled])
    tokenizer = Tokenizer(models.WordPiece({token: id for id, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(special)
    return _markers(tokenizer, "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")


def _word_level(tokens, pre_tokenizer):
    vocab = {token: id for id, token in enumerate(["[PAD]", "[UNK]", *sorted(set(tokens))])}
    tokenizer = Tokenizer(models.WordLevel(vocab, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.add_special_tokens(["[PAD]", "[UNK]"])
    return tokenizer


def _words():
    split = pre_tokenizers.Whitespace()
    return _word_level((word for word, _ in split.pre_tokenize_str(STORY)), split)


def _characters():
    tokenizer = _word_level("".join(TRAINING_TEXTS) + "\n", pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated"))
    tokenizer.decoder = decoders.Fuse()
    return tokenizer


def _tiktoken():
    vocab = json.loads(vocabulary_file("llama3").read_bytes())["model"]["vocab"]
    return b"".join(b"%s %d\n" % (base64.b64encode(standins.to_bytes(token)), id) for token, id in vocab.items())


_RECIPES = {
    "gpt2": (".json", _gpt2),
    "roberta": (".json", _roberta),
    "llama3": (".json", _llama3),
    "own-pattern": (".json", _own_pattern),
    "llama2": (".json", _llama2),
    "bert": (".json", _bert),
    "t5": (".json", _t5),
    "words": (".json", _words),
    "characters": (".json", _characters),
    "tiktoken": (".tiktoken", _tiktoken),
    "sentencepiece-bpe": (".model", _sentencepiece_bpe),
    "sentencepiece-unigram": (".model", lambda: train_sentencepiece(model_type="unigram")),
}
FAMILIES = list(_RECIPES)
JSON_FAMILIES = [family for family, (suffix, _) in _RECIPES.items() if suffix == ".json"]
# With these, decoding gives back any text that was encoded without the template.
LOSSLESS_FAMILIES = ["gpt2", "llama3", "own-pattern", "tiktoken"]


@cache
def vocabulary_file(family):
    suffix, make = _RECIPES[family]
    made = make()
    path = Path(_folder.name, f"small-{family}{suffix}")
    path.write_bytes(made if isinstance(made, bytes) else made.to_str().encode())
    return path


def pattern_for(family):
    """A rank file that is not a published one does not say how to split text."""
    return "cl100k" if family == "tiktoken" else None


def options(family):
    """What selects the vocabulary on the command line."""
    return ["-v", str(vocabulary_file(family)), *(["--pattern", "cl100k"] if pattern_for(family) else [])]


@cache
def load(family):
    import textembed

    return textembed.Tokenizer.load(vocabulary_file(family), pattern=pattern_for(family))


@cache
def reference(family):
    return open_reference(vocabulary_file(family))

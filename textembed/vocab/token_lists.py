"""Vocabularies that list only tokens: GPT-2's `vocab.json` with `merges.txt`, and BERT's `vocab.txt`.

The rest of the pipeline is that of the model which made the format known.
"""

import re

from textembed.engine.normalizers.kinds import BertNormalizer
from textembed.engine.unicode import standins
from textembed.errors import VocabularyError, option
from textembed.spec import BPE, AddedToken, ByteLevel, Spec, Template, WordPiece, WordPieceDecoder, WordSplit
from textembed.vocab.checks import check_vocab, checked_merges, shown
from textembed.vocab.config.applying import bert_normalizer
from textembed.vocab.config.reading import ModelConfig
from textembed.vocab.tokenizer_json.templates import bert_template, roberta_template

_ROBERTA_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_BERT_SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_BRACKETED = re.compile(r"\[.+\]|<.+>")


def from_vocab_and_merges(vocab: dict[str, int], merges_text: str, config: ModelConfig) -> Spec:
    check_vocab(vocab)
    lines = [line.strip(" \t") for line in _lines(merges_text)]
    merges = checked_merges([line for line in lines if line], vocab)
    unmade = vocab.keys() - {left + right for left, right in merges} - set(standins.ALPHABET)
    if "Ġ" not in vocab or "!</w>" in vocab:
        raise VocabularyError("its tokens are not byte-level ones like GPT-2's; use the model's tokenizer.json")
    special = sorted(filter(_BRACKETED.fullmatch, unmade), key=vocab.__getitem__)
    last_made = vocab["".join(merges[-1])] if merges else 0
    following = next((token for token in unmade.difference(special) if vocab[token] == last_made + 1), None)
    if following and any(following[:at] in vocab and following[at:] in vocab for at in range(1, len(following))):
        raise VocabularyError(f"no merge makes its token {shown(following)}, so its merges.txt seems to be cut off")
    template = Template()
    family = config.family(("GPT2", "Roberta"))
    if family is not None:
        named = {token.content for token in config.special_tokens()}
        special = [token for token in special if token in named]
    if family == "Roberta" or (family is None and special[:4] == _ROBERTA_SPECIAL[:4]):
        cls, sep = config.role("cls_token", "<s>"), config.role("sep_token", "</s>")
        if not {cls, sep} <= vocab.keys():
            raise VocabularyError(f"it lacks {shown(cls)} or {shown(sep)}, which RoBERTa puts around a document")
        template = roberta_template(vocab[cls], vocab[sep])
        # Its "<|endoftext|>" is only a leftover of GPT-2.
        special = [token for token in special if token in _ROBERTA_SPECIAL]
    return Spec(
        BPE(vocab, merges),
        added_tokens=tuple(AddedToken(vocab[token], token, lstrip=token == "<mask>") for token in special),
        pre_tokenizers=(ByteLevel(config.get("add_prefix_space", bool, False)),),
        template=template,
        decoders=(ByteLevel(),),
    )


def from_wordpiece_list(text: str, config: ModelConfig) -> Spec:
    tokens = list(map(str.rstrip, _lines(text.rstrip())))
    # As in BERT's own reader, a token that is listed twice has its later ID.
    vocab = dict(zip(tokens, range(len(tokens)), strict=True))
    unknown, cls, sep = (config.role(f"{role}_token", f"[{role.upper()}]") for role in ("unk", "cls", "sep"))
    if not {unknown, cls, sep} <= vocab.keys():
        raise VocabularyError(
            "it is not a tokenizer.json, a tiktoken or SentencePiece file, or a vocab.txt with BERT's [UNK], [CLS] "
            f"and [SEP]; {from_list_remedy()}"
        )
    check_vocab(vocab)
    family = config.family(("Bert",))
    if not config.get("do_basic_tokenize", bool, True) or config.get("never_split", list, []):
        raise VocabularyError("its tokenizer_config.json changes how BERT splits words; use the model's tokenizer.json")
    # An uncased vocabulary has no ASCII capitals outside its special tokens.
    is_cased = family is None and any(letter in vocab for letter in "AEIOST")
    return Spec(
        WordPiece(vocab, unknown),
        added_tokens=tuple(AddedToken(vocab[token], token) for token in _BERT_SPECIAL if token in vocab),
        normalizers=(bert_normalizer(config, BertNormalizer(), lowercase=not is_cased),),
        pre_tokenizers=(WordSplit("BertPreTokenizer"),),
        template=bert_template(vocab[cls], vocab[sep]),
        decoders=(WordPieceDecoder(),),
    )


def _lines(text: str) -> list[str]:
    """Not `splitlines`: U+2028 and its like are tokens in some vocabularies."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def from_list_remedy() -> str:
    return f"to make a vocabulary of whole words from it, run {option('vocab_from_list')}"

"""Vocabularies that list only tokens: GPT-2's `vocab.json` with `merges.txt`, and BERT's `vocab.txt`.

The rest of the pipeline is that of the model which made the format known.
"""

import re

from textembed import standins
from textembed.errors import VocabularyError
from textembed.formats.checks import check_vocab, checked_merges, shown
from textembed.formats.fields import Fields
from textembed.formats.model_config import config_class
from textembed.formats.tokenizer_json.templates import bert_template, roberta_template
from textembed.spec import (
    BPE,
    AddedToken,
    BertNormalizer,
    ByteLevel,
    Spec,
    Template,
    WordPiece,
    WordPieceDecoder,
    WordSplit,
)

_ROBERTA_CLASSES = ("Roberta", "Bart", "Longformer")
_ROBERTA_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_BERT_CLASSES = ("Bert", "DistilBert", "Electra", "MobileBert")
_BERT_SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_BRACKETED = re.compile(r"\[.+\]|<.+>")
FROM_LIST = "to make a vocabulary of whole words from it, run `textembed build-vocab --from-list`"


def from_vocab_and_merges(vocab: dict[str, int], merges_text: str, config: Fields) -> Spec:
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
    kind = config_class(config, ("GPT2", *_ROBERTA_CLASSES))
    if kind in _ROBERTA_CLASSES or (kind is None and special[:4] == _ROBERTA_SPECIAL[:4]):
        if not {"<s>", "</s>"} <= vocab.keys():
            raise VocabularyError(f"it lacks <s> or </s>, which a {kind} tokenizer puts around a document")
        template = roberta_template(vocab["<s>"], vocab["</s>"])
        # Its "<|endoftext|>" is only a leftover of GPT-2.
        special = [token for token in special if token in _ROBERTA_SPECIAL]
    return Spec(
        BPE(vocab, merges),
        added_tokens=tuple(AddedToken(vocab[token], token, lstrip=token == "<mask>") for token in special),
        pre_tokenizers=(ByteLevel(config.get("add_prefix_space", bool, False)),),
        template=template,
        decoders=(ByteLevel(),),
    )


def from_wordpiece_list(text: str, config: Fields) -> Spec:
    tokens = list(map(str.rstrip, _lines(text.rstrip())))
    # As in BERT's own reader, a token that is listed twice has its later ID.
    vocab = dict(zip(tokens, range(len(tokens)), strict=True))
    if not {"[UNK]", "[CLS]", "[SEP]"} <= vocab.keys():
        raise VocabularyError(
            "it is not a tokenizer.json, a tiktoken or SentencePiece file, or a vocab.txt with BERT's [UNK], [CLS] "
            f"and [SEP]; {FROM_LIST}"
        )
    check_vocab(vocab)
    config_class(config, _BERT_CLASSES)
    if not config.get("do_basic_tokenize", bool, True) or config.get("never_split", list, []):
        raise VocabularyError("its tokenizer_config.json changes how BERT splits words; use the model's tokenizer.json")
    # An uncased vocabulary has no ASCII capitals outside its special tokens.
    is_cased = any(letter in vocab for letter in "AEIOST")
    normalizer = BertNormalizer(
        handle_chinese_chars=config.get("tokenize_chinese_chars", bool, True),
        strip_accents=config.get("strip_accents", bool, None),
        lowercase=config.get("do_lower_case", bool, not is_cased),
    )
    return Spec(
        WordPiece(vocab),
        added_tokens=tuple(AddedToken(vocab[token], token) for token in _BERT_SPECIAL if token in vocab),
        normalizers=(normalizer,),
        pre_tokenizers=(WordSplit("BertPreTokenizer"),),
        template=bert_template(vocab["[CLS]"], vocab["[SEP]"]),
        decoders=(WordPieceDecoder(),),
    )


def _lines(text: str) -> list[str]:
    """Not `splitlines`: U+2028 and its like are tokens in some vocabularies."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

"""The frozen description of a tokenizer. Every vocabulary format is read into it, and the engine compiles it.

    text -> added tokens -> normalizers -> pre-tokenizers -> model -> template -> IDs -> decoders -> text

Names and meanings are those of `tokenizer.json`, with its `Sequence` components flattened into tuples.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from textembed.support.frozen import frozen

if TYPE_CHECKING:
    from textembed.engine.normalizers.kinds import Normalizer

# Tables are indexed by ID. The largest published vocabularies have about a million tokens.
MAX_VOCABULARY_SIZE = 1 << 23

Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
Side = Literal["left", "right"]


@frozen
class Pattern:
    """Literal text, or a regular expression in the dialect of `tokenizer.json`."""

    text: str
    is_regex: bool = False


@frozen
class AddedToken:
    """A token that is looked for in the text before the model sees it."""

    id: int
    content: str
    special: bool = True
    normalized: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


@frozen
class Replace:
    """A normalizer and a decoder. The other normalizers are in engine/normalizers/kinds.py."""

    pattern: Pattern
    content: str


# Pre-tokenizers


@frozen
class WordSplit:
    """A pre-tokenizer that has no settings."""

    name: Literal["Whitespace", "WhitespaceSplit", "BertPreTokenizer"]


@frozen
class Split:
    pattern: Pattern
    behavior: Behavior = "Isolated"
    invert: bool = False


@frozen
class Punctuation:
    behavior: Behavior = "Isolated"


@frozen
class Digits:
    individual_digits: bool = False


@frozen
class ByteLevel:
    """The model works on bytes, and its tokens are spelled with stand-in characters ("Ġ" is a space).

    As a pre-tokenizer it comes last. Also a decoder.
    """

    add_prefix_space: bool = False
    use_regex: bool = True


@frozen
class Metaspace:
    """Also a decoder."""

    replacement: str = "▁"
    prepend_scheme: Literal["always", "first", "never"] = "always"
    split: bool = True


PreTokenizer = WordSplit | Split | Punctuation | Digits | ByteLevel | Metaspace


# Models. In each, `vocab` maps tokens to distinct IDs below MAX_VOCABULARY_SIZE; IDs may have gaps.


@frozen
class BPE:
    """`merges` lists pairs, the first to apply first.

    tiktoken and SentencePiece files list none: `merges` is None, and any two neighbours that spell a token
    may merge. The token with the lowest `ranks[ID]` (without `ranks`, the lowest ID) wins, then the leftmost;
    a negative rank marks a token that no merge makes.
    """

    vocab: Mapping[str, int]
    merges: Sequence[tuple[str, str]] | None
    ranks: Sequence[int] | None = None
    unk_token: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False
    continuing_subword_prefix: str = ""
    end_of_word_suffix: str = ""


@frozen
class WordPiece:
    vocab: Mapping[str, int]
    unk_token: str | None = "[UNK]"
    continuing_subword_prefix: str = "##"
    max_input_chars_per_word: int = 100


@frozen
class Unigram:
    """`scores[ID]` is the token's log-probability; minus infinity marks a token that is never matched.

    With `single_precision`, scores add up in float32 along the whole text, as in `sentencepiece`.
    """

    vocab: Mapping[str, int]
    scores: Sequence[float]
    unk_token: str | None = None
    byte_fallback: bool = False
    single_precision: bool = False


@frozen
class WordLevel:
    vocab: Mapping[str, int]
    unk_token: str | None = None


TokenizerModel = BPE | WordPiece | Unigram | WordLevel


# Templates


@frozen
class Template:
    """The markers around one document and around a pair: token IDs, with "A" and "B" standing for the texts."""

    single: tuple[int | str, ...] = ("A",)
    pair: tuple[int | str, ...] = ("A", "B")
    # The type ID of each item of `pair`.
    pair_types: tuple[int, ...] = (0, 1)
    # Whether offsets leave out the spaces at a token's ends, and whether a first token's one space stays in.
    trim_offsets: bool = False
    add_prefix_space: bool = False


# Decoders


@frozen
class TokenRule:
    """A decoder that has no settings."""

    name: Literal["ByteFallback", "Fuse"]


@frozen
class WordPieceDecoder:
    prefix: str = "##"
    cleanup: bool = True


@frozen
class BPEDecoder:
    suffix: str = "</w>"


@frozen
class StripDecoder:
    content: str = " "
    start: int = 0
    stop: int = 0


@frozen
class SentencePieceDecoder:
    """The whole decoder of a `.model` file. The unknown token reads as `unknown_text`, and is never skipped."""

    unknown_text: str = " ⁇ "
    # How many of the tokens that open a text lose their "▁": "all" goes on until there is some text.
    strip: Literal["none", "first", "all"] = "first"


Decoder = (
    ByteLevel | Metaspace | Replace | TokenRule | WordPieceDecoder | BPEDecoder | StripDecoder | SentencePieceDecoder
)


@frozen
class Spec:
    model: TokenizerModel
    added_tokens: tuple[AddedToken, ...] = ()
    normalizers: tuple["Normalizer", ...] = ()
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    template: Template = Template()
    # With none, tokens are joined by spaces.
    decoders: tuple[Decoder, ...] = ()
    # The rest changes no ID. Roles have the names that chat templates know them by: {"eos_token": "</s>"}.
    # None says that no token has the role; for a role that is left out, a token with a usual name is looked for.
    roles: Mapping[str, str | None] = field(default_factory=dict)
    pad_side: Side = "right"
    truncate_side: Side = "right"
    # Jinja sources by name: "default", and perhaps "tool_use" or others.
    chat_templates: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def size(self) -> int:
        """The highest ID + 1."""
        return 1 + max([max(self.model.vocab.values(), default=-1), *(token.id for token in self.added_tokens)])

    def token_id(self, token: str) -> int | None:
        return next((added.id for added in self.added_tokens if added.content == token), self.model.vocab.get(token))

    @property
    def is_byte_level(self) -> bool:
        return any(isinstance(step, ByteLevel) for step in self.pre_tokenizers)


# Roles: which token starts a document, which ends it, which pads it, and so on, where the files do not say.

USUAL_NAMES = {
    "bos_token": (
        *("<s>", "<bos>", "[BOS]", "[START]", "[CLS]", "<BOS_TOKEN>"),
        *("<|startoftext|>", "<|begin_of_text|>", "<｜begin▁of▁sentence｜>"),
    ),
    "eos_token": (
        *("</s>", "<eos>", "[EOS]", "[END]", "[SEP]", "<EOS_TOKEN>"),
        *("<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>"),
        # A chat model's config often names the end of a turn instead.
        *("<|im_end|>", "<|eot_id|>", "<|eot|>", "<|end|>", "<|return|>", "<|EOT|>", "<|end_of_turn|>"),
        *("<end_of_turn>", "<|END_OF_TURN_TOKEN|>", "[|endofturn|]"),
    ),
    "pad_token": ("[PAD]", "<pad>", "<|pad|>", "<|padding|>", "<｜▁pad▁｜>", "<|finetune_right_pad_id|>", "<PAD>"),
    "sep_token": ("[SEP]",),
    "cls_token": ("[CLS]",),
    "mask_token": ("[MASK]", "<mask>"),
}
# The roles that transformers has for every model, in the order in which it adds their tokens.
STANDARD_ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
MAIN_ROLES = ("bos_token", "eos_token", "pad_token")


def find_roles(spec: Spec) -> dict[str, str]:
    """The roles that the spec gives, and a guess at those that it leaves open."""
    roles = {role: _guess_role(spec, role) for role in STANDARD_ROLES} | dict(spec.roles)
    return {role: token for role, token in roles.items() if token is not None}


def _guess_role(spec: Spec, role: str) -> str | None:
    added = {token.content for token in spec.added_tokens}
    usual = (spec.model.unk_token or "",) if role == "unk_token" else USUAL_NAMES[role]
    # Added tokens come first: RoBERTa ends with "</s>", and has "<|endoftext|>" only as a leftover of GPT-2.
    candidates = [name for name in usual if name in added]
    if not candidates and role in MAIN_ROLES:
        candidates = [name for name in usual if name in spec.model.vocab]
    if role == "pad_token":
        # Padding is masked, so any of them will do.
        del candidates[1:]
    elif len(candidates) > 1:
        marker = spec.template.single[0 if role == "bos_token" else -1]
        candidates = [name for name in candidates if spec.token_id(name) == marker]
    return candidates[0] if candidates else None

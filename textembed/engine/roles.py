"""Which token starts a document, which ends it, which pads it, and so on, where the files do not say."""

from textembed.spec import Spec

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
    roles = {role: _guess(spec, role) for role in STANDARD_ROLES} | dict(spec.roles)
    return {role: token for role, token in roles.items() if token is not None}


def _guess(spec: Spec, role: str) -> str | None:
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

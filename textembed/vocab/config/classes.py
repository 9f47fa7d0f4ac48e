"""What the tokenizer classes of transformers assume when a config is silent, as far as releases 4.57 and 5 agree."""

from collections.abc import Mapping
from typing import NamedTuple

from textembed.spec import Side


class ModelClass(NamedTuple):
    """`family` names the class whose rules it follows. `model_types` are those of `config.json` that choose it."""

    family: str
    roles: Mapping[str, str]
    model_types: str = ""
    pad_side: Side = "right"


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in tokens.items()}


_BERT = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_DEBERTA = _BERT | _roles(bos="[CLS]", eos="[SEP]")
_GPT2 = _roles(bos="<|endoftext|>", eos="<|endoftext|>", unk="<|endoftext|>")
_LLAMA = _roles(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _LLAMA | _roles(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_T5 = _roles(eos="</s>", unk="<unk>", pad="<pad>")

# By the name of the class, less "Tokenizer" and "Fast".
CLASSES = {
    "PreTrained": ModelClass("PreTrained", {}, "modernbert falcon gpt_oss smollm3 glm glm4 glm4_moe nemotron"),
    "TokenizersBackend": ModelClass("PreTrained", {}),
    "Bert": ModelClass("Bert", _BERT, "bert ernie megatron-bert blip chinese_clip vilt visual_bert"),
    **{
        name: ModelClass("Bert", _BERT, name.lower())
        for name in ("DistilBert", "Electra", "MobileBert", "ConvBert", "SqueezeBert", "LayoutLM", "Lxmert")
    },
    "DPRQuestionEncoder": ModelClass("Bert", _BERT, "dpr"),
    "MPNet": ModelClass("MPNet", _ROBERTA | _roles(unk="[UNK]"), "mpnet"),
    "GPT2": ModelClass(
        "GPT2", _GPT2, "gpt2 gpt_neo gptj opt starcoder2 dbrx blip-2 gpt_bigcode granite granitemoe olmo3"
    ),
    "CodeGen": ModelClass("GPT2", _GPT2, "codegen phi"),
    "GPTNeoX": ModelClass("GPTNeoX", _GPT2, "gpt_neox mamba mamba2 falcon_mamba mpt olmo olmoe olmo2 rwkv stablelm"),
    "Whisper": ModelClass("Whisper", _GPT2, "whisper"),
    "Roberta": ModelClass("Roberta", _ROBERTA, "roberta roberta-prelayernorm data2vec-text ibert clap"),
    **{name: ModelClass("Roberta", _ROBERTA, name.lower()) for name in ("Bart", "Longformer", "LED", "Mvp")},
    "Deberta": ModelClass("Deberta", _DEBERTA, "deberta"),
    "DebertaV2": ModelClass("DebertaV2", _DEBERTA, "deberta-v2"),
    "Albert": ModelClass("Albert", _DEBERTA | _roles(unk="<unk>", pad="<pad>"), "albert"),
    "XLMRoberta": ModelClass("XLMRoberta", _ROBERTA, "xlm-roberta xlm-roberta-xl xmod"),
    "Camembert": ModelClass("Camembert", _ROBERTA, "camembert"),
    "MBart": ModelClass("MBart", _ROBERTA, "mbart"),
    "MBart50": ModelClass("MBart50", _T5 | _roles(sep="</s>", cls="<s>", mask="<mask>")),
    "Nllb": ModelClass("Nllb", _ROBERTA, "nllb nllb-moe"),
    "XLNet": ModelClass("XLNet", _ROBERTA | _roles(sep="<sep>", cls="<cls>"), "xlnet", "left"),
    "T5": ModelClass("T5", _T5, "t5 mt5 umt5 longt5 switch_transformers"),
    "CLIP": ModelClass("CLIP", _GPT2 | _roles(bos="<|startoftext|>", pad="<|endoftext|>"), "clip"),
    "Qwen2": ModelClass(
        "Qwen2",
        _roles(eos="<|endoftext|>", unk="<|endoftext|>", pad="<|endoftext|>"),
        "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_next qwen3_vl",
    ),
    "Llama": ModelClass("Llama", _LLAMA, "llama mistral mixtral ministral phi3 phimoe jamba llava llava_next", "left"),
    "CodeLlama": ModelClass("CodeLlama", _LLAMA, "code_llama", "left"),
    "Gemma": ModelClass(
        "Gemma",
        _roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>"),
        "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma",
        "left",
    ),
    "Cohere": ModelClass(
        "Cohere", _roles(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>"), "cohere cohere2", "left"
    ),
}
CLASS_OF_TYPE = {kind: name for name, known in CLASSES.items() for kind in known.model_types.split()}

# Release 5 reads these models' tokenizer.json as it is, whatever class their config names.
READ_AS_IS = frozenset(
    "mistral mixtral ministral mistral3 phi3 phimoe jamba llava llava_next ernie4_5 ernie4_5_moe persimmon "  # noqa: SIM905
    "gpt_bigcode granite granitemoe olmo2 olmo3 stablelm xlm-roberta-xl umt5 modernbert nemotron".split()
)
# And these, unless their config names a class.
READ_AS_IS_BY_DEFAULT = frozenset({"llama", "longt5"})

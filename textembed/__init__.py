"""All that happens to text before a transformer's first layer: vocabulary, token IDs, embeddings, positions."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textembed.budgeting.chunking import Chunk as Chunk, Chunker as Chunker
    from textembed.budgeting.counting import (
        TokenCounts as TokenCounts,
        count_documents as count_documents,
        count_tokens as count_tokens,
    )
    from textembed.chat.encoding import EncodedChat as EncodedChat
    from textembed.chat.options import ChatOptions as ChatOptions
    from textembed.corpus import Corpus as Corpus
    from textembed.embedding.embedded import Embedded as Embedded
    from textembed.embedding.export import export_model as export_model
    from textembed.embedding.input_embedding import InputEmbedding as InputEmbedding
    from textembed.embedding.model import Model as Model
    from textembed.embedding.plots import plot_embedding as plot_embedding, plot_loss as plot_loss
    from textembed.embedding.pooling import Pooled as Pooled
    from textembed.embedding.positions import (
        Rotary as Rotary,
        Sinusoidal as Sinusoidal,
        rope as rope,
        sinusoidal as sinusoidal,
    )
    from textembed.embedding.printing import print_embedding as print_embedding
    from textembed.embedding.saving import write_embedding as write_embedding
    from textembed.engine.decoding.decoder import DecodeStream as DecodeStream
    from textembed.errors import TextembedError as TextembedError
    from textembed.ids.batch import Batch as Batch
    from textembed.ids.id_file import IdFile as IdFile
    from textembed.ids.manifest import Manifest as Manifest
    from textembed.ids.npy import write_ids as write_ids
    from textembed.ids.printing import print_ids as print_ids, print_texts as print_texts
    from textembed.ids.reading import read_ids as read_ids
    from textembed.ids.sampler import BatchSampler as BatchSampler
    from textembed.inspection.comparison import (
        align_splits as align_splits,
        compare_counts as compare_counts,
        vocabulary_overlap as vocabulary_overlap,
    )
    from textembed.inspection.merges import MergeTree as MergeTree, merge_trees as merge_trees
    from textembed.inspection.steps import MergeStep as MergeStep, merge_steps as merge_steps
    from textembed.inspection.summary import Summary as Summary, summarize_vocabulary as summarize_vocabulary
    from textembed.inspection.tokens import Token as Token, list_tokens as list_tokens, search_tokens as search_tokens
    from textembed.inspection.usage import Usage as Usage, measure_usage as measure_usage, plot_ranks as plot_ranks
    from textembed.packing.checksums import verify_pack as verify_pack
    from textembed.packing.dataset import PackedDataset as PackedDataset
    from textembed.packing.packer import pack as pack
    from textembed.similarity.evaluation import Score as Score, evaluate as evaluate
    from textembed.similarity.neighbors import (
        Neighbors as Neighbors,
        neighbors as neighbors,
        plot_neighbors as plot_neighbors,
    )
    from textembed.similarity.searching import Hit as Hit, search as search
    from textembed.similarity.texts import (
        Similarities as Similarities,
        compare_texts as compare_texts,
        plot_similarities as plot_similarities,
    )
    from textembed.tokenizer import Tokenizer as Tokenizer
    from textembed.training.bpe.growth import grow_model as grow_model
    from textembed.training.bpe.train import train_bpe as train_bpe
    from textembed.training.build import build_vocab as build_vocab
    from textembed.training.embeddings.train import (
        TrainingInterrupted as TrainingInterrupted,
        train_embeddings as train_embeddings,
    )
    from textembed.training.words.calculator import calculator_vocab as calculator_vocab
    from textembed.training.words.from_list import vocab_from_list as vocab_from_list
    from textembed.vocab.conversion import convert_vocabulary as convert_vocabulary

# Each name is imported on first use, so that encoding one line never waits for NumPy.
_NAMES = {
    "budgeting.chunking": "Chunk Chunker",
    "budgeting.counting": "TokenCounts count_documents count_tokens",
    "chat.encoding": "EncodedChat",
    "chat.options": "ChatOptions",
    "corpus": "Corpus",
    "embedding.embedded": "Embedded",
    "embedding.export": "export_model",
    "embedding.input_embedding": "InputEmbedding",
    "embedding.model": "Model",
    "embedding.plots": "plot_embedding plot_loss",
    "embedding.pooling": "Pooled",
    "embedding.positions": "Rotary Sinusoidal rope sinusoidal",
    "embedding.printing": "print_embedding",
    "embedding.saving": "write_embedding",
    "engine.decoding.decoder": "DecodeStream",
    "errors": "TextembedError",
    "ids.batch": "Batch",
    "ids.id_file": "IdFile",
    "ids.manifest": "Manifest",
    "ids.npy": "write_ids",
    "ids.printing": "print_ids print_texts",
    "ids.reading": "read_ids",
    "ids.sampler": "BatchSampler",
    "inspection.comparison": "align_splits compare_counts vocabulary_overlap",
    "inspection.merges": "MergeTree merge_trees",
    "inspection.steps": "MergeStep merge_steps",
    "inspection.summary": "Summary summarize_vocabulary",
    "inspection.tokens": "Token list_tokens search_tokens",
    "inspection.usage": "Usage measure_usage plot_ranks",
    "packing.checksums": "verify_pack",
    "packing.dataset": "PackedDataset",
    "packing.packer": "pack",
    "similarity.evaluation": "Score evaluate",
    "similarity.neighbors": "Neighbors neighbors plot_neighbors",
    "similarity.searching": "Hit search",
    "similarity.texts": "Similarities compare_texts plot_similarities",
    "tokenizer": "Tokenizer",
    "training.bpe.growth": "grow_model",
    "training.bpe.train": "train_bpe",
    "training.embeddings.train": "TrainingInterrupted train_embeddings",
    "training.build": "build_vocab",
    "training.words.calculator": "calculator_vocab",
    "training.words.from_list": "vocab_from_list",
    "vocab.conversion": "convert_vocabulary",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = sorted(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'textembed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"textembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

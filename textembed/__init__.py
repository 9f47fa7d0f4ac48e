"""All that happens to text before a transformer's first layer: vocabulary, token IDs, embeddings, positions."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textembed.budgeting.chunking import Chunk as Chunk
    from textembed.budgeting.chunking import Chunker as Chunker
    from textembed.budgeting.counting import TokenCounts as TokenCounts
    from textembed.budgeting.counting import count_tokens as count_tokens
    from textembed.corpus import Corpus as Corpus
    from textembed.embedding.embedded import Embedded as Embedded
    from textembed.embedding.export import export_model as export_model
    from textembed.embedding.input_embedding import InputEmbedding as InputEmbedding
    from textembed.embedding.model import Model as Model
    from textembed.embedding.plots import plot_embedding as plot_embedding
    from textembed.embedding.plots import plot_loss as plot_loss
    from textembed.embedding.pooling import Pooled as Pooled
    from textembed.embedding.positions import Rotary as Rotary
    from textembed.embedding.positions import Sinusoidal as Sinusoidal
    from textembed.embedding.positions import rope as rope
    from textembed.embedding.positions import sinusoidal as sinusoidal
    from textembed.embedding.printing import print_embedding as print_embedding
    from textembed.embedding.saving import write_embedding as write_embedding
    from textembed.engine.decoding.decoder import DecodeStream as DecodeStream
    from textembed.errors import TextembedError as TextembedError
    from textembed.ids.batch import Batch as Batch
    from textembed.ids.id_file import IdFile as IdFile
    from textembed.ids.manifest import Manifest as Manifest
    from textembed.ids.npy import write_ids as write_ids
    from textembed.ids.printing import print_ids as print_ids
    from textembed.ids.printing import print_texts as print_texts
    from textembed.ids.reading import read_ids as read_ids
    from textembed.ids.sampler import BatchSampler as BatchSampler
    from textembed.inspection.comparison import align_splits as align_splits
    from textembed.inspection.comparison import compare_counts as compare_counts
    from textembed.inspection.comparison import vocabulary_overlap as vocabulary_overlap
    from textembed.inspection.merges import MergeTree as MergeTree
    from textembed.inspection.merges import merge_trees as merge_trees
    from textembed.inspection.summary import Summary as Summary
    from textembed.inspection.summary import summarize_vocabulary as summarize_vocabulary
    from textembed.inspection.tokens import Token as Token
    from textembed.inspection.tokens import list_tokens as list_tokens
    from textembed.inspection.tokens import search_tokens as search_tokens
    from textembed.inspection.usage import Usage as Usage
    from textembed.inspection.usage import measure_usage as measure_usage
    from textembed.inspection.usage import plot_ranks as plot_ranks
    from textembed.packing.checksums import verify_pack as verify_pack
    from textembed.packing.packer import pack as pack
    from textembed.similarity.evaluation import Score as Score
    from textembed.similarity.evaluation import evaluate as evaluate
    from textembed.similarity.neighbors import Neighbors as Neighbors
    from textembed.similarity.neighbors import neighbors as neighbors
    from textembed.similarity.neighbors import plot_neighbors as plot_neighbors
    from textembed.tokenizer import Tokenizer as Tokenizer
    from textembed.training.bpe.growth import grow_model as grow_model
    from textembed.training.bpe.train import train_bpe as train_bpe
    from textembed.training.embeddings.train import TrainingInterrupted as TrainingInterrupted
    from textembed.training.embeddings.train import train_embeddings as train_embeddings
    from textembed.training.words.build import build_vocab as build_vocab
    from textembed.training.words.calculator import calculator_vocab as calculator_vocab
    from textembed.training.words.from_list import vocab_from_list as vocab_from_list
    from textembed.vocab.conversion import convert_vocabulary as convert_vocabulary

# Each name is imported on first use, so that encoding one line never waits for NumPy.
_HOMES = {
    "Tokenizer": "tokenizer",
    "Batch": "ids.batch",
    "Corpus": "corpus",
    "Chunk": "budgeting.chunking",
    "Chunker": "budgeting.chunking",
    "TokenCounts": "budgeting.counting",
    "count_tokens": "budgeting.counting",
    "print_texts": "ids.printing",
    "align_splits": "inspection.comparison",
    "compare_counts": "inspection.comparison",
    "vocabulary_overlap": "inspection.comparison",
    "MergeTree": "inspection.merges",
    "merge_trees": "inspection.merges",
    "plot_ranks": "inspection.usage",
    "Summary": "inspection.summary",
    "summarize_vocabulary": "inspection.summary",
    "Token": "inspection.tokens",
    "list_tokens": "inspection.tokens",
    "search_tokens": "inspection.tokens",
    "Usage": "inspection.usage",
    "measure_usage": "inspection.usage",
    "convert_vocabulary": "vocab.conversion",
    "DecodeStream": "engine.decoding.decoder",
    "IdFile": "ids.id_file",
    "Manifest": "ids.manifest",
    "pack": "packing.packer",
    "verify_pack": "packing.checksums",
    "print_ids": "ids.printing",
    "read_ids": "ids.reading",
    "write_ids": "ids.npy",
    "TextembedError": "errors",
    "train_bpe": "training.bpe.train",
    "calculator_vocab": "training.words.calculator",
    "vocab_from_list": "training.words.from_list",
    "grow_model": "training.bpe.growth",
    "build_vocab": "training.words.build",
    "Model": "embedding.model",
    "Rotary": "embedding.positions",
    "Sinusoidal": "embedding.positions",
    "rope": "embedding.positions",
    "sinusoidal": "embedding.positions",
    "BatchSampler": "ids.sampler",
    "TrainingInterrupted": "training.embeddings.train",
    "train_embeddings": "training.embeddings.train",
    "InputEmbedding": "embedding.input_embedding",
    "Embedded": "embedding.embedded",
    "Pooled": "embedding.pooling",
    "write_embedding": "embedding.saving",
    "print_embedding": "embedding.printing",
    "neighbors": "similarity.neighbors",
    "Neighbors": "similarity.neighbors",
    "evaluate": "similarity.evaluation",
    "Score": "similarity.evaluation",
    "export_model": "embedding.export",
    "plot_embedding": "embedding.plots",
    "plot_neighbors": "similarity.neighbors",
    "plot_loss": "embedding.plots",
}

__all__ = sorted(_HOMES)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'textembed' has no attribute {name!r}")
    return getattr(importlib.import_module(f"textembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

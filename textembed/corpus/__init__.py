"""From paths and streams to blocks of documents."""

from textembed.corpus.block import Block, Cut, Progress
from textembed.corpus.corpus import Corpus, CorpusLike, as_corpus

__all__ = ["Block", "Corpus", "CorpusLike", "Cut", "Progress", "as_corpus"]

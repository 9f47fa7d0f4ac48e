"""Learning from a corpus: vocabularies, BPE merges and embedding tables."""

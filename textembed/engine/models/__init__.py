"""The third stage: turn one piece into IDs, by BPE, WordPiece, Unigram or a plain lookup."""

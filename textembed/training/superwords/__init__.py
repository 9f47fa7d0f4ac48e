"""Train BPE vocabularies whose tokens span words."""

"""Train byte-level BPE vocabularies."""

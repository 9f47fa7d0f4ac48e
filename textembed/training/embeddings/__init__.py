"""Learn a table from a corpus: skip-gram, CBOW, or next-token prediction. `train.py` is the way in."""

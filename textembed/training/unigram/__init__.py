"""Train a Unigram vocabulary."""

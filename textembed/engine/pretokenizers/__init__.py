"""The second stage: find added tokens, and split the rest into pieces."""

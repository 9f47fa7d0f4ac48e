"""A thin module per command: `build-vocab` is the function `build_vocab` in `build_vocab.py`."""

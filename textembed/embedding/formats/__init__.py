"""The files that hold a model's tables."""

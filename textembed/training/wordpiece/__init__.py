"""Train a WordPiece vocabulary."""

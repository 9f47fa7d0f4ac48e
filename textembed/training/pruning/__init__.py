"""What the Unigram and WordPiece trainers share: too many candidate tokens, and the way down to the best."""

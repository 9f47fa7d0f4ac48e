"""Models, positions, X and pooling."""

"""Split patterns: compiled scanners for the published ones, and the `regex` library for the rest."""

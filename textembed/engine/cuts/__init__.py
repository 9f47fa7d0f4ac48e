"""Where text may be cut without changing its IDs."""

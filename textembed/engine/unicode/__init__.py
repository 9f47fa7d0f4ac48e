"""Character properties at pinned versions of Unicode, and the tables that kernels look them up in."""

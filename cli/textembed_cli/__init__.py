"""The `textembed` command."""

"""The stages put together, with a memo of what they gave before."""

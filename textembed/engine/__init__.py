"""From a spec to tables, and from blocks of text to IDs and back."""

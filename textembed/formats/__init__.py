"""A module per outside format, to and from a spec or arrays."""

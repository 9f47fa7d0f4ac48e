"""Vocabularies of whole words or characters."""

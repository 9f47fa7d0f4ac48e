"""Conversations: from messages, through a chat template, to IDs and a loss mask."""

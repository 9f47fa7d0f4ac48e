"""What can be learned by comparing rows: neighbours and scores."""

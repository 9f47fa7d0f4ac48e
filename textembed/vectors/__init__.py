"""Tables, positions, the input embedding, and what can be learned by comparing rows."""

"""Count a corpus's distinct pieces, which every kind of vocabulary is trained from."""

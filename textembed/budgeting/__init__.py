"""Token budgets: count the tokens of a corpus, and cut it into chunks that fit."""

def vocab() -> None:
    """Look inside a vocabulary.

    Examples:
      textembed vocab show -v gpt2
      textembed vocab search " ring" -v gpt2
      textembed vocab tree " unbelievable" -v gpt2
      textembed vocab stats corpus/ -v gpt2
      textembed vocab compare "the ring fell" -v gpt2 -v bert-base-uncased
    """

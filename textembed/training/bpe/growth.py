"""Give a model rows for the tokens that training added to its vocabulary."""

import numpy as np

from textembed.embedding.model import Model
from textembed.errors import ModelError
from textembed.spec import BPE
from textembed.support.inputs import tracked
from textembed.tokenizer import Tokenizer


@tracked
def grow_model(model: Model, tokenizer: Tokenizer) -> Model:
    """`model` with `tokenizer`, which `train_bpe(..., base=model.tokenizer)` made, and a row for each new token.

    Old rows stay as they are. A new token starts as the mean of the old tokens that it is made of; one with no
    parts, such as a new special token, starts as the mean of all the old rows.
    """
    bpe = tokenizer._spec.model
    old_tokens = model.tokenizer._spec.model.vocab
    if not isinstance(bpe, BPE) or tokenizer.size < model.size or not old_tokens.items() <= bpe.vocab.items():
        raise ModelError(f"{tokenizer.name} does not continue the vocabulary of {model.name}, so the rows do not fit")
    table = np.empty((tokenizer.size, model.dim), np.float32)
    table[: model.size] = model.table
    table[model.size :] = table[: model.size].mean(axis=0, dtype=np.float64)
    part_counts = [1] * tokenizer.size
    for pair in bpe.merges or ():
        if (id := bpe.vocab["".join(pair)]) >= model.size:
            left, right = map(bpe.vocab.__getitem__, pair)
            part_counts[id] = part_counts[left] + part_counts[right]
            table[id] = (part_counts[left] * table[left] + part_counts[right] * table[right]) / part_counts[id]
    return model.changed(tokenizer=tokenizer, table=table, settings={**model.settings, "grown_from": model.size})

"""Read a corpus the way that the engine does."""


def at_last_space(text):
    return max(bytes(text).rfind(b" "), 0)


def read_in_blocks(corpus, longest=None):
    """The documents, put together again from blocks that were cut at spaces."""
    documents, unfinished = [], False
    for block in corpus.map_blocks(lambda block: block, cut=at_last_space, threads=2):
        assert block.continued == unfinished
        assert longest is None or len(block.text) <= longest
        texts = list(block.texts())
        if block.continued:
            documents[-1] += texts.pop(0)
        documents += texts
        unfinished = block.unfinished
    assert not unfinished
    return documents

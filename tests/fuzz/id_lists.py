"""Pasted IDs give a clear error, or exactly the numbers that the text holds."""

import re

from textembed.errors import InputError
from textembed.ids.block import whole_documents
from textembed.ids.reading import parse_ids


def seeds():
    return [b"1169 5858 3214\n\n0\r\n", b"[[1, 2], [], [4294967295]]", b"1,2, 3", b"tensor([[1, 2]], device='cpu')"]


def check(data):
    text = data.decode(errors="replace")
    try:
        documents = [list(ids) for ids in whole_documents(parse_ids(text))]
    except InputError:
        return
    numbers = text.partition("=")[0].rpartition("]")[0] if "=" in text else text
    assert [id for ids in documents for id in ids] == [int(number) for number in re.findall("[0-9]+", numbers)]
    assert not re.search(r"[-.]", numbers)

"""Arrow's stream format, which `datasets` saves, and its file format, also called Feather."""

from collections.abc import Iterator
from typing import Any

from textembed.corpus.block import Cut
from textembed.corpus.formats.cells import from_any_source
from textembed.corpus.formats.columns import Columns, open_binary
from textembed.corpus.parts import Part
from textembed.corpus.settings import Settings
from textembed.corpus.sources import Source

_FILE_START = b"ARROW1"


@from_any_source
def arrow_parts(source: Source, settings: Settings, cut: Cut | None) -> Iterator[tuple[Part, int]]:
    with open_binary(source) as stored:
        schema, batches = _open(stored)
        columns, row = Columns(schema, source, settings), 1
        for batch in batches:
            # The kernels follow offsets that pyarrow takes from the file unchecked.
            batch.validate(full=bool(settings.whole or settings.keep))
            for part in columns.parts(batch, row, cut):
                yield part, min(stored.tell(), source.length)
            row += len(batch)


def _open(stored: Any) -> tuple[Any, Iterator[Any]]:
    from pyarrow import ipc

    is_file = stored.read(len(_FILE_START)) == _FILE_START
    stored.seek(0)
    if is_file:
        file = ipc.open_file(stored)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    stream = ipc.open_stream(stored)
    return stream.schema, _to_the_end(stream, stored)


def _to_the_end(first: Any, stored: Any) -> Iterator[Any]:
    """pyarrow stops at a stream's end, and in files joined by `cat` another follows."""
    from pyarrow import ipc

    yield from first
    while stored.read(1):
        stored.seek(stored.tell() - 1)
        if (following := ipc.open_stream(stored)).schema != first.schema:
            raise ValueError("it holds several tables with different columns; save each as a file of its own")
        yield from following

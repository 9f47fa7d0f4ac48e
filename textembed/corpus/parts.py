"""Parts: what the one thread that reads hands to the many that parse.

Reading has to happen in order, so it does as little as it can. `Part.block` does the rest, on any thread.
"""

from textembed.corpus.block import Block, Origin
from textembed.corpus.settings import Settings, Skipped
from textembed.corpus.sources import Source
from textembed.errors import InputError
from textembed.native._buffers import Buffer


class Part:
    """About a block's worth of input that has been read, but not yet parsed or checked."""

    # Its place in the corpus, and how many stored bytes have been read up to its end.
    number = 0
    done = 0
    # Where bad records are counted; None makes one an error.
    tally: Skipped | None = None
    # How many this part had.
    skipped = 0
    # The bytes by which it is longer than a block, because they could not be cut.
    excess = 0

    def block(self) -> Block:
        """Parse and check it. Call this once."""
        raise NotImplementedError

    def refuse(self, error: InputError, count: int = 1) -> None:
        """Stop at a bad record, or count it."""
        if self.tally is None:
            raise error
        self.skipped += count
        self.tally.add(count, self.number, str(error))


class BadRecord(Part):
    """Records that the reading thread has already found to be bad. `error` is that of the first."""

    def __init__(self, error: InputError, count: int = 1) -> None:
        self.error = error
        self.count = count

    def block(self) -> Block:
        self.refuse(self.error, self.count)
        return Block(Buffer(), int64s(b""))


class ParsedPart(Part):
    """A part that the reading thread has parsed itself, to learn whether it has a good record."""

    def __init__(self, part: Part) -> None:
        self.faults = part.tally = Skipped()
        self._block = part.block()
        self.done, self.excess = part.done, part.excess
        self.has_text = bool(self._block.ends) or self._block.unfinished

    def block(self) -> Block:
        if self.faults.first:
            self.refuse(InputError(self.faults.first[1]), self.faults.count)
        return self._block


class RawPart(Part):
    """Whole records, from one file or from several small ones."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.raw = Buffer(settings.block_size)
        # For each file: where its bytes start and end in `raw`, and their offset and first line in the file.
        self.files: list[tuple[Source, int, int, int, int]] = []

    def block(self) -> Block:
        from textembed.corpus.formats._records import Records

        raw, self.raw = self.raw, Buffer()
        separator = self.settings.separator
        records = Records(max(len(raw), self.settings.block_size))
        origins = []
        for source, start, end, offset, line in self.files:
            is_whole = source.format == "text" and separator is None
            origins.append(Origin(source.index, len(records), source.whole if is_whole else source.place))
            if source.format == "jsonl":
                records.add_json(raw, start, end, line, self.settings.key)
            elif separator:
                records.add_separated(raw, start, end, line, separator)
            else:
                records.add_whole(raw, start, end)
            if records.faults and not self.skipped:
                from textembed.corpus.formats.faults import explain

                fault, line, record, position, column = records.first_fault
                offset += position - start
                self.refuse(explain(fault, origins[-1].place(line), record, offset, column, self.settings.field))
        if records.faults > 1:
            # Only the first is described.
            self.refuse(InputError(), records.faults - 1)
        return Block(records.text, int64s(records.ends), origins=origins, lines=int64s(records.lines))


def int64s(data: Buffer | bytes) -> memoryview:
    return memoryview(data).cast("q")

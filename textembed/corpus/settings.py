"""How files are divided into documents, and what happens to a bad record."""

import threading

from textembed.corpus.limits import LONGEST_SEPARATOR
from textembed.errors import InputError, UsageError, option
from textembed.support.files import codec_name


class Settings:
    """The reader's options, checked."""

    def __init__(
        self,
        field: str | None,
        lines: bool,
        separator: str | None,
        encoding: str | None,
        on_error: str,
        block_size: int,
        quoting: str | None = None,
        whole: bool = False,
        input_format: str | None = None,
    ) -> None:
        if lines and separator is not None:
            raise UsageError(
                f"{option('lines', True)} and {option('separator')} both say where documents end; give one of them"
            )
        if on_error not in ("stop", "skip"):
            raise UsageError(f"{option('on_error')} must be stop or skip, not {on_error!r}")
        if quoting not in (None, "none", "standard"):
            raise UsageError(f"{option('quoting')} must be none or standard, not {quoting!r}")
        if block_size < 1:
            raise UsageError(f"a block must hold at least 1 byte, not {block_size}")
        self.field = "text" if field is None else field
        self.lines = lines
        self.separator = b"\n" if lines else None
        try:
            self.key = self.field.encode()
            if separator is not None:
                self.separator = separator.replace("\r\n", "\n").encode()
        except UnicodeEncodeError:
            raise UsageError(f"{option('field')} and {option('separator')} must be valid Unicode text") from None
        if self.separator is not None and not 0 < len(self.separator) <= LONGEST_SEPARATOR:
            raise UsageError(f"{option('separator')} must be 1 to {LONGEST_SEPARATOR} bytes long")
        self.encoding = encoding and codec_name(encoding)
        self.skip = on_error == "skip"
        self.block_size = block_size
        self.quoting = quoting
        self.input_format = input_format
        # Whether a document is the JSON text of its whole record, and not one field.
        self.whole = whole
        # The other fields that are wanted from each record.
        self.keep: tuple[str, ...] = ()
        # Whether a fault's message will be shown. For a long record, wording it takes longer than finding it.
        self.explains = True


class Skipped:
    """The bad records of one pass over a corpus. Any thread may add to it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.count = 0
        # The number of the earliest part that had one, and what was wrong with it.
        self.first: tuple[int, str] | None = None
        self.error = InputError()

    def __reduce__(self) -> tuple[type["Skipped"], tuple[()]]:
        return Skipped, ()  # A copy on a cluster counts for itself.

    def add(self, count: int, part: int, error: InputError | str) -> None:
        with self._lock:
            self.count += count
            if self.first is None or part < self.first[0]:
                self.first = part, str(error)
                self.error = InputError(error) if isinstance(error, str) else error

"""Documents as text that is read a part at a time, so that none has to be held whole."""

from collections.abc import Iterable, Iterator

from textembed.budgeting.markdown import SUFFIXES, Outline
from textembed.corpus import Corpus, Progress
from textembed.corpus.long_documents import character_start
from textembed.corpus.provenance import Provenance


class Document:
    """`text` is the part that is at hand. `origin` characters before it are forgotten."""

    def __init__(
        self,
        text: str,
        provenance: Provenance,
        rest: Iterator[str] | None = None,
        is_record: bool = False,
        is_markdown: bool = True,
    ) -> None:
        self.provenance = provenance
        self.text = text
        self.origin = 0
        self._parts = rest
        self._is_record, self._is_markdown = is_record, is_markdown
        # How much of the text the outline has read. A document that is one chunk never needs it.
        self._outlined = 0
        self.outline: Outline | None = None

    @property
    def place(self) -> str:
        source, line, number, _ = self.provenance
        return f"document {number + 1}" if source == "<text>" else f"{source}:{line}"

    def ends_at(self, end: int) -> bool:
        return end == len(self.text) and not (self._parts and self.reach(end + 1) > end)

    def reach(self, end: int) -> int:
        """Read on to `end`. Returns it, or the document's end if that comes first."""
        if end > len(self.text) and self._parts:
            held, length = [self.text], len(self.text)
            for part in self._parts:
                held.append(part)
                if (length := length + len(part)) >= end:
                    break
            else:
                self._parts = None
            self.text = "".join(held)
        return min(end, len(self.text))

    def outline_to(self, end: int) -> Outline | None:
        """The outline, once it has read as far as `end`."""
        held = len(self.text)
        if self._outlined > held or (end <= self._outlined == held and self._parts):
            return self.outline
        self.reach(end)
        if self._is_markdown and not self.outline:
            self.outline = Outline()
        if self.outline and self._outlined < len(self.text) + (not self._parts):
            self.outline.read(self.text[self._outlined :] + "\n" * (not self._parts))
            self._outlined = len(self.text) + (not self._parts)
        return self.outline

    def lines_between(self, start: int, stop: int) -> int:
        """How many lines of the source these characters end. A record is all on its own line."""
        return 0 if self._is_record else self.text.count("\n", start, stop)

    def forget(self, end: int) -> None:
        if outline := self.outline_to(end):
            outline.forget(self.origin + end)
        self.text, self.origin, self._outlined = self.text[end:], self.origin + end, self._outlined - end


def read_documents(
    corpus: Corpus, fields: Iterable[str], threads: int | None, progress: Progress | None
) -> Iterator[Document]:
    """Each must be finished with before the next is taken."""

    def read() -> Iterator[tuple[Provenance, bool, bool, str, bool]]:
        blocks = corpus.map_records(lambda block: block, cut=_cut, keep=fields, threads=threads, progress=progress)
        for block, provenances in blocks:
            both, finished = zip(provenances, block.texts(), strict=True), len(block.ends)
            for file, documents in block.files():
                source = corpus.sources[file] if corpus.sources else None
                is_record = source is not None and source.format != "text"
                is_markdown = source is None or is_record or source.suffix in SUFFIXES
                for index, (provenance, text) in zip(documents, both, strict=False):
                    own = provenance if source else provenance._replace(line=1)
                    yield own, is_record, is_markdown, text, index == finished

    def rest_of_document() -> Iterator[str]:
        for *_, text, goes_on in parts:
            yield text
            if not goes_on:
                return

    parts = read()
    for provenance, is_record, is_markdown, text, goes_on in parts:
        rest = rest_of_document() if goes_on else None
        yield Document(text, provenance, rest, is_record, is_markdown)
        for _ in rest or ():
            pass


def _cut(text: memoryview) -> int:
    """Chunks are encoded on their own, so a block may end at any character."""
    return character_start(text, len(text) - 1) if text else 0

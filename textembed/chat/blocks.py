"""Encode a corpus of conversations, in the loop that encodes any corpus."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textembed.chat.encoding import ChatEncoder
from textembed.chat.options import ChatOptions
from textembed.chat.records import parse
from textembed.chat.template import as_json_type
from textembed.corpus import Block, Corpus, CorpusLike, Progress
from textembed.corpus.formats.faults import refuse_unfit_files
from textembed.corpus.parts import Part
from textembed.corpus.settings import Skipped
from textembed.corpus.texts import refuse_columns
from textembed.errors import InputError, UsageError
from textembed.ids.block import IdBlock
from textembed.ids.stream import BlockEncoder
from textembed.support.files import StrPath

if TYPE_CHECKING:
    from textembed.tokenizer import Tokenizer


class ChatBlockEncoder(BlockEncoder):
    """Each document is a record's JSON. Without `finds_masks` nothing is trained on, and no mask can be in doubt."""

    def __init__(
        self, tokenizer: "Tokenizer", options: ChatOptions | bool, allow_special: bool, unknown: str, finds_masks: bool
    ) -> None:
        super().__init__(tokenizer, allow_special, False, unknown)
        self._chat = options if isinstance(options, ChatOptions) else ChatOptions()
        self._chats = ChatEncoder(tokenizer._chats, self._chat, allow_special, unknown)
        self._finds_masks = finds_masks

    @property
    def cut(self) -> None:
        return None

    @property
    def description(self) -> dict[str, Any]:
        return {
            "chat": json.loads(json.dumps(vars(self._chat) | {"variables": dict(self._chat.variables)}, default=repr))
        }

    def map[Result](
        self, work: Callable[[IdBlock, Block], Result], corpus: Corpus, threads: int | None, progress: Progress | None
    ) -> Iterator[Result]:
        used, unfit = set[int](), list[tuple[int, str]]()
        for block, result in super().map(lambda ids, text: (text, work(ids, text)), corpus, threads, progress):
            used.update(file for file, documents in block.files() if documents)
            unfit += block.unfit
            yield result
        refuse_unfit_files(unfit, used, corpus.names)

    def open(self, corpus: CorpusLike, exclude: Iterable[StrPath] = ()) -> Corpus:
        if not isinstance(corpus, Corpus):
            refuse_columns(corpus)
            items: Iterator[Any] = iter([corpus] if isinstance(corpus, str | PathLike) else corpus)
            first = list(islice(items, 1))
            if first and not isinstance(first[0], str | PathLike):
                return Corpus.from_texts(json.dumps(each, default=as_json_type) for each in chain(first, items))
            return Corpus([*first, *items], exclude=map(Path, exclude), whole_records=True)
        if corpus.sources and not corpus.settings.whole:
            raise UsageError("conversations are whole records; open the Corpus with `whole_records=True`")
        return corpus

    def encode_part(self, part: Part) -> tuple[IdBlock, Block]:
        # Records that cannot be parsed wait their turn, so that the first bad record is the one reported.
        tally, unparsed = part.tally, Skipped()
        part.tally = unparsed
        block = part.block()
        part.tally, part.skipped = tally, 0
        good, renderings, spans = [], [], []
        faults: dict[int, str] = {}
        text, start = memoryview(block.text), 0
        for number, end in enumerate(block.ends):
            record, start = bytes(text[start:end]), end
            try:
                template, conversation, rendering = self._chats.render(parse(record, "the record"))
                spans.append(template.trained_spans(conversation, rendering) if self._finds_masks else [])
            except InputError as error:
                faults[number] = f"{block.locate(number)}: {error}"
                if unparsed.count and block.skips[0] <= number:
                    part.refuse(unparsed.error, unparsed.count)
                    unparsed = Skipped()
                part.refuse(InputError(faults[number]))
            else:
                good.append(number)
                renderings.append(rendering)
        if unparsed.count:
            part.refuse(unparsed.error, unparsed.count)
        if faults:
            unfit = [(file, faults[each[0]]) for file, each in block.files() if each and each[0] in faults]
            block = block.keeping(good)
            block.unfit = unfit
        return self._chats.encode_renderings(renderings, spans, lambda number: f"{block.locate(number)}: "), block

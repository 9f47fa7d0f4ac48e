"""Encode a corpus of conversations, in the loop that encodes any corpus."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from textembed.chat.encoding import ChatEncoder
from textembed.chat.options import ChatOptions
from textembed.chat.records import parse
from textembed.corpus import Block, Corpus, CorpusLike
from textembed.corpus.parts import Part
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
        options = options if isinstance(options, ChatOptions) else ChatOptions()
        self._chats = ChatEncoder(tokenizer._chats, options, allow_special, unknown)
        self._finds_masks = finds_masks

    @property
    def cut(self) -> None:
        return None

    def open(self, corpus: CorpusLike, exclude: Iterable[StrPath] = ()) -> Corpus:
        if not isinstance(corpus, Corpus):
            return Corpus(corpus, exclude=exclude, whole_records=True)
        if corpus.sources and not corpus.options.get("whole_records"):
            raise UsageError("conversations are whole records; open the Corpus with `whole_records=True`")
        return corpus

    def encode_part(self, part: Part) -> tuple[IdBlock, Block]:
        block = part.block()
        good, renderings, spans = [], [], []
        text, start = memoryview(block.text), 0
        for number, end in enumerate(block.ends):
            record, start = bytes(text[start:end]), end
            try:
                template, conversation, rendering = self._chats.render(parse(record, "the record"))
                spans.append(template.trained_spans(conversation, rendering) if self._finds_masks else [])
            except InputError as error:
                part.refuse(InputError(f"{block.locate(number)}: {error}"))
            else:
                good.append(number)
                renderings.append(rendering)
        if len(good) < len(block.ends):
            block = block.keeping(good)
        return self._chats.encode_renderings(renderings, spans, lambda number: f"{block.locate(number)}: "), block

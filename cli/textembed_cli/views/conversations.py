"""Conversations as the model sees them, with colour on what it is trained on."""

from collections.abc import Iterable
from itertools import islice

from rich.text import Text

from textembed.ids.block import IdBlock
from textembed.tokenizer import Tokenizer
from textembed_cli.output import plural
from textembed_cli.views import screen
from textembed_cli.views.colours import RunningText

MOST_CONVERSATIONS = 3
MOST_TOKENS = 1000


def show_conversations(tokenizer: Tokenizer, blocks: Iterable[IdBlock]) -> None:
    shown: list[tuple[list[int], bytes]] = []
    conversations = tokens = trained = 0
    for block in blocks:
        shown += (
            (ids[:MOST_TOKENS].tolist(), bytes(mask))
            for ids, mask in islice(block.masked(), MOST_CONVERSATIONS - len(shown))
        )
        conversations, tokens = conversations + len(block.ends), tokens + len(block.ids)
        trained += bytes(block.mask or b"").count(1)
    for number, (ids, mask) in enumerate(shown):
        title = f"Conversation {number} · {plural(len(mask), 'token')}, {mask.count(1):,} trained on · {tokenizer.name}"
        text = RunningText(tokenizer, ids, is_cut=len(mask) > len(ids), mask=mask[: len(ids)])
        screen.show(Text(screen.text(title).plain, "bold"), text, Text())
    is_cut = conversations > len(shown) or any(len(mask) > len(ids) for ids, mask in shown)
    summary = (
        f"{plural(tokens, 'token')} in {plural(conversations, 'conversation')}; the {trained:,} marked are trained on."
    )
    screen.show(Text(summary + f" {screen.PIPE_FOR_ALL}" * is_cut, screen.QUIET))

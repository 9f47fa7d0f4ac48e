"""How well a vocabulary fits a corpus."""

from rich.columns import Columns
from rich.console import RenderableType

from textembed.inspection.usage import Usage
from textembed_cli.views import screen
from textembed_cli.views.bars import bar


def show_usage(usage: Usage, top: int) -> None:
    tokenizer = usage.tokenizer
    used, unused = usage.used_tokens, usage.unused_tokens
    facts: dict[str, object] = {
        "Documents": usage.documents,
        "Bytes": usage.bytes,
        "Words": usage.words,
        "Tokens": usage.tokens,
        "Bytes per token": usage.bytes_per_token,
        "Tokens per word": usage.tokens_per_word,
        "Unknown": f"{usage.unknown:,} ({usage.unknown_rate or 0:.3%})",
        "Vocabulary used": f"{used:,} of {used + unused:,} ({used / (used + unused):.1%})",
    }
    views: list[RenderableType] = [screen.facts(facts, title=f"Fit · {tokenizer.name}")]
    if commonest := usage.commonest(top):
        counts = [usage.counts[id] for id in commonest]
        rows = [
            (id, tokenizer.token_bytes(id), count, f"{count / usage.tokens:6.2%}", bar(count, counts[0], 16))
            for id, count in zip(commonest, counts, strict=True)
        ]
        views.append(screen.table(["ID", "Text", "Count", "Share", ""], rows, title="Commonest"))
    if unused and top:
        rows_unused = [(id, tokenizer.token_bytes(id)) for id in usage.unused(top)]
        caption = f"{top:,} of {unused:,}." if unused > top else None
        views.append(screen.table(["ID", "Text"], rows_unused, title="Unused", caption=caption))
    screen.show(views[0], Columns(views[1:], padding=1))

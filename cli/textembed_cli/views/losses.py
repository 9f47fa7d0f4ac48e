"""Warnings about input that did not reach the result as it was."""

from typing import TYPE_CHECKING

from textembed_cli.output import plural, warn

if TYPE_CHECKING:
    from textembed.corpus import Corpus
    from textembed.ids.manifest import Manifest


def report_losses(corpus: "Corpus | Manifest | None" = None, *, unknown: int = 0, truncated: int = 0) -> None:
    """`corpus` brings its own count of skipped records, and the first one's place."""
    if corpus is not None and corpus.skipped:
        warn(f"skipped {plural(corpus.skipped, 'bad record')}, starting with {corpus.first_skipped}")
    if unknown:
        warn(f"{plural(unknown, 'unknown token')}: the vocabulary cannot represent some of the text")
    if truncated:
        warn(f"truncated {plural(truncated, 'document')}")

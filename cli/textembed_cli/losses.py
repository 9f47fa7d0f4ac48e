"""Warnings about input that did not reach the result as it was."""

from textembed_cli.output import plural, warn


def report_losses(*, skipped: int = 0, unknown: int = 0, truncated: int = 0) -> None:
    if skipped:
        warn(f"skipped {plural(skipped, 'bad record')}")
    if unknown:
        warn(f"{plural(unknown, 'unknown token')}: the vocabulary cannot represent some of the text")
    if truncated:
        warn(f"truncated {plural(truncated, 'document')}")

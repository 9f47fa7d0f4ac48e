"""Build the pre-tokenizer's kernels from compiled tables. They are written by `pretokenizing_tables`."""

from collections.abc import Callable
from typing import Any

from textembed.engine.normalizers._normalizer import Normalizer
from textembed.engine.patterns import _scanners as scanners
from textembed.engine.pretokenizers._added_tokens import AddedTokens
from textembed.engine.pretokenizers._pretokenizer import Pretokenizer, Rewriter, Splitter, Stage
from textembed.engine.tables import Tables


def make_pretokenizer(tables: Tables, *, allow_special: bool, track: bool = False) -> Pretokenizer:
    """All the stages between raw added tokens and the model, for one thread.

    `track` keeps origins, unless no stage rewrites text: each byte is then its own origin.
    """
    rewrites = any("space" in stage for stage in tables.settings["pre_tokenizers"])
    normalizer = _make_normalizer(tables, track) or (Normalizer([], track) if track and rewrites else None)
    return Pretokenizer(normalizer, _make_matcher(tables, "normalized_tokens", allow_special), _make_stages(tables))


def make_halves(tables: Tables, *, allow_special: bool) -> tuple[Pretokenizer, Pretokenizer]:
    """The same in two: the normalizer with the added tokens that are found after it, and the rest."""
    added = _make_matcher(tables, "normalized_tokens", allow_special)
    return Pretokenizer(_make_normalizer(tables, False), added, []), Pretokenizer(None, None, _make_stages(tables))


def make_added_tokens(tables: Tables, *, allow_special: bool) -> AddedTokens | None:
    """The finder of added tokens in raw text, which threads may share, or None if no token can match."""
    return _make_matcher(tables, "raw_tokens", allow_special)


def make_spelling_finder(tables: Tables) -> AddedTokens:
    """A finder of every added token's spelling in raw text, whatever its flags and neighbours."""
    return AddedTokens(tables.arrays["raw_tokens_spellings"], tables.arrays["raw_tokens_plain_entries"], None, True)


def _make_matcher(tables: Tables, name: str, allow_special: bool) -> AddedTokens | None:
    settings = tables.settings[name]
    if not settings["ordinary"] and not (allow_special and settings["special"]):
        return None
    words = _classes(tables, "words") if settings["single_word"] else None
    return AddedTokens(tables.arrays[f"{name}_spellings"], tables.arrays[f"{name}_entries"], words, allow_special)


def _make_normalizer(tables: Tables, track: bool) -> Normalizer | None:
    if not tables.settings["normalizers"]:
        return None
    from textembed.engine.normalizers.loading import make_normalizer

    return make_normalizer(tables, track=track)


def _make_stages(tables: Tables) -> list[Stage]:
    return [_make_stage(tables, stage) for stage in tables.settings["pre_tokenizers"]]


def _make_stage(tables: Tables, stage: dict[str, Any]) -> Stage:
    if "space" in stage:
        return Rewriter(stage["space"], stage["scheme"])
    scanner = _make_scanner(tables, stage)
    if stage["sees_standins"]:
        from textembed.engine.patterns._standin_scanner import StandInScanner
        from textembed.engine.unicode.standins import ALPHABET

        scanner = StandInScanner(scanner, ALPHABET)
    return Splitter(scanner, stage["behavior"], stage["invert"])


def _make_scanner(tables: Tables, stage: dict[str, Any]) -> scanners.Scanner:
    if "literal" in stage:
        from textembed.engine.patterns._searchers import LiteralScanner

        return LiteralScanner(stage["literal"])
    if "regex" in stage:
        from textembed.engine.patterns._searchers import CallbackScanner
        from textembed.engine.patterns.searching import planned_finder

        return CallbackScanner(planned_finder(stage["regex"]))
    kind: Callable[..., scanners.Scanner] = getattr(scanners, stage["scanner"])
    return kind(_classes(tables, stage["classes"]), **stage["options"])


def _classes(tables: Tables, name: str) -> scanners.Classes:
    return scanners.Classes(tables.arrays[f"classes_{name}"])

"""Compile a spec's normalizers into steps that the kernels run."""

from textembed import spec as specs
from textembed.engine.tables import Tables
from textembed.errors import VocabularyError


def compile_normalizer(spec: specs.Spec, tables: Tables) -> None:
    steps: list[list[object]] = []
    for normalizer in spec.normalizers:
        match normalizer:
            case specs.Prepend(text):
                steps.append(["replacing", "Prepend", [], [text]])
            case specs.Strip(left, right):
                steps.append(["replacing", "Strip", [], [left, right]])
            case specs.Replace(specs.Pattern(" {2,}", True), content):
                steps.append(["replacing", "ReplaceRuns", [], [False, 2, content]])
            case specs.Replace(specs.Pattern(text, False), content) if text:
                steps.append(["replacing", "ReplaceText", [], [text, content]])
            case _:
                raise VocabularyError(f"textembed lacks the normalizer {type(normalizer).__name__}.")
    tables.settings["normalizers"] = steps

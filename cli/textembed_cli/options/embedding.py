"""The options of `embed` that say which tables to use."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from textembed.errors import UsageError
from textembed_cli import output
from textembed_cli.options import Option
from textembed_cli.options.models import ModelOptions
from textembed_cli.options.shared import MODEL, OptionGroup, VocabularyOptions, in_panel

if TYPE_CHECKING:
    from textembed import InputEmbedding

POSITIONS = "Positions"


class PositionOptions(OptionGroup):
    def __init__(
        self,
        positions: Annotated[
            Literal["sinusoidal", "learned", "rope", "none"] | None,
            in_panel(
                POSITIONS,
                "--positions",
                "KIND",
                "sinusoidal, learned, rope or none. Default: the model's, else sinusoidal.",
            ),
        ] = None,
        position_table: Annotated[
            Path | None, in_panel(POSITIONS, "--position-table", "P.npy", "A learned (rows, C) table.")
        ] = None,
        max_positions: Annotated[
            int | None, in_panel(POSITIONS, "--max-positions", "N", "The rows of a seeded learned table. Default: 512.")
        ] = None,
        rope_layout: Annotated[
            Literal["half", "interleaved"] | None,
            in_panel(POSITIONS, "--rope-layout", None, "Which columns RoPE pairs. Default: half."),
        ] = None,
        rope_base: Annotated[
            float | None, in_panel(POSITIONS, "--rope-base", "N", "The base of its angles. Default: 10000.")
        ] = None,
    ) -> None:
        self.keywords: dict[str, Any] = {
            "positions": positions,
            "position_table": position_table,
            "max_positions": max_positions,
            "rope_layout": rope_layout,
            "rope_base": rope_base,
        }


class EmbeddingOptions(OptionGroup):
    def __init__(
        self,
        *,
        model_options: ModelOptions,
        table: Annotated[
            Path | None, in_panel(MODEL, "--table", "W.npy", "A (V, C) table for the vocabulary, as .npy or text.")
        ] = None,
        dim: Annotated[
            int | None,
            Option("--dim", min=1, metavar="C", help="The width of a seeded table. Default: 64.", panel=MODEL),
        ] = None,
        seed: Annotated[
            int, Option("--seed", min=0, metavar="N", help="For seeded tables and windows.", panel=MODEL)
        ] = 0,
        position_options: PositionOptions,
        vocabulary: VocabularyOptions,
    ) -> None:
        if model_options.source is not None and table is not None:
            raise UsageError("a model brings its own table; give -m or --table, not both")
        self.model = model_options
        self.table = table
        self.dim = dim
        self.seed = seed
        self.positions = position_options
        self.vocabulary = vocabulary
        self.is_seeded = model_options.source is None and table is None

    def load(self, threads: int | None) -> "InputEmbedding":
        from textembed import InputEmbedding

        tokenizer = self.vocabulary.load() if self.model.source is None or self.vocabulary.source else None
        source = tokenizer if tokenizer and self.model.source is None else self.model.load(tokenizer, threads=threads)
        embedding = InputEmbedding(source, self.dim, seed=self.seed, table=self.table, **self.positions.keywords)
        model = embedding.model
        if self.is_seeded:
            output.note(
                f"The table is untrained: {model.size:,} × {model.dim:,} = {model.size * model.dim:,} "
                f"random parameters (seed {self.seed})."
            )
        elif model.position_kind == "learned" and "position_seed" in model.settings:
            output.note(f"The position table is untrained: random, from seed {model.settings['position_seed']}.")
        return embedding

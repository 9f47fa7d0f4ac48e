"""How a command declares its options: `size: Annotated[int, Option("--size", min=1, help="...")] = 512`.

The type is str, int, float, bool, Path or a Literal of strings, perhaps in a list, perhaps `| None`. Without a
default, the option is required. These classes stand in for Typer's, whose import would be half of a short run.
"""


class Option:
    """`panel` is the heading that --help lists it under. Without one it is among the common options, which lead."""

    def __init__(
        self, *names: str, help: str, metavar: str | None = None, min: int | None = None, panel: str | None = None
    ) -> None:
        self.names = names
        self.help = help
        self.metavar = metavar
        self.min = min
        self.panel = panel


class Argument(Option):
    """It has no names, and is known by its place."""

    def __init__(self, *, metavar: str, help: str) -> None:
        super().__init__(metavar=metavar, help=help)

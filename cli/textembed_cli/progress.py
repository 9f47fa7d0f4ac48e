"""A progress bar on stderr. Rich is imported only once a job has proved slow."""

import sys
import time
from typing import TYPE_CHECKING, Self, TextIO

from textembed.support.visible import visible

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 0.4


class ProgressBar:
    """The library's `progress` callback: `with ProgressBar("Encoding") as progress: work(progress=progress)`.

    It counts bytes, or else `unit`. `status` is shown after the bar: a loss, say. `beside_output` says that data
    is printed meanwhile, so that there is no bar if both would land on the screen.
    """

    def __init__(self, description: str, *, unit: str | None = None, beside_output: bool = False) -> None:
        self.description = description
        self.unit = unit
        self.status = ""
        self._enabled = _is_terminal(sys.stderr) and not (beside_output and _is_terminal(sys.stdout))
        self._due = time.monotonic() + QUIET_SECONDS
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def __call__(self, done: int, total: int | None = None) -> None:
        if not self._enabled or time.monotonic() < self._due:
            return
        if self._bar is None:
            self._bar = self._make_bar()
            self._bar.add_task("", completed=done, total=total, status="")
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0],
            completed=done,
            total=total,
            description=visible(self.description),
            status=visible(self.status),
        )

    def _make_bar(self) -> "Progress":
        from rich import progress

        from textembed_cli.views import screen

        amounts = (
            [progress.DownloadColumn(), progress.TransferSpeedColumn()]
            if self.unit is None
            else [progress.TaskProgressColumn(), progress.TextColumn(f"{{task.completed:,.0f}} {self.unit}")]
        )
        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(24),
            *amounts,
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[status]}", markup=False),
            console=screen.console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()

"""Showing how far a command is: as a bar in a terminal, and otherwise as a line now and then."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from hoi_models.progress import OnProgress

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BETWEEN_LINES = 20.0


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    console, ended = Console(stderr=True), threading.Event()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        if progress.disable:
            threading.Thread(target=_write_lines, args=(progress, ended), daemon=True).start()
        try:
            yield progress
        finally:
            ended.set()


@contextmanager
def shown_progress(description: str) -> Iterator[OnProgress]:
    with progress_bar() as progress:
        bar = progress.add_task(description, total=1)
        yield lambda share: progress.update(bar, completed=share)


def _write_lines(progress: "Progress", ended: threading.Event) -> None:
    while not ended.wait(SECONDS_BETWEEN_LINES):
        for task in progress.tasks[-1:]:
            how_far = f"{task.percentage:.0f}% after " if task.total else ""
            typer.echo(f"{task.description}: {how_far}{task.elapsed or 0:.0f} s", err=True)

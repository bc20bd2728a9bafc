"""Options and helpers that several commands share."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

VIDEO_SUFFIXES = {
    ".mp4",
    ".m4v",
    ".mov",
    ".webm",
    ".mkv",
    ".avi",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".wmv",
    ".ogv",
    ".3gp",
}

OntologyOption = Annotated[str, typer.Option(help="A preset (everyday, kitchen, assembly), or a YAML or CSV file.")]
ProjectOption = Annotated[int, typer.Option(help="The Label Studio project's id.", envvar="HOI_PROJECT")]
UrlOption = Annotated[str | None, typer.Option(help="Label Studio's address; or set LABEL_STUDIO_URL.")]
ApiKeyOption = Annotated[str | None, typer.Option(help="A personal or legacy token; or set LABEL_STUDIO_API_KEY.")]
VideosArgument = Annotated[list[Path], typer.Argument(help="Video files, or folders of them.", show_default=False)]


def video_files(paths: list[Path]) -> list[Path]:
    def expanded(path: Path) -> Iterator[Path]:
        if not path.is_dir():
            yield path
            return
        found = [file for file in path.rglob("*") if file.suffix.lower() in VIDEO_SUFFIXES and file.name[0] != "."]
        if not found:
            raise typer.BadParameter(f"{path} holds no video")
        yield from sorted(found)

    return list({file.resolve(): file for path in paths for file in expanded(path)}.values())


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def report_failure(subject: object, cause: str, message: object) -> None:
    typer.echo(f"{subject}: {cause}: {message}", err=True)

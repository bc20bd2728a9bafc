"""Options and helpers that several commands share."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

    from hoi_models.learning.model_file import TrainedModel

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
ModelOption = Annotated[Path | None, typer.Option(help="A model from `hoi train`.", exists=True)]
ProjectOption = Annotated[int, typer.Option(help="The Label Studio project's id.", envvar="HOI_PROJECT")]
UrlOption = Annotated[str | None, typer.Option(help="Label Studio's address; or set LABEL_STUDIO_URL.")]
ApiKeyOption = Annotated[str | None, typer.Option(help="A personal or legacy token; or set LABEL_STUDIO_API_KEY.")]
VideosArgument = Annotated[list[Path], typer.Argument(help="Video files, or folders of them.", show_default=False)]


def video_files(paths: list[Path], suffixes: set[str] = VIDEO_SUFFIXES) -> list[Path]:
    def expanded(path: Path) -> Iterator[Path]:
        if not path.is_dir():
            yield path
            return
        found = [file for file in path.rglob("*") if file.suffix.lower() in suffixes and file.name[0] != "."]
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


def model_path(path: Path) -> Path:
    return path / "model.safetensors" if path.is_dir() else path


def read_model(path: Path | None) -> "TrainedModel | None":
    from hoi_models.errors import ModelError
    from hoi_models.learning.model_file import MAX_FILE_BYTES, TrainedModel

    if path is None:
        return None
    try:
        with model_path(path).open("rb") as file:
            return TrainedModel.from_bytes(file.read(MAX_FILE_BYTES))
    except ModelError as error:
        raise ModelError(f"{path.name}: {error}", error.cause) from error


def write_whole(path: Path, content: bytes) -> None:
    """Through a second file, so that a failure leaves what was there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.partial")
    draft.write_bytes(content)
    draft.replace(path)

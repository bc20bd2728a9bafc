"""Options and helpers that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hoi_models.learning.model_file import TrainedModel

OntologyOption = Annotated[str, typer.Option(help="A preset (everyday, kitchen, assembly), or a YAML or CSV file.")]
ModelOption = Annotated[Path | None, typer.Option(help="A model from `hoi train`.", exists=True)]
ProjectOption = Annotated[int, typer.Option(help="The Label Studio project's id.", envvar="HOI_PROJECT")]
UrlOption = Annotated[str | None, typer.Option(help="Label Studio's address; or set LABEL_STUDIO_URL.")]
ApiKeyOption = Annotated[str | None, typer.Option(help="A personal or legacy token; or set LABEL_STUDIO_API_KEY.")]
VideosArgument = Annotated[list[Path], typer.Argument(help="Video files, or folders of them.", show_default=False)]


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

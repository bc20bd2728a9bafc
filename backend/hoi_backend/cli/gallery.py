"""`hoi gallery`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoi_backend.cli.progress import progress_bar

if TYPE_CHECKING:
    from hoi_backend.workspace import Workspace
    from hoi_models.captions.gallery import Gallery

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}

Name = Annotated[str, typer.Argument(help="The person's name, as captions should spell it.")]
Whose = Annotated[int | None, typer.Option(help="That project's gallery. By default, the one that `hoi predict` uses.")]


def add(
    name: Name,
    files: Annotated[list[Path], typer.Argument(help="Videos, photos, or folders of them.", show_default=False)],
    project: Whose = None,
) -> None:
    """Enrol the main person of each video or photo. If any has none, nothing is added."""
    from hoi_backend.analyst import Analyst
    from hoi_backend.labelstudio.meta import digest
    from hoi_backend.video_files import VIDEO_SUFFIXES, video_files
    from hoi_models.captions.gallery import Enrolment, GalleryError, checked_name
    from hoi_models.video import content_hash

    name, (workspace, key), enrolments = checked_name(name), _opened(project), []
    analyst = Analyst(workspace.settings)
    with progress_bar() as progress:
        for path in progress.track(video_files(files, VIDEO_SUFFIXES | PHOTO_SUFFIXES), description="Looking"):
            source = digest([content_hash(path)])
            if path.suffix.lower() in PHOTO_SUFFIXES:
                portraits = analyst.observer.portray(path)
            else:
                portraits = person.portraits if (person := analyst.analyse(path)[1].main_person) else None
            if portraits is None:
                raise GalleryError(f"{path.name} shows nobody from the head to at least the waist", "no_person")
            enrolments.append(Enrolment.of(name, source, portraits))

    def added(gallery: "Gallery") -> "Gallery":
        after, sources = gallery.adding(enrolments), {one.source for one in enrolments}
        if others := {one.name for one in after.enrolments if one.source in sources} - {after.spelling(name, "")}:
            raise GalleryError(
                f"one of these files is already enrolled as {others.pop()!r}; rename or remove that person"
            )
        return after

    _change(workspace, key, added)
    typer.echo(f"{name} is enrolled from {len(enrolments)} files.")


def list_people(project: Whose = None) -> None:
    """Print each person's name and how many sightings the gallery has of them."""
    workspace, key = _opened(project)
    for name, own in sorted(workspace.galleries.stored(key).people.items()):
        typer.echo(f"{name}\t{len(own)}")


def rename(name: Name, new_name: Name, project: Whose = None) -> None:
    """Rename a person. Their open names and captions follow on the next refresh."""
    _change(*_opened(project), lambda gallery: gallery.renaming(name, new_name))
    typer.echo(f"{name} is now {new_name}.")


def remove(name: Name, project: Whose = None) -> None:
    """Erase a person's name and features. Annotations made so far do not enrol them again."""
    _change(*_opened(project), lambda gallery: gallery.removing(name))
    typer.echo(f"{name} is removed.")


def _opened(project: int | None) -> tuple["Workspace", str]:
    from hoi_backend.settings import load_settings
    from hoi_backend.store.galleries import LOCAL
    from hoi_backend.workspace import Workspace

    workspace = Workspace(load_settings())
    return workspace, LOCAL if project is None else workspace.projects.newest_key(project)


def _change(workspace: "Workspace", key: str, edit: Callable[["Gallery"], "Gallery"]) -> None:
    if workspace.galleries.change(workspace.database, key, edit):
        workspace.projects.outdate_predictions(key)


def register(app: typer.Typer) -> None:
    gallery = typer.Typer(help="The people whom captions can name.", no_args_is_help=True)
    for command in (add, list_people, rename, remove):
        gallery.command(command.__name__.removesuffix("_people"))(command)
    app.add_typer(gallery, name="gallery")

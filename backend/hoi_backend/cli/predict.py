"""`hoi predict`."""

from collections import Counter
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hoi_backend.cli.common import ModelOption, read_model, report_failure, write_whole
from hoi_backend.cli.progress import progress_bar

if TYPE_CHECKING:
    from hoi_models.context import Context
    from hoi_models.scene import Scene


class Format(StrEnum):
    SCENE = "scene"
    LABEL_STUDIO = "label-studio"


def predict(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for <video stem>.json.", file_okay=False)],
    videos: Annotated[
        list[Path] | None, typer.Argument(help="Video files, or folders of them. By default, those of --scenes.")
    ] = None,
    ontology: Annotated[
        str | None, typer.Option(help="A preset, YAML or CSV. By default the model's, or else everyday.")
    ] = None,
    model: ModelOption = None,
    scenes: Annotated[
        Path | None, typer.Option(help="A folder of partial scenes to complete.", exists=True, file_okay=False)
    ] = None,
    wearer: Annotated[str | None, typer.Option(help="The name of whoever wears the camera.")] = None,
    output_format: Annotated[
        Format, typer.Option("--format", help="A scene file, or a task to import.")
    ] = Format.SCENE,
) -> None:
    """Draft tracks, events, relations and captions without any server."""
    from pydantic_core import to_json

    from hoi_backend.analyst import Analyst
    from hoi_backend.errors import named_failure
    from hoi_backend.learning.scene_lessons import scene_files
    from hoi_backend.offline import Predictor
    from hoi_backend.ontologies import load_ontology
    from hoi_backend.settings import load_settings
    from hoi_backend.store.galleries import LOCAL, Galleries
    from hoi_backend.video_files import video_files
    from hoi_models.errors import HoiError, ModelError
    from hoi_models.scene_file import scene_to_json

    partials = {path.stem.casefold(): path for path in scene_files(scenes)} if scenes else {}
    if not (files := video_files(videos) if videos else list(partials.values())):
        raise typer.BadParameter("give videos, or --scenes with a folder of scene files")
    settings, trained = load_settings(), read_model(model)
    vocabulary = trained.events.ontology if trained and not ontology else load_ontology(ontology or "everyday")
    serving = trained and trained.serving(vocabulary, settings.encoders)
    predictor = Predictor(Analyst(settings), serving, Galleries(settings).matching(LOCAL))
    if clashes := [stem for stem, count in Counter(path.stem.casefold() for path in files).items() if count > 1]:
        raise typer.BadParameter(f"several videos are named {clashes[0]!r} and would share one output file")
    if scenes and output_format is not Format.SCENE and scenes.resolve() == output.resolve():
        raise typer.BadParameter("the tasks would overwrite the scenes; choose another output folder")
    output.mkdir(parents=True, exist_ok=True)
    failed = unseen = 0
    with progress_bar() as progress:
        bar = progress.add_task("", total=len(files))

        def show(done: int, share: float) -> None:
            progress.update(bar, description=files[done].name, completed=done + share)

        for done, path in enumerate(files):
            show(done, 0)
            try:
                video, given = _source(path, partials.get(path.stem.casefold()))
                context = predictor.context(video, vocabulary, given, partial(show, done))
                scene = predictor.complete(context, video, replace(given, wearer=given.wearer or wearer))
                content = scene_to_json(scene) if output_format is Format.SCENE else _task(context, scene)
                write_whole(output / f"{path.stem}.json", to_json(content, indent=1))
                unseen += video is None
            except ModelError:
                raise
            except (HoiError, OSError) as error:
                report_failure(path, named_failure(error).cause, error)
                failed += 1
    if unseen:
        typer.echo(f"{unseen} scenes have no video file, so they were drafted from their tracks alone.", err=True)
    typer.echo(f"{len(files) - failed} written to {output}, {failed} failed")
    raise typer.Exit(bool(failed))


def _source(path: Path, scene_path: Path | None) -> tuple[Path | None, "Scene"]:
    """The video, or None for a scene that has tracks in its place; and what is known already."""
    from hoi_backend.video_files import find_video, missing_video
    from hoi_models.scene import Scene
    from hoi_models.scene_file import read_scene

    scene_path = path if path.suffix.lower() == ".json" else scene_path
    given = read_scene(scene_path) if scene_path else Scene()
    video = find_video(path, given.video) if path == scene_path else path
    if video is None and not given.tracks:
        raise missing_video(path, given.video)
    return video if video and (video.is_file() or not given.tracks) else None, given


def _task(context: "Context", scene: "Scene") -> dict[str, Any]:
    from hoi_backend.labelstudio.config import parse_config
    from hoi_backend.labelstudio.editing import as_prediction, scene_results
    from hoi_backend.labelstudio.grid import FrameGrid
    from hoi_backend.labelstudio.template import labelling_config
    from hoi_models.control.authority import scene_score

    video = context.evidence.video
    grid = FrameGrid(max(video.fps, 1.0), video)
    results = scene_results(parse_config(labelling_config(context.ontology)), grid, scene)
    return {
        "data": {"video": scene.video, "fps": grid.rate},
        "predictions": [as_prediction(results, scene_score(scene))],
    }


def register(app: typer.Typer) -> None:
    app.command()(predict)

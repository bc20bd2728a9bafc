"""`hoi predict`."""

import json
from collections import Counter
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hoi_backend.cli.common import (
    ModelOption,
    VideosArgument,
    progress_bar,
    read_model,
    report_failure,
    video_files,
    write_whole,
)

if TYPE_CHECKING:
    from hoi_models.context import Context
    from hoi_models.scene import Scene


class Format(StrEnum):
    SCENE = "scene"
    LABEL_STUDIO = "label-studio"


def predict(
    videos: VideosArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for <video stem>.json.", file_okay=False)],
    ontology: Annotated[
        str | None, typer.Option(help="A preset, YAML or CSV. By default the model's, or else everyday.")
    ] = None,
    model: ModelOption = None,
    scenes: Annotated[
        Path | None, typer.Option(help="A folder of partial scenes to complete.", exists=True, file_okay=False)
    ] = None,
    output_format: Annotated[
        Format, typer.Option("--format", help="A scene file, or a task to import.")
    ] = Format.SCENE,
) -> None:
    """Draft tracks, events, relations and captions without any server."""
    from hoi_backend.errors import named_failure
    from hoi_backend.offline import Predictor, complete_file
    from hoi_backend.ontologies import load_ontology
    from hoi_backend.settings import load_settings
    from hoi_models.errors import HoiError, ModelError
    from hoi_models.scene import Scene
    from hoi_models.scene_file import read_scene, scene_to_json

    files, settings, trained = video_files(videos), load_settings(), read_model(model)
    vocabulary = trained.events.ontology if trained and not ontology else load_ontology(ontology or "everyday")
    predictor = Predictor(settings, trained.serving(vocabulary, settings.encoders) if trained else None)
    if clashes := [stem for stem, count in Counter(path.stem.casefold() for path in files).items() if count > 1]:
        raise typer.BadParameter(f"several videos are named {clashes[0]!r} and would share one output file")
    if scenes and output_format is not Format.SCENE and scenes.resolve() == output.resolve():
        raise typer.BadParameter("the tasks would overwrite the scenes; choose another output folder")
    partials = {path.name.casefold(): path for path in scenes.iterdir()} if scenes else {}
    output.mkdir(parents=True, exist_ok=True)
    failed = 0
    with progress_bar() as progress:
        bar = progress.add_task("", total=len(files))

        def show(done: int, share: float) -> None:
            progress.update(bar, description=files[done].name, completed=done + share)

        for done, path in enumerate(files):
            show(done, 0)
            name = f"{path.stem}.json"
            try:
                given = read_scene(partials[name.casefold()]) if name.casefold() in partials else Scene()
                context = predictor.context(path, vocabulary, partial(show, done))
                scene = complete_file(context, path, given)
                content = scene_to_json(scene) if output_format is Format.SCENE else _task(context, scene)
                write_whole(output / name, json.dumps(content, ensure_ascii=False, indent=1).encode())
            except ModelError:
                raise
            except (HoiError, OSError) as error:
                report_failure(path, named_failure(error).cause, error)
                failed += 1
    typer.echo(f"{len(files) - failed} written to {output}, {failed} failed")
    raise typer.Exit(bool(failed))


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

"""`hoi train`, `hoi evaluate` and `hoi rollback`."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoi_backend.cli.common import (
    ApiKeyOption,
    ModelOption,
    ProjectOption,
    UrlOption,
    model_path,
    read_model,
    write_whole,
)
from hoi_backend.cli.progress import progress_bar

if TYPE_CHECKING:
    from hoi_backend.analyst import Analyst
    from hoi_models.learning.lessons import Lesson
    from hoi_models.learning.model_file import TrainedModel
    from hoi_models.ontology import Ontology

FromProject = Annotated[int | None, typer.Option(help="Use this Label Studio project's annotations.")]
FromScenes = Annotated[Path | None, typer.Option(help="Use this folder of scene files.", exists=True, file_okay=False)]
Words = Annotated[str | None, typer.Option(help="With --scenes: a preset, YAML or CSV. By default, the scenes' words.")]


def train(
    project: FromProject = None,
    scenes: FromScenes = None,
    ontology: Words = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The file for the model.")] = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Learn from a project's annotations now, or from scene files."""
    from hoi_backend.analyst import Analyst
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.learning.standalone import standalone_learner
    from hoi_backend.settings import load_settings

    _check_source(project, scenes, ontology)
    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    if scenes:
        if output is None:
            raise typer.BadParameter("--scenes needs -o, the file for the model")
        analyst = Analyst(settings)
        vocabulary, lessons = _scene_lessons(analyst, scenes, ontology, None)
        with progress_bar() as progress:
            progress.add_task("Training", total=None)
            model, results = analyst.teacher(vocabulary).first(lessons)
        for result in results.values():
            typer.echo(f"Learned from {result.note}." if result.model else f"Left untrained, {result.note}.")
        model = model if any(result.model for result in results.values()) else None
    else:
        client, learner = Client.configured(settings), standalone_learner(settings)
        key = client.project(project or 0)[0]
        with progress_bar() as progress:
            progress.add_task("Training", total=None)
            note = learner.learn(client, key, on_request=True)
        typer.echo(note)
        model = learner.workspace.revisions.current(key)
    if model is None:
        typer.echo("There is no trained model.", err=True)
        raise typer.Exit(1)
    if output:
        write_whole(model_path(output), model.to_bytes())


def evaluate(
    project: FromProject = None,
    scenes: FromScenes = None,
    ontology: Words = None,
    model: ModelOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Score against reviewed annotations. Without --model, each video is scored by a model of the others."""
    from rich.console import Console
    from rich.table import Table

    from hoi_backend.analyst import Analyst
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.learning.standalone import standalone_learner
    from hoi_backend.settings import load_settings
    from hoi_models.errors import SceneError
    from hoi_models.learning.evaluation import describe
    from hoi_models.learning.report_card import ReportCard
    from hoi_models.learning.training import cross_trained

    _check_source(project, scenes, ontology)
    settings, trained = load_settings(label_studio_url=url, label_studio_api_key=api_key), read_model(model)
    analyst = Analyst(settings)
    if scenes:
        vocabulary, lessons = _scene_lessons(analyst, scenes, ontology, trained)
    else:
        client, learner = Client.configured(settings), standalone_learner(settings)
        source = learner.source(client, client.project(project or 0)[0])[0]
        vocabulary = source.config.ontology
        lessons = source.lessons(learner.renames(source.key, vocabulary))[0]
    with progress_bar() as progress:
        card = ReportCard(analyst.teller)
        reports = {"untrained": card.of((None, lesson) for lesson in progress.track(lessons, description="Scoring"))}
        if not reports["untrained"]:
            raise SceneError("there is nothing reviewed to score against", "nothing_reviewed")
        if trained:
            if seen := len(trained.videos.intersection(lesson.name for lesson in lessons)):
                warning = f"The model was trained on {seen} of these {len(lessons)} videos, so its figures flatter."
                typer.echo(warning, err=True)
            serving = trained.serving(vocabulary, settings.encoders)
            reports["trained"] = card.of((serving, lesson) for lesson in progress.track(lessons, description="Scoring"))
        elif len(lessons) > 1:
            pairs = cross_trained(lambda rest: analyst.teacher(vocabulary).first(rest, judged=False).model, lessons)
            reports["trained"] = card.of(progress.track(pairs, total=len(lessons), description="Training and scoring"))
    if as_json:
        typer.echo(json.dumps(reports, default=asdict, indent=1))
        return
    table = Table("protocol", "measure", *reports, caption="With 95% intervals. Onset is right within 5 frames.")
    for protocol, measures in list(reports.values())[-1].items():
        for name in measures:
            cells = [describe(name, own[protocol][name]) if name in own[protocol] else "" for own in reports.values()]
            table.add_row(protocol, name, *cells)
    Console().print(table)


def rollback(
    project: ProjectOption,
    to: Annotated[int | None, typer.Option(help="The revision; 0 is untrained. By default, the one before.")] = None,
) -> None:
    """Serve an earlier revision of a project's model, until its annotations next change."""
    from hoi_backend.settings import load_settings
    from hoi_backend.workspace import Workspace

    workspace = Workspace(load_settings())
    number = workspace.revisions.switch(workspace.projects.newest_key(project), to)
    typer.echo(f"Project {project} now serves revision {number}.")


def _check_source(project: int | None, scenes: Path | None, ontology: str | None) -> None:
    if (project is None) == (scenes is None):
        raise typer.BadParameter("give either --project or --scenes")
    if ontology and not scenes:
        raise typer.BadParameter("a project's ontology is its labelling config")


def _scene_lessons(
    analyst: "Analyst", folder: Path, ontology: str | None, model: "TrainedModel | None"
) -> tuple["Ontology", list["Lesson"]]:
    from hoi_backend.learning.scene_lessons import read_scenes, scene_lesson, unknown_words, vocabulary_of
    from hoi_backend.offline import Predictor
    from hoi_backend.ontologies import load_ontology
    from hoi_models.errors import OntologyError
    from hoi_models.learning.labels import chained, renames_between
    from hoi_models.learning.relation_lessons import RelationLesson

    scenes, predictor = read_scenes(folder), Predictor(analyst)
    if ontology:
        vocabulary = load_ontology(ontology)
    else:
        vocabulary = model.events.ontology if model else vocabulary_of(list(scenes.values()))
    renames = chained(model.renames, renames_between(model.events.ontology, vocabulary)) if model else {}
    with progress_bar() as progress:
        bar = progress.add_task("Analysing", total=len(scenes))

        def show(done: int, share: float) -> None:
            progress.update(bar, completed=done + share)

        lessons = [
            scene_lesson(predictor, path, scene, vocabulary, renames, partial(show, done))
            for done, (path, scene) in enumerate(scenes.items())
        ]
    if unseen := sum(bool(lesson.scene.video) and not lesson.context.evidence.has_pixels for lesson in lessons):
        typer.echo(f"The videos of {unseen} scenes were not found, so only their tracks are used.", err=True)
    if unknown := unknown_words(lessons):
        listed = ", ".join(f"{word!r} ({count})" for word, count in unknown.most_common(10))
        states = [state for lesson in lessons for state in lesson.states]
        has_verbs = any(state.clamps.verb is not None for state in states)
        if not has_verbs and not any(RelationLesson(lesson).trusted for lesson in lessons):
            raise OntologyError(f"the ontology has none of the scenes' verbs or predicates; it lacks {listed}")
        typer.echo(f"Not in the ontology, so never predicted: {listed}", err=True)
    return vocabulary, lessons


def register(app: typer.Typer) -> None:
    for command in (train, evaluate, rollback):
        app.command()(command)

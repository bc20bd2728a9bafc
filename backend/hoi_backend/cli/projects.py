"""`hoi config`, `hoi init` and `hoi add`."""

from typing import Annotated

import typer

from hoi_backend.cli.common import (
    ApiKeyOption,
    OntologyOption,
    ProjectOption,
    UrlOption,
    VideosArgument,
    progress_bar,
    report_failure,
    video_files,
)


def config(ontology: OntologyOption = "everyday") -> None:
    """Print the labelling config for an ontology."""
    from hoi_backend.labelstudio.template import labelling_config
    from hoi_backend.ontologies import load_ontology

    typer.echo(labelling_config(load_ontology(ontology)))


def init(
    project: Annotated[
        int | None, typer.Option(help="Connect this existing project; its config stays as it is.")
    ] = None,
    title: Annotated[str, typer.Option(help="The new project's title.")] = "Hand-object interactions",
    ontology: OntologyOption = "everyday",
    backend_url: Annotated[str | None, typer.Option(help="Where Label Studio reaches `hoi serve`.")] = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Create a project, or connect an existing one, and print its id."""
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.project_setup import connect_backend, create_project
    from hoi_backend.ontologies import load_ontology
    from hoi_backend.settings import load_settings

    if project is not None and ontology != "everyday":
        raise typer.BadParameter("an existing project's ontology is its labelling config; paste in `hoi config`'s")
    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    client, backend_url = Client.configured(settings), backend_url or f"http://127.0.0.1:{settings.port}"
    if project is None:
        project = create_project(client, title, load_ontology(ontology), backend_url, settings)
    else:
        connect_backend(client, project, backend_url, settings)
    typer.echo(f"Project {project} is connected: {client.url}/projects/{project}/data", err=True)
    typer.echo(project)


def add(videos: VideosArgument, project: ProjectOption, url: UrlOption = None, api_key: ApiKeyOption = None) -> None:
    """Upload videos as tasks, each with its frame rate. One that the project already has is skipped."""
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.project_setup import VideoAdder
    from hoi_backend.settings import load_settings
    from hoi_models.errors import HoiError

    files = video_files(videos)
    adder = VideoAdder(Client.configured(load_settings(label_studio_url=url, label_studio_api_key=api_key)), project)
    outcomes = []
    with progress_bar() as progress:
        for path in progress.track(files, description="Adding"):
            try:
                outcomes.append(adder.add(path))
            except HoiError as error:
                report_failure(path, error.cause, error)
    failed = len(files) - len(outcomes)
    typer.echo(f"{outcomes.count(True)} added, {outcomes.count(False)} already there, {failed} failed")
    raise typer.Exit(bool(failed))


def register(app: typer.Typer) -> None:
    for command in (config, init, add):
        app.command()(command)

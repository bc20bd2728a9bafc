"""`hoi config`, `hoi init`, `hoi doctor` and `hoi add`."""

from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hoi_backend.cli.common import ApiKeyOption, OntologyOption, ProjectOption, UrlOption, report_failure
from hoi_backend.cli.progress import progress_bar

if TYPE_CHECKING:
    from hoi_backend.settings import Settings

BackendUrlOption = Annotated[
    str | None, typer.Option(help="Where Label Studio reaches `hoi serve`.", envvar="HOI_BACKEND_URL")
]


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
    ontology: Annotated[
        str | None, typer.Option(help="A preset (everyday, the default; kitchen; assembly), or a YAML or CSV file.")
    ] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option("--map", help="With --project: give one of its controls a role, as in verb=action; repeatable."),
    ] = None,
    copy_model_from: Annotated[
        int | None, typer.Option(help="Start from a copy of this project's model, and by default its config.")
    ] = None,
    backend_url: BackendUrlOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Create a project, or connect an existing one, and print its id."""
    from hoi_backend.doctor.findings import Level
    from hoi_backend.doctor.studio import check_connection
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.connecting import connect_backend, map_controls
    from hoi_backend.labelstudio.project_setup import create_project
    from hoi_backend.ontologies import load_ontology
    from hoi_backend.settings import load_settings
    from hoi_backend.workspace import Workspace

    if project is not None and ontology not in (None, "everyday"):
        raise typer.BadParameter("an existing project's ontology is its labelling config; paste in `hoi config`'s")
    if roles and (project is None or not all("=" in pair for pair in roles)):
        raise typer.BadParameter("--map takes ROLE=NAME, and needs --project")
    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    client, backend_url = Client.configured(settings), backend_url or _local_url(settings)
    source = client.project(copy_model_from) if copy_model_from is not None else None
    if source:
        Workspace(settings).revisions.copyable(source[0])
    if project is None:
        words = source[1] if source and not ontology else load_ontology(ontology or "everyday")
        project = create_project(client, title, words, backend_url, settings)
    else:
        if roles:
            map_controls(client, project, {role: name for role, _, name in (pair.partition("=") for pair in roles)})
        connect_backend(client, project, backend_url, settings)
    if source:
        workspace, (key, label_config) = Workspace(settings), client.project(project)
        workspace.projects.remember(key, label_config=label_config)
        workspace.revisions.copy(source[0], key)
    typer.echo(f"Project {project} is connected: {client.url}/projects/{project}/data", err=True)
    for position, finding in enumerate(check_connection(client, project, backend_url)):
        if position == 0 or finding.level is not Level.OK:  # the first tells which controls were found
            typer.echo(finding, err=True)
    typer.echo(project)


def _local_url(settings: "Settings") -> str:
    return f"http://127.0.0.1:{settings.port}"


def doctor(
    project: Annotated[int | None, typer.Option(help="By default, every project that has this backend.")] = None,
    backend_url: BackendUrlOption = None,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Test the backend and its connection to Label Studio both ways, and name the setting behind each problem."""
    from hoi_backend.doctor.backend import check_backend
    from hoi_backend.doctor.findings import Level, survived
    from hoi_backend.doctor.studio import check_studio
    from hoi_backend.settings import load_settings

    settings, problems = load_settings(label_studio_url=url, label_studio_api_key=api_key), 0
    studio = partial(check_studio, settings, project, backend_url or _local_url(settings))
    for finding in chain(check_backend(settings), survived(studio)):
        typer.echo(finding)
        problems += finding.level is Level.PROBLEM
    raise typer.Exit(bool(problems))


def add(
    videos: Annotated[list[str], typer.Argument(help="Video files, folders or http(s) addresses.", show_default=False)],
    project: ProjectOption,
    split: Annotated[
        float | None, typer.Option(help="Cut longer recordings into tasks of at most this many seconds.", min=1)
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Let tasks point at addresses, in place of uploads.")] = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Upload videos as tasks, each with its frame rate. One that the project already has is skipped."""
    from hoi_backend.errors import named_failure
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.media import WEB_SCHEMES, file_name
    from hoi_backend.labelstudio.project_setup import VideoAdder
    from hoi_backend.settings import load_settings
    from hoi_backend.video_files import video_files
    from hoi_models.errors import HoiError

    addresses = dict.fromkeys(video for video in videos if video.lower().startswith(WEB_SCHEMES))
    sources: list[Path | str] = [*video_files([Path(video) for video in videos if video not in addresses]), *addresses]
    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    adder = VideoAdder(Client.configured(settings), project, split, partial(typer.echo, err=True))
    outcomes = []
    with progress_bar() as progress:
        for source in progress.track(sources, description="Adding"):
            try:
                outcomes.append(
                    adder.add(source) if isinstance(source, Path) else adder.add_address(settings, source, link)
                )
            except (HoiError, OSError) as error:
                report_failure(
                    source if isinstance(source, Path) else file_name(source), named_failure(error).cause, error
                )
    failed = len(sources) - len(outcomes)
    typer.echo(f"{outcomes.count(True)} added, {outcomes.count(False)} already there, {failed} failed")
    raise typer.Exit(bool(failed))


def register(app: typer.Typer) -> None:
    for command in (config, init, doctor, add):
        app.command()(command)

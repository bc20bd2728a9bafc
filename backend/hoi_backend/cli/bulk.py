"""`hoi preannotate` and `hoi status`."""

import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from hoi_backend.cli.common import ApiKeyOption, ProjectOption, UrlOption, report_failure
from hoi_backend.cli.progress import progress_bar

if TYPE_CHECKING:
    from hoi_backend.jobs.bulk import BulkRun
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.settings import Settings
    from hoi_backend.workspace import Workspace

MAX_FAILURES_LISTED = 50
MAX_FIELDS_LISTED = 8
START_SECONDS, RESTART_SECONDS = 5.0, 30.0  # that a run waits for a first worker, and for one to come back


def preannotate(
    project: ProjectOption,
    view: Annotated[int | None, typer.Option(help="Only this Data Manager tab's tasks: `tab=` in its address.")] = None,
    tasks: Annotated[list[int] | None, typer.Option("--task", help="Only this task; may be repeated.")] = None,
    wait: Annotated[bool, typer.Option(help="Show progress until the tasks are done.")] = True,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the project's bulk work instead.")] = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Give a prediction to every task that has none. Stopping this command leaves the work running."""
    from hoi_backend.jobs.bulk import BulkRun
    from hoi_backend.labelstudio.client import Client, selection
    from hoi_backend.settings import load_settings
    from hoi_backend.workspace import Workspace

    if sum([view is not None, bool(tasks), cancel]) > 1:
        raise typer.BadParameter("give only one of --view, --task and --cancel")
    workspace = Workspace(settings := load_settings(label_studio_url=url, label_studio_api_key=api_key))
    if cancel:
        typer.echo(f"{workspace.queue.cancel_bulk(workspace.projects.newest_key(project))} cancelled")
        return
    client = Client.configured(settings)
    bulk, absent = BulkRun(workspace, client, project), set(tasks or ())
    _warn_unless_shown(client, project)
    query = selection(tasks) if tasks else {} if view is None else client.view_query(project, view)
    with progress_bar() as progress:
        for rows in progress.track(bulk.queue(query), description="Queueing"):
            absent -= {row.id for row in rows}
    for task in sorted(absent):
        report_failure(f"task {task}", "not_found", f"project {project} has no such task")
    if not wait:
        typer.echo(f"{_stages(workspace, bulk).total()} queued")
    raise typer.Exit((wait and not _follow(workspace, bulk)) or bool(absent))


def _warn_unless_shown(client: "Client", project: int) -> None:
    from hoi_backend.doctor.findings import Level
    from hoi_backend.doctor.studio import check_shown
    from hoi_backend.labelstudio.connecting import serving_backend
    from hoi_backend.labelstudio.protocol import MODEL_VERSION

    title = (serving_backend(client, project) or {}).get("title", MODEL_VERSION)
    for finding in check_shown(client.call("GET", f"api/projects/{project}/"), title):
        if finding.level is not Level.OK:
            typer.echo(f"warning: {finding.text}", err=True)


def _stages(workspace: "Workspace", bulk: "BulkRun") -> Counter[str]:
    from hoi_backend.store.progress import Progress

    return Progress(workspace.database, run=bulk.run.name).stages()[bulk.key]


def _follow(workspace: "Workspace", bulk: "BulkRun") -> bool:
    """Whether every task got its prediction."""
    from hoi_backend.errors import SettingsError
    from hoi_backend.store.progress import Progress, Stage

    ours, patience = Progress(workspace.database, run=bulk.run.name), time.time() + START_SECONDS
    with progress_bar() as progress:
        bar = progress.add_task("Pre-annotating")
        while left := (stages := _stages(workspace, bulk))[Stage.QUEUED] + stages[Stage.RUNNING]:
            if workspace.crew.workers():
                patience = time.time() + RESTART_SECONDS
            elif time.time() > patience:
                raise SettingsError(
                    f"{left} tasks are queued; start `hoi serve` with HOI_HOME={workspace.settings.home}"
                )
            over = stages.total() - left
            description = f"Pre-annotating, {over} of {stages.total()}"
            progress.update(bar, description=description, total=stages.total(), completed=over + ours.running_share())
            time.sleep(0.3 + stages.total() / 10_000)
    for job in ours.troubled():
        report_failure(f"task {job.task_id}", job.cause or "", job.message)
    others = {"cancelled": stages[Stage.CANCELLED], "will be tried again": stages[Stage.WAITING]}
    rest = "".join(f", {count} {what}" for what, count in others.items() if count)
    typer.echo(f"{stages[Stage.DONE]} pre-annotated, {stages[Stage.FAILED]} failed{rest}")
    return stages[Stage.DONE] == stages.total()


def status(
    project: Annotated[int | None, typer.Option(help="Only this project.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="First queue the failed tasks again.")] = False,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="List the submissions with unreviewed or empty fields instead.")
    ] = False,
    url: UrlOption = None,
    api_key: ApiKeyOption = None,
) -> None:
    """Show how many tasks are queued, running, done and failed, why they failed, and what was learned."""
    from hoi_backend.settings import load_settings
    from hoi_backend.workspace import Workspace

    if unreviewed and project is None:
        raise typer.BadParameter("--unreviewed needs --project")
    workspace = Workspace(settings := load_settings(label_studio_url=url, label_studio_api_key=api_key))
    if retry:
        typer.echo(f"{workspace.queue.retry_failed(project)} queued again")
    if unreviewed and project is not None:
        _list_loose_ends(settings, project)
    else:
        _show_jobs(workspace, project)
        _show_learning(workspace, project)


def _show_jobs(workspace: "Workspace", project: int | None) -> None:
    from rich.console import Console
    from rich.table import Table

    from hoi_backend.labelstudio.protocol import project_id
    from hoi_backend.store.progress import Progress, Stage

    progress, alive, table = Progress(workspace.database, project), workspace.crew.alive(), Table("project", *Stage)
    for key, counts in progress.stages().items():
        table.add_row(str(project_id(key)), *(str(counts[stage]) for stage in Stage))
    place = "HOI_DATABASE_URL" if workspace.settings.database_url else workspace.settings.home
    state = "running" if any(not member.is_worker for member in alive) else "not running"
    typer.echo(f"The backend is {state} on {place}; workers: {sum(member.is_worker for member in alive)}")
    Console().print(table)
    for key, cause, count in progress.causes():
        typer.echo(f"project {project_id(key)}: {count} with {cause}")
    for job in progress.troubled(MAX_FAILURES_LISTED):
        later = f" (next attempt at {time.ctime(job.retry_at)})" if job.retry_at > time.time() else ""
        typer.echo(f"project {project_id(job.project)}, task {job.task_id}: {job.cause}: {job.message}{later}")


def _show_learning(workspace: "Workspace", project: int | None) -> None:
    from hoi_backend.labelstudio.protocol import project_id

    for known in workspace.projects.with_id(project):
        typer.echo(f"project {project_id(known.key)} serves revision {known.revision}. {known.learning_note or ''}")
        for name, field in known.history["fields"].items() if project and known.history else ():
            safe = (
                "always to review" if field["safe_from"] is None else f"filled unasked from score {field['safe_from']}"
            )
            typer.echo(f"  {name}: {field['reviews']} reviews, {safe}")
        for revision in workspace.revisions.history(known.key) if project else ():
            typer.echo(f"  revision {revision.number}, {time.ctime(revision.made_at)}: {revision.summary}")


def _list_loose_ends(settings: "Settings", project: int) -> None:
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.unreviewed import loose_ends_in_project

    def listed(what: str, fields: list[str]) -> str:
        more = ", ..." if len(fields) > MAX_FIELDS_LISTED else ""
        return f"{len(fields)} {what}" + (f" ({', '.join(fields[:MAX_FIELDS_LISTED])}{more})" if fields else "")

    count = 0
    for found in loose_ends_in_project(Client.configured(settings), project):
        count += 1
        fields = f"{listed('unreviewed', found.unreviewed)}; {listed('empty', found.empty)}"
        typer.echo(f"task {found.task}, annotation {found.annotation}: {fields}")
    typer.echo(f"{count} submissions have unreviewed or empty fields")

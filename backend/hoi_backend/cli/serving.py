"""`hoi serve`, and the commands that use its queue."""

import json
import time
from collections import Counter, defaultdict
from typing import Annotated

import typer

from hoi_backend.cli.common import ApiKeyOption, ProjectOption, UrlOption, progress_bar, report_failure

MAX_FAILURES_LISTED = 50


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on (default 127.0.0.1).")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on (default 9090).")] = None,
) -> None:
    """Run the backend and its worker."""
    from hoi_backend import supervisor
    from hoi_backend.processes import start_logging
    from hoi_backend.settings import load_settings

    start_logging()
    supervisor.serve(load_settings(host=host, port=port))


def preannotate(project: ProjectOption, url: UrlOption = None, api_key: ApiKeyOption = None) -> None:
    """Give a prediction to every task that has none. Stopping this command leaves the work running."""
    from hoi_backend.errors import SettingsError
    from hoi_backend.labelstudio.client import Client
    from hoi_backend.labelstudio.config import parse_config
    from hoi_backend.labelstudio.protocol import MODEL_VERSION
    from hoi_backend.settings import load_settings
    from hoi_backend.store.queue import Priority
    from hoi_backend.store.tables import JobState
    from hoi_backend.supervisor import is_serving
    from hoi_backend.workspace import Workspace, video_source

    settings = load_settings(label_studio_url=url, label_studio_api_key=api_key)
    client, workspace = Client.configured(settings), Workspace(settings)
    key, label_config = client.project(project)
    config = parse_config(label_config)
    if config.cap is None:
        raise SettingsError('assistance is off in this project: its <Video> has hoi-authority="off"')
    workspace.projects.remember(key, label_config=label_config)
    pending, failed = set(), 0
    for task in client.tasks(project):
        if all(prediction.model_version != MODEL_VERSION for prediction in task.predictions):
            workspace.queue.submit(key, [(task, video_source(config, task))], Priority.BULK, time.time())
            pending.add(task.id)
    total = len(pending)
    with progress_bar() as progress:
        bar = progress.add_task("Pre-annotating", total=total)
        while pending:
            if not is_serving(settings):
                raise SettingsError(f"{len(pending)} tasks are queued; start `hoi serve` with HOI_HOME={settings.home}")
            jobs = workspace.queue.jobs(key, pending)
            for task_id, job in jobs.items():
                if job.cause:
                    report_failure(f"task {task_id}", job.cause, job.message)
                    failed += 1
                if job.cause or (job.state == JobState.DONE and job.deliver_at is None):
                    pending.remove(task_id)
            progress.update(bar, completed=total - len(pending) + sum(jobs[task_id].progress for task_id in pending))
            time.sleep(0.3 + len(pending) / 2000)
    typer.echo(f"{total - failed} pre-annotated, {failed} failed")
    raise typer.Exit(bool(failed))


def status(project: Annotated[int | None, typer.Option(help="Only this project.")] = None) -> None:
    """Show how many tasks are queued, running, done and failed, why they failed, and what was learned."""
    from rich.console import Console
    from rich.table import Table

    from hoi_backend.labelstudio.protocol import project_id
    from hoi_backend.settings import load_settings
    from hoi_backend.store.tables import JobState
    from hoi_backend.supervisor import is_serving
    from hoi_backend.workspace import Workspace

    settings = load_settings()
    workspace = Workspace(settings)
    queue = workspace.queue
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, state, count in queue.counts(project):
        counts[key][state] = count
    table = Table("project", *JobState)
    for key, by_state in counts.items():
        table.add_row(str(project_id(key)), *(str(by_state[state]) for state in JobState))
    typer.echo(f"The backend is {'running' if is_serving(settings) else 'not running'} on {settings.home}")
    Console().print(table)
    for known in workspace.projects.with_id(project):
        typer.echo(f"project {project_id(known.key)} serves revision {known.revision}. {known.learning_note or ''}")
        for name, field in known.history["fields"].items() if project and known.history else ():
            safe = (
                "always to review" if field["safe_from"] is None else f"filled unasked from score {field['safe_from']}"
            )
            typer.echo(f"  {name}: {field['reviews']} reviews, {safe}")
        for revision in workspace.revisions.history(known.key) if project else ():
            typer.echo(f"  revision {revision.number}, {time.ctime(revision.made_at)}: {revision.summary}")
    for job in queue.troubled(MAX_FAILURES_LISTED, project):
        typer.echo(f"project {project_id(job.project)}, task {job.task_id}: {job.cause}: {job.message}")


def trace(project: ProjectOption) -> None:
    """Print a project's log of proposals, refreshes, responses and revisions as JSON Lines."""
    from hoi_backend.settings import load_settings
    from hoi_backend.store.trace import Trace
    from hoi_backend.workspace import Workspace

    workspace = Workspace(load_settings())
    for entry in Trace(workspace.database, workspace.projects.newest_key(project)).entries():
        names = "at", "kind", "revision", "task_id", "annotator", "annotation"
        typer.echo(json.dumps({"version": 1} | {name: getattr(entry, name) for name in names} | entry.content))


def register(app: typer.Typer) -> None:
    for command in (serve, preannotate, status, trace):
        app.command()(command)

"""`hoi serve` and the commands that run or inspect a deployment."""

import json
from typing import Annotated

import typer

from hoi_backend.cli import bulk
from hoi_backend.cli.common import ProjectOption

Devices = Annotated[
    list[str] | None,
    typer.Option("--device", help="Run a worker on it, such as cuda:1; may be repeated. By default HOI_DEVICE."),
]


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on (default 127.0.0.1).")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on (default 9090).")] = None,
    devices: Devices = None,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Leave all jobs to `hoi worker`.")] = False,
) -> None:
    """Run the backend and its worker."""
    from hoi_backend import supervisor
    from hoi_backend.logs import start_logging
    from hoi_backend.settings import load_settings

    if devices and no_worker:
        raise typer.BadParameter("give either --device or --no-worker")
    start_logging(settings := load_settings(host=host, port=port))
    supervisor.serve(settings, [] if no_worker else devices or [settings.device])


def worker(devices: Devices = None) -> None:
    """Run further workers, on this machine or another. They need the backend's settings."""
    from hoi_backend import supervisor
    from hoi_backend.errors import SettingsError
    from hoi_backend.logs import start_logging
    from hoi_backend.settings import load_settings
    from hoi_backend.store.database import SQLITE_FILE

    start_logging(settings := load_settings())
    if not settings.database_url and not (settings.home / SQLITE_FILE).exists():
        raise SettingsError(
            f"no backend has used {settings.home}; set its HOI_DATABASE_URL and HOI_STORAGE, or HOI_HOME"
        )
    supervisor.supervise(settings, devices or [settings.device])


def download() -> None:
    """Fetch the pretrained models now, in place of on first use, and check that they load."""
    from hoi_backend.analyst import Analyst
    from hoi_backend.settings import load_settings

    _ = Analyst(load_settings()).observer
    typer.echo("The models are ready.")


def health(
    of_worker: Annotated[bool, typer.Option("--worker", help="Check this machine's workers instead.")] = False,
) -> None:
    """Exit with 0 if this machine's web server is up. For a container's health check."""
    from hoi_backend.settings import load_settings
    from hoi_models.errors import HoiError

    if of_worker:
        import socket

        from hoi_backend.store.crew import Crew
        from hoi_backend.store.database import Database

        if socket.gethostname() not in [member.host for member in Crew(Database(load_settings())).workers()]:
            raise HoiError("no worker of this machine is alive", "down")
    else:
        from hoi_backend.health import ask_health

        ask_health(load_settings())
    typer.echo("up")


def copy_database() -> None:
    """Copy the SQLite database in HOI_HOME into the empty PostgreSQL database at HOI_DATABASE_URL."""
    from hoi_backend.settings import load_settings
    from hoi_backend.store.moving import copy_to_postgresql

    typer.echo(f"{copy_to_postgresql(load_settings())} rows copied")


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
    for command in (serve, worker, download, bulk.preannotate, bulk.status, trace, health, copy_database):
        app.command()(command)

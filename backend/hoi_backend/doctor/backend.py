"""This side: the web server, the database, the storage, the workers and Redis."""

from collections.abc import Iterator
from functools import partial

from hoi_backend.doctor.findings import Finding, Level, survived, verdict
from hoi_backend.health import ask_health
from hoi_backend.jobs.foreman import check_setup, setup_of
from hoi_backend.labelstudio.protocol import project_id
from hoi_backend.settings import Settings
from hoi_backend.store.progress import Progress
from hoi_backend.workspace import Workspace


def check_backend(settings: Settings) -> Iterator[Finding]:
    for check in (_web, _state, _redis):
        yield from survived(partial(check, settings))


def _web(settings: Settings) -> Iterator[Finding]:
    yield Finding(Level.OK, f"the backend answers at {ask_health(settings)}")


def _state(settings: Settings) -> Iterator[Finding]:
    workspace = Workspace(settings)
    check_setup(setup_of(settings, workspace.database), workspace.crew)
    size = f"{workspace.cache.size() / 1e9:.1f} of {settings.cache_bytes / 1e9:g} GB"
    yield Finding(Level.OK, f"the database and the storage work; the cache holds {size}")
    workers = workspace.crew.workers()
    yield verdict(
        workers,
        f"workers alive: {len(workers)}",
        "no worker is alive; run `hoi serve` or `hoi worker` with the same HOI_HOME or HOI_DATABASE_URL",
    )
    for key, cause, count in Progress(workspace.database).causes():
        yield Finding(Level.WARNING, f"project {project_id(key)}: {count} tasks with {cause}; see `hoi status`")


def _redis(settings: Settings) -> Iterator[Finding]:
    if settings.redis_url:
        from hoi_backend.jobs.rq_runner import connect, named_failures

        with named_failures():
            connect(settings).ping()
        yield Finding(Level.OK, "Redis answers")

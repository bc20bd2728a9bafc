"""A worker's process: loads the backbones once, then runs jobs for good. The supervisor runs this module."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from hoi_backend.analyst import Analyst
from hoi_backend.jobs.bulk import pick_up_new
from hoi_backend.jobs.courier import deliver_owed, renew_outdated
from hoi_backend.jobs.worker import Worker
from hoi_backend.logs import log_failure, start_logging
from hoi_backend.processes import stop_with_parent
from hoi_backend.settings import Settings
from hoi_backend.store.tables import JobState
from hoi_backend.workspace import Workspace
from hoi_models.errors import HoiError

log = logging.getLogger("hoi_backend.worker")
IDLE_SECONDS = 0.1
OUTAGE_SECONDS = 3.0


def _repeat(step: Callable[[], float | None], recover: Callable[[], None] = lambda: None) -> None:
    """A step may say how long to wait before the next. One that raised may have left a job claimed."""
    while True:
        try:
            recover()
            while True:
                time.sleep(step() or IDLE_SECONDS)
        except Exception as error:  # noqa: BLE001
            log_failure("the worker is waiting", error)
            time.sleep(OUTAGE_SECONDS)


def _in_background(step: Callable[[], float | None], recover: Callable[[], None] = lambda: None) -> None:
    threading.Thread(target=_repeat, args=[step, recover], daemon=True).start()


def main(name: str) -> None:
    start_logging(settings := Settings())
    stop_with_parent()
    analyst = Analyst(settings)
    workspace = Workspace(settings, analyst.tell)
    release = partial(workspace.queue.release, name)
    _in_background(partial(deliver_owed, workspace, name), partial(release, states=[JobState.POSTING]))
    _in_background(partial(renew_outdated, workspace))
    if settings.pick_up_new_tasks:
        _in_background(partial(pick_up_new, workspace))
    try:
        # Before any job is claimed, so that a slow download is not taken for a stalled job.
        log.info("loading the models")
        _ = analyst.observer
        log.info("the models are ready")
    except HoiError as error:
        log_failure("the models are not loaded", error)
    worker = Worker(workspace, analyst, name)
    work: Callable[[], None] = worker.work
    if settings.redis_url:
        from hoi_backend.jobs.rq_runner import RqRunner

        runner = RqRunner(workspace, worker)
        _in_background(runner.dispatch)
        work = runner.work
    _repeat(work, partial(release, states=[JobState.RUNNING]))


if __name__ == "__main__":
    main(sys.argv[1])

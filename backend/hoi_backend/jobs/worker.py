"""The one process that owns the backbones. `hoi serve` runs this module."""

import logging
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from hoi_backend.analyst import Analyst
from hoi_backend.errors import MediaError, named_failure
from hoi_backend.jobs.connection import client_for
from hoi_backend.jobs.courier import deliver_owed, renew_outdated
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.learning.loop import Learner
from hoi_backend.processes import start_logging, stop_with_parent
from hoi_backend.settings import Settings
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, JobState, Project
from hoi_backend.workspace import Workspace
from hoi_models.errors import HoiError

log = logging.getLogger("hoi_backend.worker")
IDLE_SECONDS = 0.1


class Worker:
    def __init__(self, workspace: Workspace, analyst: Analyst) -> None:
        self._workspace, self._queue, self._analyst = workspace, workspace.queue, analyst
        self._downloads = workspace.settings.home / "downloads"
        shutil.rmtree(self._downloads, ignore_errors=True)  # left by a worker that was killed
        self._downloads.mkdir()
        self._learner = Learner(workspace, partial(self.work, Priority.BULK), partial(self.work, Priority.LEARNING))

    def work(self, more_urgent_than: int | None = None) -> None:
        """Run jobs until none is left. Learning takes its turn after open editors and before bulk work."""
        while True:
            if more_urgent_than is None:
                self.work(Priority.LEARNING)
                self._learner.learn_due()
            if (job := self._queue.claim(more_urgent_than)) is None:
                return
            started = time.monotonic()
            try:
                self._queue.change(job, video_hash=self._prepare(job), state=JobState.DONE, progress=1.0)
                log.info(
                    "project %s, task %s: analysed in %.1f s", job.project, job.task_id, time.monotonic() - started
                )
            except Exception as error:
                named = named_failure(error)
                log.error(
                    "project %s, task %s: %s: %s",
                    job.project,
                    job.task_id,
                    named.cause,
                    named,
                    exc_info=named is not error,
                )
                self._queue.fail(job, named)

    def _prepare(self, job: Job) -> str:
        project = self._workspace.projects.get(job.project)
        assert project  # remembered before its jobs are queued
        config = parse_config(project.label_config)
        if not job.source:
            raise MediaError(f"the task's data has no video at {config.video_value}", "no_video_in_task")
        is_cached = job.video_hash and self._analyst.cache.restore(job.project, job.video_hash)
        video_hash = job.video_hash if job.video_hash and is_cached else self._analyse(job, project)
        self._analyst.lexicon(config.ontology, lambda _: self._queue.change(job))
        return video_hash

    def _analyse(self, job: Job, project: Project) -> str:
        def between_batches(share: float) -> None:
            self.work(more_urgent_than=job.priority)  # an open editor does not wait for bulk work
            self._queue.change(job, progress=share)

        settings = self._workspace.settings
        with tempfile.TemporaryDirectory(dir=self._downloads) as folder:
            path = Path(folder) / _file_name(job.source)
            fetcher = MediaFetcher(settings, client_for(settings, project), project.hostname)
            fetcher.fetch(job.source, job.task_id, path, lambda: self._queue.change(job))
            return self._analyst.analyse(path, between_batches)[0]


def _file_name(source: str) -> str:
    """For messages. It leaves out a query, which may hold a signature, unless that names a local file."""
    path = source if "/local-files" in source else source.partition("?")[0]
    return re.sub(r"[^\w.\- ]", "_", unquote(path).rpartition("/")[2])[-60:].strip(".") or "video"


def _repeat(step: Callable[[], float | None]) -> None:
    """A step may say how long to wait before the next."""
    while True:
        try:
            time.sleep(step() or IDLE_SECONDS)
        except Exception:
            log.exception("the worker cannot use its database")
            time.sleep(5)


def main() -> None:
    start_logging()
    stop_with_parent()
    workspace = Workspace(Settings())
    analyst = Analyst(workspace.settings)
    for errand in (deliver_owed, renew_outdated):
        threading.Thread(target=_repeat, args=[partial(errand, workspace)], daemon=True).start()
    try:
        # Before any job is claimed, so that a slow download is not taken for a stalled job.
        log.info("loading the models; the first run downloads about 1.8 GB")
        _ = analyst.observer
        log.info("the models are ready")
    except HoiError as error:
        log.error("%s", error)
    _repeat(Worker(workspace, analyst).work)


if __name__ == "__main__":
    main()

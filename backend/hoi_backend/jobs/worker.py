"""The job functions, which are the same under both runners. One process for each device owns the backbones."""

import logging
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from hoi_backend.analyst import Analyst
from hoi_backend.errors import JobTakenError, MediaError
from hoi_backend.jobs.connection import client_for
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.media import MediaFetcher, file_name
from hoi_backend.learning.loop import Learner
from hoi_backend.logs import log_failure
from hoi_backend.processes import downloads_of
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, Project
from hoi_backend.workspace import Workspace

log = logging.getLogger(__name__)
OTHERS_POLL_SECONDS = 0.3


class Worker:
    def __init__(self, workspace: Workspace, analyst: Analyst, name: str = "command") -> None:
        self._workspace, self._queue, self._analyst, self._name = workspace, workspace.queue, analyst, name
        self._learner = Learner(workspace, self.analyse_for_learning, partial(self.work, Priority.LEARNING))

    def work(self, more_urgent_than: int | None = None) -> None:
        """Run jobs until none is left. Learning takes its turn after open editors and before bulk work."""
        while True:
            if more_urgent_than is None:
                self.learn()
            if (job := self._queue.claim(self._name, more_urgent_than)) is None:
                return
            self._run(job)

    def learn(self) -> None:
        self.work(Priority.LEARNING)
        self._learner.learn_due()

    def analyse_task(self, project: str, task_id: int) -> None:
        """Does nothing when another worker has it, or had it."""
        if job := self._queue.claim_task(self._name, project, task_id):
            self._run(job)

    def analyse_for_learning(self) -> None:
        """Returns when those that other workers took are over too."""
        self.work(Priority.BULK)
        while self._queue.has_work(Priority.LEARNING):
            time.sleep(OTHERS_POLL_SECONDS)
            self._queue.release_abandoned()
            self.work(Priority.BULK)

    def _run(self, job: Job) -> None:
        started = time.monotonic()
        with suppress(JobTakenError):
            try:
                self._queue.finish(job, video_hash=self._prepare(job))
            except JobTakenError:
                raise
            except Exception as error:  # noqa: BLE001
                named = log_failure("not analysed", error, job.project, job.task_id)
                if named.cause == "disk_full" and not self._workspace.settings.storage:
                    self._workspace.cache.make_room()  # it shares the disk with downloads and the database
                self._queue.set_back(job, named)
            else:
                seconds = round(time.monotonic() - started, 1)
                log.info("analysed", extra={"project": job.project, "task": job.task_id, "seconds": seconds})

    def _prepare(self, job: Job) -> str:
        project = self._workspace.projects.get(job.project)
        assert project  # remembered before its jobs are queued
        config = parse_config(project.label_config)
        if not job.source:
            raise MediaError(f"the task's data has no video at {config.video_value}", "no_video_in_task")
        is_cached = job.video_hash and self._analyst.cache.restore(job.project, job.video_hash)
        video_hash = job.video_hash if job.video_hash and is_cached else self._analyse(job, project)
        self._analyst.lexicon(config.ontology, lambda _: self._queue.advance(job))
        return video_hash

    def _analyse(self, job: Job, project: Project) -> str:
        def give_way(**values: float) -> None:
            """An open editor waits neither for bulk work nor for its download."""
            current = self._queue.jobs(job.project, [job.task_id])[job.task_id]  # an editor may have opened this one
            self.work(more_urgent_than=current.priority)
            self._queue.advance(job, **values)

        settings = self._workspace.settings
        (downloads := downloads_of(settings, self._name)).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=downloads) as folder:
            path = Path(folder) / file_name(job.source)
            fetcher = MediaFetcher(settings, client_for(settings, project), project.hostname)
            fetcher.fetch(job.source, job.task_id, path, give_way)
            return self._analyst.analyse(path, lambda share: give_way(progress=share))[0]

"""The job functions, which are the same under both runners. One process for each device owns the backbones."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from hoi_backend.analyst import Analyst
from hoi_backend.errands import view_note
from hoi_backend.errors import PASSING_CAUSES, JobTakenError, MediaError
from hoi_backend.jobs.connection import client_for
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.editing import TaskEditor
from hoi_backend.labelstudio.media import MediaFetcher, file_name
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.learning.loop import Learner
from hoi_backend.logs import log_failure
from hoi_backend.processes import downloads_of
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, Project
from hoi_backend.workspace import Workspace, errands_of, other_views
from hoi_models.errors import VideoError
from hoi_models.scene import Keyframe

log = logging.getLogger(__name__)
OTHERS_POLL_SECONDS = 0.3


class Worker:
    def __init__(self, workspace: Workspace, analyst: Analyst, name: str = "command") -> None:
        self._workspace, self._queue, self._analyst, self._name = workspace, workspace.queue, analyst, name
        self._learner = Learner(workspace, analyst, self.analyse_for_learning, partial(self.work, Priority.LEARNING))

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
        job.video_hash = job.video_hash if job.video_hash and is_cached else self._analyse(job, project, job.source)
        self._analyst.lexicon(config.ontology, lambda _: self._queue.advance(job))
        task = Task.model_validate(job.task)
        if job.priority == Priority.LEARNING:
            self._analyse_views(job, project, task)
        if editor := self._workspace.editor(config, task, job):
            self._run_errands(job, project, editor)
        return job.video_hash

    def _analyse(self, job: Job, project: Project, source: str) -> str:
        with self._downloaded(job, project, source) as path:
            return self._analyst.analyse(path, lambda share: self._give_way(job, progress=share))[0]

    def _analyse_views(self, job: Job, project: Project, task: Task) -> None:
        """Only training looks at them, and it can do without one that is broken."""
        for source in other_views(task):
            try:
                view_hash = self._analyse(job, project, source)
            except (MediaError, VideoError) as error:
                if log_failure("a view is left out", error, job.project, job.task_id).cause in PASSING_CAUSES:
                    raise
                view_hash = ""
            self._analyst.cache.put_note(view_note(job.project, source), view_hash.encode())

    def _run_errands(self, job: Job, project: Project, editor: TaskEditor) -> None:
        def follow(boxes: list[Keyframe]) -> list[tuple[Keyframe, ...]]:
            with self._downloaded(job, project, job.source) as path:
                return [
                    self._analyst.follow(path, editor.context.evidence, box, lambda _: self._give_way(job))
                    for box in boxes
                ]

        errands_of(editor).grant_wishes(follow)
        if editor.context.caption_model and job.deliver_at is not None:
            editor.predict()  # which leaves its sentences for the web process to find

    @contextmanager
    def _downloaded(self, job: Job, project: Project, source: str) -> Iterator[Path]:
        settings = self._workspace.settings
        (downloads := downloads_of(settings, self._name)).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=downloads) as folder:
            path = Path(folder) / file_name(source)
            fetcher = MediaFetcher(settings, client_for(settings, project), project.hostname)
            fetcher.fetch(source, job.task_id, path, partial(self._give_way, job))
            yield path

    def _give_way(self, job: Job, **values: float) -> None:
        """An open editor waits neither for bulk work nor for its download."""
        current = self._queue.jobs(job.project, [job.task_id])[job.task_id]  # an editor may have opened this one
        self.work(more_urgent_than=current.priority)
        self._queue.advance(job, **values)

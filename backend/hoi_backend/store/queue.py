"""The jobs table as a queue: one job a task, so that repeated requests merge."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import defer

from hoi_backend.labelstudio.protocol import Task
from hoi_backend.store.database import Database
from hoi_backend.store.tables import Job, JobState, Project, of_project
from hoi_models.errors import HoiError

MAX_CRASHES = 2
ROWS_PER_TRANSACTION = 200


class Priority(IntEnum):
    EDITOR = 0
    LEARNING = 1
    BULK = 2


@dataclass(frozen=True)
class Queue:
    database: Database

    def submit(
        self, project: str, tasks: Iterable[tuple[Task, str]], priority: Priority, deliver_at: float | None
    ) -> None:
        """Queue each task with its video's address. A job that is under way only gains priority and time."""
        pending = iter(tasks)
        while chunk := list(islice(pending, ROWS_PER_TRANSACTION)):
            with self.database.writing() as session:
                now = time.time()
                known = select(Job).where(Job.project == project, Job.task_id.in_([task.id for task, _ in chunk]))
                jobs = {job.task_id: job for job in session.scalars(known)}
                for task, source in chunk:
                    if (job := jobs.get(task.id)) is None:
                        session.add(job := jobs.setdefault(task.id, Job(project=project, task_id=task.id)))
                    if job.source != source or job.state not in (JobState.QUEUED, JobState.RUNNING):
                        job.video_hash = job.video_hash if job.source == source else None
                        job.source, job.state, job.priority = source, JobState.QUEUED, priority
                        job.crashes, job.progress, job.queued_at, job.touched_at = 0, 0.0, now, now
                        job.cause = job.message = None
                    job.priority = min(job.priority, priority)
                    job.task = task.essentials()
                    if deliver_at is not None:
                        job.deliver_at = max(job.deliver_at or 0, deliver_at)

    def jobs(self, project: str, task_ids: Collection[int]) -> dict[int, Job]:
        """Without their tasks' content."""
        found: dict[int, Job] = {}
        pending = iter(task_ids)
        with self.database.reading() as session:
            while chunk := list(islice(pending, 5000)):
                query = select(Job).options(defer(Job.task)).where(Job.project == project, Job.task_id.in_(chunk))
                found |= {job.task_id: job for job in session.scalars(query)}
        return found

    def claim(self, more_urgent_than: int | None = None) -> Job | None:
        query = (
            select(Job).where(Job.state == JobState.QUEUED).order_by(Job.priority, Job.queued_at, Job.task_id).limit(1)
        )
        query = query if more_urgent_than is None else query.where(Job.priority < more_urgent_than)
        with self.database.reading() as session:
            if session.scalar(query) is None:
                return None
        with self.database.writing() as session:
            if job := session.scalar(query):
                job.state, job.touched_at = JobState.RUNNING, time.time()
            return job

    def change(self, job: Job, **values: Any) -> None:
        """Has no effect once the task points at another video."""
        self._update([Job.project == job.project, Job.task_id == job.task_id, Job.source == job.source], values)

    def fail(self, job: Job, error: HoiError) -> None:
        self.change(job, state=JobState.FAILED, cause=error.cause, message=str(error), deliver_at=None)

    def running(self) -> list[Job]:
        """The one that was touched last comes first: any other is waiting for it."""
        return self._select(Job.state == JobState.RUNNING, order=Job.touched_at.desc())

    def recover(self, blame: HoiError | None = None, final: bool = False) -> None:
        """Queue again what a stopped worker left running. The job at fault fails if `final`, or on its second crash."""
        for position, job in enumerate(self.running()):
            crashes = job.crashes + (blame is not None and position == 0)
            if blame and position == 0 and (final or crashes >= MAX_CRASHES):
                self.fail(job, blame)
            else:
                self.change(job, state=JobState.QUEUED, crashes=crashes, progress=0.0)

    def owed(self) -> list[Job]:
        return self._select(Job.state == JobState.DONE, Job.deliver_at <= time.time(), order=Job.deliver_at, limit=20)

    def outdated(self) -> Job | None:
        """A task whose prediction is of another revision than its project serves."""
        serving = select(Project.revision).where(Project.key == Job.project).scalar_subquery()
        conditions = Job.state == JobState.DONE, Job.deliver_at.is_(None), Job.revision != serving
        return next(iter(self._select(*conditions, order=Job.task_id, limit=1)), None)

    def has_work(self, priority: Priority) -> bool:
        """Whether any job of that priority or a more urgent one is unfinished."""
        unfinished = Job.state.in_([JobState.QUEUED, JobState.RUNNING])
        return bool(self._select(unfinished, Job.priority <= priority, order=Job.priority, limit=1))

    def troubled(self, limit: int, project_id: int | None = None) -> list[Job]:
        return self._select(
            Job.cause.is_not(None), *of_project(Job.project, project_id), order=Job.touched_at.desc(), limit=limit
        )

    def counts(self, project_id: int | None = None) -> list[tuple[str, str, int]]:
        """Project, state and number of jobs."""
        query = (
            select(Job.project, Job.state, func.count())
            .where(*of_project(Job.project, project_id))
            .group_by(Job.project, Job.state)
        )
        with self.database.reading() as session:
            return [(project, state, count) for project, state, count in session.execute(query)]

    def _select(self, *conditions: ColumnElement[bool], order: Any, limit: int | None = None) -> list[Job]:
        with self.database.reading() as session:
            return list(session.scalars(select(Job).where(*conditions).order_by(order).limit(limit)))

    def _update(self, conditions: list[ColumnElement[bool]], values: dict[str, Any]) -> None:
        with self.database.writing() as session:
            session.execute(update(Job).where(*conditions).values(touched_at=time.time(), **values))

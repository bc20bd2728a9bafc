"""The jobs table as a queue: one job a task, so that repeated requests merge. It is the truth under RQ too."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Select, or_, select, update
from sqlalchemy.orm import defer

from hoi_backend.errors import PASSING_CAUSES, JobTakenError
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.store.crew import is_alive
from hoi_backend.store.database import Database
from hoi_backend.store.tables import Job, JobState, Member, Project, of_project
from hoi_models.errors import HoiError

MAX_CRASHES = 3
MAX_ATTEMPTS = 20  # with pauses that double up to an hour, they span nine hours
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 2.0, 3600.0
IN_FLIGHT_SECONDS = 10.0  # how long Label Studio may take to store what was sent, or to send what it decided to ask
ROWS_PER_TRANSACTION = 200
UNDER_WAY = (JobState.QUEUED, JobState.RUNNING, JobState.POSTING)
HELD = (JobState.RUNNING, JobState.POSTING)
FRESH = {"crashes": 0, "attempts": 0, "retry_at": 0.0, "progress": 0.0, "cause": None, "message": None}


class Priority(IntEnum):
    EDITOR = 0
    LEARNING = 1
    BULK = 2


@dataclass(frozen=True)
class Run:
    """One `hoi preannotate`. Its jobs share a place in the queue, so they go in the order of their ids."""

    name: str
    started_at: float


@dataclass(frozen=True)
class Queue:
    database: Database

    def submit(
        self,
        project: str,
        tasks: Iterable[tuple[Task, str]],
        priority: Priority,
        deliver_at: float | None,
        run: Run | None = None,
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
                    if job.source != source or job.state not in UNDER_WAY:
                        job.video_hash = job.video_hash if job.source == source else None
                        job.source, job.state, job.priority = source, JobState.QUEUED, priority
                        job.queued_at, job.touched_at = run.started_at if run else now, now
                        for name, value in FRESH.items():
                            setattr(job, name, value)
                    elif job.state == JobState.QUEUED:  # someone asks, so it does not sit out its pause
                        job.attempts, job.retry_at, job.cause, job.message = 0, 0.0, None, None
                    job.priority = min(job.priority, priority)
                    job.task, job.run = task.essentials(), run.name if run else job.run
                    if deliver_at is not None:  # so Label Studio has none of ours
                        job.deliver_at, job.revision = max(job.deliver_at or 0, deliver_at), None

    def jobs(self, project: str, task_ids: Collection[int]) -> dict[int, Job]:
        """Without their tasks' content."""
        found: dict[int, Job] = {}
        pending = iter(task_ids)
        with self.database.reading() as session:
            while chunk := list(islice(pending, 5000)):
                query = select(Job).options(defer(Job.task)).where(Job.project == project, Job.task_id.in_(chunk))
                found |= {job.task_id: job for job in session.scalars(query)}
        return found

    def next_up(self, priority: Priority, limit: int) -> list[tuple[str, int]]:
        """Project and task of the first jobs of that priority."""
        query = _runnable(Job.priority == priority).with_only_columns(Job.project, Job.task_id).limit(limit)
        with self.database.reading() as session:
            return [(project, task_id) for project, task_id in session.execute(query)]

    def claim(self, worker: str, more_urgent_than: int | None = None) -> Job | None:
        urgent = [] if more_urgent_than is None else [Job.priority < more_urgent_than]
        return self._take(_runnable(*urgent), worker, JobState.RUNNING)

    def claim_task(self, worker: str, project: str, task_id: int) -> Job | None:
        return self._take(_runnable(Job.project == project, Job.task_id == task_id), worker, JobState.RUNNING)

    def claim_owed(self, worker: str) -> Job | None:
        """A job whose prediction is to be posted, unless Label Studio has it."""
        query = select(Job).where(Job.deliver_at <= time.time(), Job.state == JobState.DONE)
        return self._take(query.where(Job.retry_at <= time.time()).order_by(Job.deliver_at), worker, JobState.POSTING)

    def advance(self, job: Job, **values: Any) -> None:
        """Change a job that was claimed, which also shows that it has not stalled."""
        if not self._update([*_same(job), Job.worker == job.worker, Job.state == job.state], values):
            raise JobTakenError(f"task {job.task_id} was cancelled or went to another worker")

    def finish(self, job: Job, **values: Any) -> None:
        self.advance(job, **(FRESH if job.attempts else {}) | {"state": JobState.DONE, "progress": 1.0} | values)

    def set_back(self, job: Job, error: HoiError) -> None:
        """After a claimed job raised: try it again later if the cause may pass, a bounded number of times."""
        if error.cause not in PASSING_CAUSES or job.attempts + 1 >= MAX_ATTEMPTS:
            self.advance(job, **_failed(error))
        else:
            pause = min(FIRST_PAUSE_SECONDS * 2**job.attempts, LONGEST_PAUSE_SECONDS)
            later = {"attempts": job.attempts + 1, "retry_at": time.time() + pause}
            self.advance(job, **_let_go(job) | later, cause=error.cause, message=str(error))

    def hand_over(self, job: Job, asked_at: float, check_at: float, revision: int) -> bool:
        """Whether a reply may carry the prediction. If so, none is posted until a check that Label Studio stored it.

        If not, it was posted after Label Studio saw none, and the check is all that is needed.
        """
        with self.database.writing() as session:
            if (row := session.scalar(select(Job).where(*_same(job)))) is None or row.state == JobState.POSTING:
                return False
            for name, value in (FRESH | {"state": JobState.DONE, "progress": 1.0}).items():
                setattr(row, name, value)
            if row.posted_at > asked_at - IN_FLIGHT_SECONDS:
                row.deliver_at = row.deliver_at or time.time()
                return False
            row.deliver_at, row.revision = max(row.deliver_at or 0, check_at), revision
            return True

    def change(self, job: Job, **values: Any) -> None:
        """Has no effect once the task points at another video."""
        self._update(_same(job), values)

    def fail(self, job: Job, error: HoiError) -> None:
        self.change(job, **_failed(error))

    def held_by(self, worker: str) -> list[Job]:
        """The one that was touched last comes first: any other that is running waits for it."""
        return self._select(Job.state.in_(HELD), Job.worker == worker, order=Job.touched_at.desc())

    def release(
        self, worker: str, blame: HoiError | None = None, final: bool = False, states: Collection[str] = HELD
    ) -> None:
        """Give back what a worker held. The job at fault fails if `final`, or once it has crashed often enough."""
        held = [job for job in self.held_by(worker) if job.state in states]
        at_fault = next((job for job in held if job.state == JobState.RUNNING), None) if blame else None
        for job in held:
            values = _let_go(job) | {"crashes": job.crashes + (job is at_fault)}
            if blame and job is at_fault and (final or values["crashes"] >= MAX_CRASHES):
                values = _failed(blame)
            elif job.state == JobState.POSTING:
                values["retry_at"] = time.time() + IN_FLIGHT_SECONDS
            self._update([*_same(job), Job.worker == worker, Job.state == job.state], values)

    def release_abandoned(self) -> None:
        """Of workers for which nobody vouches. Their video may be what took the machine down."""
        gone = or_(Job.worker.is_(None), Job.worker.not_in(select(Member.name).where(is_alive())))
        for job in self._select(Job.state.in_(HELD), gone, order=Job.touched_at):
            if job.worker:
                self.release(job.worker, HoiError("its worker vanished on this video", "worker_crashed"))
            else:
                self.change(job, **_let_go(job))

    def end_pauses(self) -> None:
        """A restart is how settings get fixed, so whatever was waiting is tried at once."""
        self._update([Job.attempts > 0, Job.state != JobState.FAILED], {"retry_at": 0.0})

    def retry_failed(self, project_id: int | None = None) -> int:
        """Also ends the pauses of jobs that wait for another attempt."""
        troubled = or_(Job.state == JobState.FAILED, (Job.attempts > 0) & Job.state.not_in(HELD))
        again = FRESH | {"state": JobState.QUEUED, "priority": Priority.BULK, "deliver_at": time.time()}
        return self._update([troubled, *of_project(Job.project, project_id)], again)

    def cancel_bulk(self, project: str) -> int:
        """A running job stops at its next batch of pictures."""
        unfinished = Job.state.in_([JobState.QUEUED, JobState.RUNNING])
        cancelled = FRESH | {"state": JobState.CANCELLED, "deliver_at": None}
        return self._update([Job.project == project, Job.priority == Priority.BULK, unfinished], cancelled)

    def outdated(self) -> Job | None:
        """A task whose prediction is of another revision than its project serves."""
        serving = select(Project.revision).where(Project.key == Job.project).scalar_subquery()
        conditions = Job.state == JobState.DONE, Job.revision != serving
        return next(iter(self._select(*conditions, order=Job.task_id, limit=1)), None)

    def has_work(self, priority: Priority) -> bool:
        """Whether any job of that priority or a more urgent one is running, or could be now."""
        unfinished = Job.state.in_([JobState.QUEUED, JobState.RUNNING]), Job.retry_at <= time.time()
        return bool(self._select(*unfinished, Job.priority <= priority, order=Job.priority, limit=1))

    def _take(self, query: Select[Job], worker: str, state: JobState) -> Job | None:
        with self.database.reading() as session:  # an idle worker takes no write lock
            if session.scalar(query.limit(1)) is None:
                return None
        with self.database.writing() as session:
            if job := session.scalar(query.limit(1)):
                job.state, job.worker, job.touched_at = state, worker, time.time()
            return job

    def _select(self, *conditions: ColumnElement[bool], order: Any, limit: int | None = None) -> list[Job]:
        with self.database.reading() as session:
            return list(session.scalars(select(Job).where(*conditions).order_by(order).limit(limit)))

    def _update(self, conditions: list[ColumnElement[bool]], values: dict[str, Any]) -> int:
        with self.database.writing() as session:
            change = update(Job).where(*conditions).values(touched_at=time.time(), **values)
            return session.connection().execute(change).rowcount


def _runnable(*conditions: ColumnElement[bool]) -> Select[Job]:
    query = select(Job).where(Job.state == JobState.QUEUED, Job.retry_at <= time.time(), *conditions)
    return query.order_by(Job.priority, Job.queued_at, Job.task_id)


def _same(job: Job) -> list[ColumnElement[bool]]:
    return [Job.project == job.project, Job.task_id == job.task_id, Job.source == job.source]


def _failed(error: HoiError) -> dict[str, Any]:
    return {"state": JobState.FAILED, "cause": error.cause, "message": str(error), "deliver_at": None}


def _let_go(job: Job) -> dict[str, Any]:
    if job.state == JobState.POSTING:
        return {"state": JobState.DONE}
    return {"state": JobState.QUEUED, "progress": 0.0}

"""The jobs table as people see it, for `hoi status`, the progress bar and `/metrics`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import defer

from hoi_backend.store.database import Database
from hoi_backend.store.tables import Job, JobState, of_project

ATTEMPTS_BEFORE_WAITING = 6  # they take a minute, which a restart of Label Studio does not


class Stage(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"  # for a cause that may pass, and has not
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


_STAGE = case(
    (Job.state.in_([JobState.FAILED, JobState.CANCELLED]), Job.state),
    (Job.attempts >= ATTEMPTS_BEFORE_WAITING, Stage.WAITING.value),
    (Job.state == JobState.POSTING, Stage.RUNNING.value),
    ((Job.state == JobState.DONE) & Job.deliver_at.is_not(None) & Job.revision.is_(None), Stage.RUNNING.value),
    else_=Job.state,
).label("stage")


@dataclass(frozen=True)
class Progress:
    """Of one project or one run, or else of everything."""

    database: Database
    project_id: int | None = None
    run: str | None = None

    def stages(self) -> dict[str, Counter[str]]:
        """By project's key."""
        query = select(Job.project, _STAGE, func.count()).where(*self._chosen).group_by(Job.project, "stage")
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        with self.database.reading() as session:
            for project, stage, count in session.execute(query):
                counts[project][stage] = count
        return counts

    def running_share(self) -> float:
        """The sum of how far the running jobs are."""
        query = select(func.sum(Job.progress)).where(*self._chosen, Job.state == JobState.RUNNING)
        with self.database.reading() as session:
            return session.scalar(query) or 0.0

    def causes(self) -> list[tuple[str, str, int]]:
        """Project, cause and number of tasks."""
        query = select(Job.project, Job.cause, func.count()).where(*self._chosen, Job.cause.is_not(None))
        with self.database.reading() as session:
            rows = session.execute(query.group_by(Job.project, Job.cause).order_by(Job.project, Job.cause))
            return [(project, cause or "", count) for project, cause, count in rows]

    def troubled(self, limit: int | None = None) -> Iterator[Job]:
        """The latest first."""
        query = select(Job).options(defer(Job.task)).where(*self._chosen, Job.cause.is_not(None))
        with self.database.reading() as session:
            yield from session.scalars(
                query.order_by(Job.touched_at.desc()).limit(limit).execution_options(yield_per=200)
            )

    @property
    def _chosen(self) -> list[ColumnElement[bool]]:
        return [*of_project(Job.project, self.project_id), *([Job.run == self.run] if self.run else [])]

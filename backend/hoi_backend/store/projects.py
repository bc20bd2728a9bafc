"""Each project's latest config and connection, and the batches of regions sent to its editors."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session

from hoi_backend.labelstudio.batches import Sent
from hoi_backend.store.database import Database
from hoi_backend.store.tables import Batch, Job, Project, of_project
from hoi_backend.store.turns import Turns
from hoi_models.errors import HoiError

MUST_RENEW = -1  # in place of a job's revision


def _outdate(session: Session, key: str) -> None:
    session.execute(update(Job).where(Job.project == key, Job.revision.is_not(None)).values(revision=MUST_RENEW))


@dataclass(frozen=True)
class Projects:
    database: Database

    def get(self, key: str) -> Project | None:
        with self.database.reading() as session:
            return session.get(Project, key)

    def remember(self, key: str, **details: str | float | None) -> None:
        """Label Studio repeats these before every prediction, so an unchanged project takes no write lock."""
        known = self.get(key)
        if known is None or any(getattr(known, name) != value for name, value in details.items()):
            with self.database.writing() as session:
                session.merge(Project(key=key, **details))

    def set_history(self, key: str, history: dict[str, Any]) -> None:
        """When authority was granted, withdrawn or narrowed, the predictions of unstarted tasks become outdated."""

        def granted(stored: dict[str, Any] | None) -> dict[str, float]:
            return (
                {name: own["safe_from"] for name, own in stored["fields"].items() if own["safe_from"]} if stored else {}
            )

        with self.database.writing() as session:
            project = session.get_one(Project, key)
            before, after = granted(project.history), granted(history)
            if before.keys() != after.keys() or any(after[name] > before[name] + 0.05 for name in after):
                _outdate(session, key)
            project.history = history

    def outdate_predictions(self, key: str) -> None:
        with self.database.writing() as session:
            _outdate(session, key)

    def with_id(self, project_id: int | None) -> list[Project]:
        """The oldest first: a reinstalled Label Studio uses the same ids again. None gives every project."""
        with self.database.reading() as session:
            return list(
                session.scalars(select(Project).where(*of_project(Project.key, project_id)).order_by(Project.key))
            )

    def newest_key(self, project_id: int) -> str:
        if not (known := self.with_id(project_id)):
            raise HoiError(
                f"project {project_id} is not known to this backend; check HOI_HOME or HOI_DATABASE_URL", "not_found"
            )
        return known[-1].key

    @property
    def learning(self) -> Turns:
        return Turns(self.database, Project.learn_at)

    @property
    def pick_up(self) -> Turns:
        return Turns(self.database, Project.pick_up_at)


@dataclass(frozen=True)
class StoredBatches:
    database: Database
    project: str
    task_id: int

    def get(self, batch_ids: list[str]) -> dict[str, list[Sent]]:
        with self.database.reading() as session:
            batches = session.scalars(select(Batch).where(*self._of_task, Batch.id.in_(batch_ids)))
            return {batch.id: [Sent(**entry) for entry in batch.regions] for batch in batches}

    def put(self, batch_id: str, sent: list[Sent]) -> None:
        regions = [entry.model_dump() for entry in sent]
        with self.database.writing() as session:
            session.merge(
                Batch(project=self.project, task_id=self.task_id, id=batch_id, sent_at=time.time(), regions=regions)
            )

    def forget_superseded(self, before: float) -> None:
        """For a task that nobody has started: the batches of predictions that were replaced before that time."""
        with self.database.writing() as session:
            last = session.scalar(select(func.max(Batch.sent_at)).where(*self._of_task, Batch.sent_at < before))
            session.execute(delete(Batch).where(*self._of_task, Batch.sent_at < (last or 0)))

    @property
    def _of_task(self) -> list[ColumnElement[bool]]:
        return [Batch.project == self.project, Batch.task_id == self.task_id]

"""Our copy of each annotated task of a project, so that only changes are fetched."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete, select

from hoi_backend.labelstudio.meta import digest
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.store.database import Database
from hoi_backend.store.tables import Review


@dataclass(frozen=True)
class Reviews:
    database: Database
    project: str

    def stamps(self) -> dict[int, str]:
        with self.database.reading() as session:
            rows = session.execute(select(Review.task_id, Review.stamp).where(Review.project == self.project))
            return {row.task_id: row.stamp for row in rows}

    def digest(self) -> str:
        return digest(sorted(self.stamps().items()))

    def tasks(self) -> list[Task]:
        """The most recently changed first."""
        query = select(Review.task).where(Review.project == self.project).order_by(Review.stamp.desc())
        with self.database.reading() as session:
            return [Task.model_validate(task) for task in session.scalars(query)]

    def put(self, task: Task, stamp: str) -> None:
        with self.database.writing() as session:
            session.merge(Review(project=self.project, task_id=task.id, stamp=stamp, task=task.essentials()))

    def remove(self, task_ids: Collection[int]) -> None:
        if task_ids:
            with self.database.writing() as session:
                session.execute(delete(Review).where(Review.project == self.project, Review.task_id.in_(task_ids)))

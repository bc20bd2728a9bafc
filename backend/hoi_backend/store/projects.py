"""Each project's latest config and connection, and the batches of regions sent to its editors."""

from dataclasses import dataclass

from sqlalchemy import select

from hoi_backend.labelstudio.batches import Sent
from hoi_backend.store.database import Database
from hoi_backend.store.tables import Batch, Project


@dataclass(frozen=True)
class Projects:
    database: Database

    def get(self, key: str) -> Project | None:
        with self.database.reading() as session:
            return session.get(Project, key)

    def remember(self, key: str, **details: str | None) -> None:
        """Label Studio repeats these before every prediction, so an unchanged project takes no write lock."""
        known = self.get(key)
        if known is None or any(getattr(known, name) != value for name, value in details.items()):
            with self.database.writing() as session:
                session.merge(Project(key=key, **details))


@dataclass(frozen=True)
class StoredBatches:
    database: Database
    project: str

    def get(self, batch_ids: list[str]) -> dict[str, list[Sent]]:
        with self.database.reading() as session:
            batches = session.scalars(select(Batch).where(Batch.project == self.project, Batch.id.in_(batch_ids)))
            return {batch.id: [Sent(**entry) for entry in batch.regions] for batch in batches}

    def put(self, batch_id: str, sent: list[Sent]) -> None:
        with self.database.writing() as session:
            session.merge(Batch(project=self.project, id=batch_id, regions=[entry.model_dump() for entry in sent]))

"""When each project is next looked at. A webhook only brings a turn forward, so none is ever needed."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import InstrumentedAttribute

from hoi_backend.store.database import Database
from hoi_backend.store.tables import Project, of_project


@dataclass(frozen=True, eq=False)
class Turns:
    database: Database
    due_at: InstrumentedAttribute[float | None]

    def bring_forward(self, project_id: int, moment: float) -> None:
        """Calls that come before that turn merge into it."""
        due_later = [*of_project(Project.key, project_id), self.due_at > moment]
        with self.database.reading() as session:
            if session.scalar(select(Project.key).where(*due_later)) is None:
                return
        self._set(due_later, moment)

    def rest_until(self, key: str, moment: float) -> None:
        self._set([Project.key == key, self.due_at < moment], moment)

    def end(self, key: str) -> None:
        self._set([Project.key == key], None)

    def due(self) -> Project | None:
        with self.database.reading() as session:
            return session.scalar(select(Project).where(self.due_at <= time.time()).order_by(self.due_at).limit(1))

    def claim(self, next_in: float) -> Project | None:
        """The next turn is set first, so that what happens during this one brings it forward again."""
        project = self.due()
        if project and self._set([Project.key == project.key, self.due_at <= time.time()], time.time() + next_in):
            return project
        return None

    def _set(self, conditions: list[ColumnElement[bool]], moment: float | None) -> bool:
        with self.database.writing() as session:
            change = update(Project).where(*conditions).values({self.due_at: moment})
            return bool(session.connection().execute(change).rowcount)

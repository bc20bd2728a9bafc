"""Each project's trained models. The file is written first and one row then points at it, so publishing is atomic."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlalchemy import func, select

from hoi_backend.labelstudio.protocol import project_id
from hoi_backend.settings import Settings
from hoi_backend.store.database import Database
from hoi_backend.store.files import Files
from hoi_backend.store.tables import Project, Revision
from hoi_backend.store.trace import Trace
from hoi_models.errors import HoiError, ModelError
from hoi_models.learning.model_file import TrainedModel
from hoi_models.ontology import Ontology

log = logging.getLogger(__name__)
UNTRAINED = 0
KEPT_REVISIONS = 30


class Revisions:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database, self._files, self._encoders = database, Files(settings), settings.encoders
        self.serving: Callable[[str, int, Ontology], TrainedModel | None] = lru_cache(maxsize=8)(self._serving)

    def number(self, project: str) -> int:
        with self._database.reading() as session:
            return session.scalar(select(Project.revision).where(Project.key == project)) or UNTRAINED

    def current(self, project: str) -> TrainedModel | None:
        return self._load(project, self.number(project))

    def history(self, project: str) -> list[Revision]:
        """The newest first."""
        with self._database.reading() as session:
            query = select(Revision).where(Revision.project == project).order_by(Revision.number.desc())
            return list(session.scalars(query))

    def held_out(self, project: str) -> dict[str, Any]:
        """By field, how each held-out value of the revision that serves fared."""
        with self._database.reading() as session:
            row = session.get(Revision, (project, self.number(project)))
            return row.held_out if row else {}

    def learned_since(self, project: str) -> dict[str, int]:
        """For each field that the serving revision's ancestors did not all learn, the first in the line that did."""
        kept, since = {row.number: row for row in self.history(project)}, dict[str, int]()
        row = kept.get(self.number(project))
        while row and (parent := kept.get(row.parent)):
            since = dict.fromkeys(row.held_out.keys() - parent.held_out.keys(), row.number) | since
            row = parent
        return since

    def publish(self, project: str, model: TrainedModel, summary: str, held_out: object) -> int:
        with self._database.reading() as session:
            number = 1 + (session.scalar(select(func.max(Revision.number)).where(Revision.project == project)) or 0)
        self._files.write(_name(project, number), model.to_bytes())
        with self._database.writing() as session:
            row = session.get_one(Project, project)
            session.add(
                Revision(
                    project=project,
                    number=number,
                    parent=row.revision,
                    made_at=time.time(),
                    summary=summary,
                    held_out=held_out,
                )
            )
            parent, row.revision = row.revision, number
        Trace(self._database, project).append("published", {"summary": summary}, number)
        for old in self.history(project)[KEPT_REVISIONS:]:
            if old.number != parent:
                with self._database.writing() as session:
                    session.delete(session.merge(old))
                self._files.remove(_name(project, old.number))
        return number

    def copyable(self, source: str) -> TrainedModel:
        """The weights and nothing else: no video, person, review or earned authority comes with them."""
        if (model := self.current(source)) is None:
            raise HoiError(f"project {project_id(source)} has no trained model yet", "no_such_revision")
        return replace(model, taught={}, identity=None)

    def copy(self, source: str, project: str) -> int:
        summary = f"copied from revision {self.number(source)} of project {project_id(source)}"
        with self._database.lock(f"learn-{project}", wait=True):
            return self.publish(project, self.copyable(source), summary, {})

    def switch(self, project: str, number: int | None = None) -> int:
        """To that revision, or else to the one that the current revision replaced."""
        with self._database.writing() as session:
            row = session.get_one(Project, project)
            if number is None:
                if (current := session.get(Revision, (project, row.revision))) is None:
                    raise HoiError("the project is untrained, so there is nothing to roll back", "no_such_revision")
                number = current.parent
            if number != UNTRAINED and session.get(Revision, (project, number)) is None:
                raise HoiError(f"revision {number} is not kept; `hoi status --project` lists them", "no_such_revision")
            row.revision = number
        Trace(self._database, project).append("rolled_back", {}, number)
        return number

    def _load(self, project: str, number: int) -> TrainedModel | None:
        try:
            return None if number == UNTRAINED else TrainedModel.from_bytes(self._files.read(_name(project, number)))
        except (FileNotFoundError, ModelError) as error:
            log.error("project %s: revision %s cannot be read, so the project is untrained: %s", project, number, error)
            return None

    def _serving(self, project: str, number: int, ontology: Ontology) -> TrainedModel | None:
        """None also after a change of encoder, until the loop has trained on the new features."""
        model = self._load(project, number)
        return model.serving(ontology, self._encoders) if model and model.encoders == self._encoders else None


def _name(project: str, number: int) -> str:
    return f"projects/{project}/revision-{number}"

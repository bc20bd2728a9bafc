"""The append-only log of proposals, refreshes, responses and revisions."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select

from hoi_backend.store.database import Database
from hoi_backend.store.tables import TraceEntry


@dataclass(frozen=True)
class Trace:
    database: Database
    project: str

    def append(
        self,
        kind: str,
        content: Any,
        revision: int,
        task_id: int | None = None,
        annotator: str | None = None,
        annotation: int | None = None,
    ) -> None:
        """An annotation's entry is left out when it repeats that annotation's last one."""
        entry = TraceEntry(project=self.project, at=time.time(), kind=kind, content=content, revision=revision)
        entry.task_id, entry.annotator, entry.annotation = task_id, annotator, annotation
        with self.database.writing() as session:
            same = select(TraceEntry).where(TraceEntry.project == self.project, TraceEntry.annotation == annotation)
            last = annotation is not None and session.scalar(same.order_by(TraceEntry.id.desc()).limit(1))
            if not (last and (last.kind, last.content) == (kind, content)):
                session.add(entry)

    def standing_answers(self, limit: int, task_id: int | None = None) -> list[TraceEntry]:
        """The last entry of each annotation that still exists, oldest first."""
        own = [TraceEntry.project == self.project, TraceEntry.annotation.is_not(None)]
        own += [] if task_id is None else [TraceEntry.task_id == task_id]
        last = select(func.max(TraceEntry.id)).where(*own).group_by(TraceEntry.annotation)
        query = select(TraceEntry).where(TraceEntry.id.in_(last), TraceEntry.kind == "responses")
        with self.database.reading() as session:
            return list(session.scalars(query.order_by(TraceEntry.id.desc()).limit(limit)))[::-1]

    def entries(self) -> Iterator[TraceEntry]:
        query = select(TraceEntry).where(TraceEntry.project == self.project).order_by(TraceEntry.id)
        with self.database.reading() as session:
            yield from session.scalars(query.execution_options(yield_per=200))

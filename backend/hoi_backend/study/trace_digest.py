"""The little of a project's trace that a study needs, by task."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from hoi_backend.formats.submissions import Submission
from hoi_backend.labelstudio.regions import EXTENTS
from hoi_backend.labelstudio.responses import Answer, Response
from hoi_backend.store.tables import TraceEntry
from hoi_backend.study.operations import SLOT_OF
from hoi_backend.study.rows import Operation

REFRESH, WITHHELD, ROLLED_BACK = "refresh", "withheld", "rolled_back"
REQUESTS = (REFRESH, WITHHELD)
LOGGED_KINDS = (*REQUESTS, "prediction", "renewal", "published", ROLLED_BACK)


class TraceDigest:
    def __init__(self, project: int, entries: Iterable[TraceEntry]) -> None:
        self.accepted: dict[int | None, set[tuple[str, str]]] = defaultdict(set)  # by annotation
        self._logged: dict[int | None, list[tuple[str | None, Operation]]] = defaultdict(list)
        self._extents: dict[int | None, tuple[int, list[tuple[str, str, str | None]]]] = {}
        for entry in entries:
            content = entry.content
            if entry.kind == "responses":
                accepted = (r for r in content["responses"] if r["answer"] == Answer.ACCEPTED)
                self.accepted[entry.annotation].update((r["region"], r["field"]) for r in accepted)
            elif entry.kind in LOGGED_KINDS:
                asked = content.get("asked", {})
                operation = Operation(kind=entry.kind, project=project, task=entry.task_id, revision=entry.revision)
                operation.at, operation.actions = datetime.fromtimestamp(entry.at, UTC), int(entry.kind in REQUESTS)
                operation.region = next(iter(asked), None)
                operation.text = " ".join(word for words in asked.values() for word in words) or content.get("why")
                self._logged[entry.task_id].append((entry.annotator, operation))
            if entry.kind == "prediction":
                extents = [(p[0], p[1], p[4]) for p in content["proposals"] if SLOT_OF.get(p[1]) in EXTENTS]
                self._extents[entry.task_id] = entry.revision, extents

    def take(self, task: int, annotations: list[Submission]) -> list[Operation]:
        """A task's entries. A request belongs to the next annotation that its author saved.

        Until an annotator has a draft, the trace does not know the author; then it is the next that anyone saved.
        """
        saved = sorted(annotations, key=lambda a: a.updated_at.timestamp() if a.updated_at else float("inf"))
        logged = self._logged.pop(task, [])
        for author, operation in logged:
            if operation.kind in REQUESTS and operation.at:
                later = (a for a in saved if not a.updated_at or a.updated_at.timestamp() >= operation.at.timestamp())
                operation.trial = next((a.id for a in later if author in (None, a.annotator)), None)
        return [operation for _, operation in logged]

    def rest(self) -> list[Operation]:
        """Those of the whole project, and of tasks that are gone."""
        return [operation for logged in self._logged.values() for _, operation in logged]

    def all_rejected(self, task: int) -> list[Response]:
        """For an annotation that began as the prediction and kept no region of it, so cannot tell what it was sent."""
        revision, extents = self._extents.get(task, (0, []))
        shared = {"score": None, "revision": revision, "answer": Answer.REJECTED, "right": False}
        return [Response.model_validate(shared | {"region": r, "field": f, "authority": a}) for r, f, a in extents]

"""Keeping a project's trace and its controller's history up to date."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.labelstudio.responses import responses_in
from hoi_backend.learning.history import Answered, fit_history
from hoi_backend.store.projects import StoredBatches
from hoi_backend.store.trace import Trace
from hoi_backend.workspace import HISTORY, Workspace
from hoi_models.control.guarantee import Outcome
from hoi_models.video import MAX_SECONDS, VideoInfo

MAX_ANSWERS = 1000
ANY_VIDEO = VideoInfo(MAX_SECONDS, 100, 100, 30)
_HELD_OUT = TypeAdapter(dict[str, list[Outcome]])


@dataclass(frozen=True)
class Supervision:
    workspace: Workspace
    key: str
    config: EditorConfig

    @property
    def _trace(self) -> Trace:
        return Trace(self.workspace.database, self.key)

    def record(self, task: Task) -> None:
        """The task's annotations as they are now. Reading the same state again adds nothing."""
        grid = FrameGrid(editor_rate(self.config.frame_rate, task.data), ANY_VIDEO)
        log, present = StoredBatches(self.workspace.database, self.key, task.id), set()
        for annotation in reversed(task.submitted):
            responses = responses_in(self.config, grid, annotation, log)
            content = {"seconds": annotation.lead_time, "responses": [r.model_dump(mode="json") for r in responses]}
            revision = max((response.revision for response in responses), default=0)
            self._trace.append("responses", content, revision, task.id, annotation.annotator, annotation.id or 0)
            present.add(annotation.id or 0)
        for entry in self._trace.standing_answers(MAX_ANSWERS, task.id):
            if entry.annotation not in present:
                self._trace.append("deleted", {}, entry.revision, task.id, entry.annotator, entry.annotation)

    def refit(self) -> None:
        workspace, revision = self.workspace, self.workspace.revisions.number(self.key)
        answered = (
            Answered(task=entry.task_id, annotation=entry.annotation, annotator=entry.annotator, **entry.content)
            for entry in self._trace.standing_answers(MAX_ANSWERS)
        )
        held_out = _HELD_OUT.validate_python(workspace.revisions.held_out(self.key)) if revision else None
        learned_since = workspace.revisions.learned_since(self.key)
        history = fit_history(answered, revision, self.config.error_limit, held_out, learned_since)
        workspace.projects.set_history(self.key, HISTORY.dump_python(history, mode="json"))

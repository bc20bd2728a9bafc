"""What Label Studio sends. Results stay as they arrived, since locked and foreign ones go back unchanged."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf

MODEL_VERSION = "hoi"
MAX_RESULTS = 100_000
MAX_TASKS = 200_000

Result = dict[str, Any]
Results = Annotated[
    list[InstanceOf[Result]], BeforeValidator(lambda results: results or []), Field(max_length=MAX_RESULTS)
]


class SharedResult(Result):
    """The one object for a result's text in many requests. Nobody may change it, so it can be a cache's key."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def _expanded(entries: Any) -> Any:
    """Some calls list only ids."""
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else entries or []


class _Wire(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Labelling(_Wire):
    """An annotation, a draft or a prediction."""

    id: int | None = None
    result: Results = []
    annotation: int | None = None  # of a draft: the submitted annotation that it edits
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    model_version: str | None = None
    lead_time: float | None = None
    created_username: str | None = Field(None, exclude=True)

    @property
    def annotator(self) -> str | None:
        """The user's id, which ends the name that Label Studio gives."""
        return (self.created_username or "").rpartition(", ")[2] or None


Labellings = Annotated[list[Labelling], BeforeValidator(_expanded)]


class Task(_Wire):
    id: int = Field(0, ge=0, lt=2**63)
    data: dict[str, Any]
    annotations: Labellings = []
    drafts: Labellings = []
    predictions: Labellings = []

    @property
    def submitted(self) -> list[Labelling]:
        """Annotations that were not skipped: ground truth first, then the newest."""
        kept = [annotation for annotation in self.annotations if not annotation.was_cancelled]
        return sorted(kept, key=lambda annotation: (bool(annotation.ground_truth), annotation.id or 0), reverse=True)

    def essentials(self) -> dict[str, Any]:
        """What is worth storing: the data and the leading annotation."""
        return {"id": self.id, "data": self.data, "annotations": [first.model_dump() for first in self.submitted[:1]]}


class TaskRow(_Wire):
    """A task as a listing gives it, without results."""

    id: int
    data: dict[str, Any]
    created_at: datetime
    total_annotations: int
    total_predictions: int


class LiveContext(_Wire):
    result: Results = []


class PredictParams(_Wire):
    context: LiveContext | None = None


ProjectKey = Annotated[str, Field(pattern=r"^\d{1,18}(\.\d{1,18})?$")]


class PredictRequest(_Wire):
    tasks: list[Task] = Field(max_length=MAX_TASKS)
    project: ProjectKey
    label_config: str
    params: PredictParams | None = None

    @property
    def live(self) -> list[Result] | None:
        """The open editor's regions, when it is a refresh."""
        return self.params.context.result if self.params and self.params.context else None


class SetupRequest(_Wire):
    project: ProjectKey
    label_config: str = Field(alias="schema")
    hostname: str | None = None
    access_token: str | None = None


class _Identified(_Wire):
    id: int = Field(ge=0, lt=2**63)


class WebhookRequest(_Wire):
    action: str = ""
    project: _Identified | None = None


def project_id(key: str) -> int:
    """A project's key is its id and its creation time, so a reinstalled Label Studio never inherits old state."""
    return int(key.partition(".")[0])

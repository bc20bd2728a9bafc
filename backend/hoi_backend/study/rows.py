"""The rows of a study's tables. docs/study.md says what each column means."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import ClassVar

TABLES_FORMAT = 1


@dataclass(kw_only=True)
class Trial:
    TABLE: ClassVar[str] = "trials"

    trial: int
    project: int
    task: int
    clip: str
    video: str
    participant: str | None
    annotator: str | None
    condition: str
    position: int | None
    saved_at: datetime | None
    seconds: float | None
    fps: float
    events: int
    actions: int
    refreshes: int
    reference_events: int | None
    matched_events: int | None
    complete_events: int | None


@dataclass(kw_only=True)
class EventRow:
    TABLE: ClassVar[str] = "events"

    trial: int
    event: str
    subject: str | None
    subject_name: str | None
    hand: str | None
    start: float
    onset: float | None
    end: float
    verb: str | None
    noun: str | None
    start_provenance: str | None
    hand_provenance: str | None
    onset_provenance: str | None
    verb_provenance: str | None
    noun_provenance: str | None
    reference: str | None = None
    tiou: float | None = None
    onset_error_frames: int | None = None
    verb_right: bool | None = None
    noun_right: bool | None = None
    complete: bool | None = None


class Kind(StrEnum):
    """Besides these, an operation may have the kind of an entry in the trace."""

    SUGGESTION = "suggestion"
    HELD_BACK = "held_back"
    ENTRY = "entry"


@dataclass(kw_only=True)
class Operation:
    TABLE: ClassVar[str] = "operations"

    trial: int | None = None
    project: int = 0
    task: int | None = None
    at: datetime | None = None
    kind: str
    region: str | None = None
    field: str | None = None
    authority: str | None = None
    answer: str | None = None
    score: float | None = None
    revision: int | None = None
    actions: int = 0
    text: str | None = None


Row = Trial | EventRow | Operation
ROW_TYPES = (Trial, EventRow, Operation)

"""The database's tables. Every change here needs a migration."""

import time
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, ColumnElement, Double, Index, Integer, Text
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute, Mapped, mapped_column


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    POSTING = "posting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Base(DeclarativeBase):
    type_annotation_map = {str: Text, int: BigInteger, float: Double, Any: JSON}  # noqa: RUF012


class Project(Base):
    """What Label Studio last told us. `hostname` and `token` serve only when none is configured."""

    __tablename__ = "projects"

    key: Mapped[str] = mapped_column(primary_key=True)
    label_config: Mapped[str]
    hostname: Mapped[str | None]
    token: Mapped[str | None]
    revision: Mapped[int] = mapped_column(default=0)
    learn_at: Mapped[float | None] = mapped_column(default=0.0)  # None once Label Studio no longer has the project
    learned_state: Mapped[str | None]
    learning_note: Mapped[str | None]
    history: Mapped[Any | None]  # what the controller knows; it can be fitted again from the trace
    pick_up_at: Mapped[float | None] = mapped_column(default=0.0)
    new_since: Mapped[float] = mapped_column(default=lambda: time.time())  # tasks made later are picked up


class Job(Base):
    """The analysis of one task's video. From `deliver_at` on, its prediction is owed through the API."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("jobs_in_order", "state", "priority", "queued_at", "task_id"),
        Index("jobs_owed", "deliver_at"),
        Index("jobs_of_run", "run"),
    )

    project: Mapped[str] = mapped_column(primary_key=True)
    task_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    source: Mapped[str]
    task: Mapped[Any]
    state: Mapped[str]
    priority: Mapped[int]
    crashes: Mapped[int]
    progress: Mapped[float]
    queued_at: Mapped[float]
    touched_at: Mapped[float]
    deliver_at: Mapped[float | None]
    video_hash: Mapped[str | None]
    revision: Mapped[int | None]  # of the prediction that Label Studio has, while that may still be replaced
    cause: Mapped[str | None]
    message: Mapped[str | None]
    worker: Mapped[str | None]  # that claimed it last
    run: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)  # that failed in a row, for a cause that may pass
    retry_at: Mapped[float] = mapped_column(default=0.0)
    posted_at: Mapped[float] = mapped_column(default=0.0)


class Member(Base):
    """A web server or a worker. Those that work together have the same `setup`."""

    __tablename__ = "members"

    name: Mapped[str] = mapped_column(primary_key=True)
    host: Mapped[str]
    is_worker: Mapped[bool]
    setup: Mapped[str]
    seen_at: Mapped[float]


class Batch(Base):
    __tablename__ = "batches"

    project: Mapped[str] = mapped_column(primary_key=True)
    task_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    id: Mapped[str] = mapped_column(primary_key=True)
    sent_at: Mapped[float]
    regions: Mapped[Any]


class Review(Base):
    """An annotated task with its leading annotation. `stamp` changes whenever Label Studio's copy does."""

    __tablename__ = "reviews"

    project: Mapped[str] = mapped_column(primary_key=True)
    task_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    stamp: Mapped[str]
    task: Mapped[Any]


class Revision(Base):
    __tablename__ = "revisions"

    project: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    parent: Mapped[int]
    made_at: Mapped[float]
    summary: Mapped[str]
    held_out: Mapped[Any]  # by field, how each held-out value fared


class TraceEntry(Base):
    """Rows are only ever added."""

    __tablename__ = "trace"
    __table_args__ = (Index("trace_annotations", "project", "annotation"),)

    id: Mapped[int] = mapped_column(Integer, primary_key=True)
    project: Mapped[str]
    at: Mapped[float]
    kind: Mapped[str]
    revision: Mapped[int]
    task_id: Mapped[int | None]
    annotator: Mapped[str | None]
    annotation: Mapped[int | None]
    content: Mapped[Any]


def of_project(key: InstrumentedAttribute[str], project_id: int | None) -> list[ColumnElement[bool]]:
    """The condition that a key is of the project with that id; none for None."""
    return [] if project_id is None else [(key + ".").startswith(f"{project_id}.")]

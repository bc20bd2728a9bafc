"""The database's tables. Every change here needs a migration."""

from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Double, Index, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Base(DeclarativeBase):
    type_annotation_map = {str: Text, int: BigInteger, float: Double, Any: JSON}  # noqa: RUF012


class Project(Base):
    """What Label Studio last told us. `hostname` and `token` serve only when none is configured."""

    __tablename__ = "projects"

    key: Mapped[str] = mapped_column(primary_key=True)
    label_config: Mapped[str]
    hostname: Mapped[str | None]
    token: Mapped[str | None]


class Job(Base):
    """The analysis of one task's video. From `deliver_at` on, its prediction is owed through the API."""

    __tablename__ = "jobs"
    __table_args__ = (Index("jobs_in_order", "state", "priority", "queued_at"), Index("jobs_owed", "deliver_at"))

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
    cause: Mapped[str | None]
    message: Mapped[str | None]


class Batch(Base):
    __tablename__ = "batches"

    project: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    regions: Mapped[Any]

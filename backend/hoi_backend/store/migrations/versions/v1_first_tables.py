"""Projects, jobs, batches, reviews, revisions and the trace."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "projects",
        Column("key", Text, primary_key=True),
        Column("label_config", Text, nullable=False),
        Column("hostname", Text),
        Column("token", Text),
        Column("revision", BigInteger, nullable=False),
        Column("learn_at", Double),
        Column("learned_state", Text),
        Column("learning_note", Text),
        Column("history", JSON),
    )
    op.create_table(
        "jobs",
        Column("project", Text, primary_key=True),
        Column("task_id", BigInteger, primary_key=True, autoincrement=False),
        Column("source", Text, nullable=False),
        Column("task", JSON, nullable=False),
        Column("state", Text, nullable=False),
        Column("priority", BigInteger, nullable=False),
        Column("crashes", BigInteger, nullable=False),
        Column("progress", Double, nullable=False),
        Column("queued_at", Double, nullable=False),
        Column("touched_at", Double, nullable=False),
        Column("deliver_at", Double),
        Column("video_hash", Text),
        Column("revision", BigInteger),
        Column("cause", Text),
        Column("message", Text),
    )
    op.create_index("jobs_in_order", "jobs", ["state", "priority", "queued_at"])
    op.create_index("jobs_owed", "jobs", ["deliver_at"])
    op.create_table(
        "batches",
        Column("project", Text, primary_key=True),
        Column("task_id", BigInteger, primary_key=True, autoincrement=False),
        Column("id", Text, primary_key=True),
        Column("sent_at", Double, nullable=False),
        Column("regions", JSON, nullable=False),
    )
    op.create_table(
        "reviews",
        Column("project", Text, primary_key=True),
        Column("task_id", BigInteger, primary_key=True, autoincrement=False),
        Column("stamp", Text, nullable=False),
        Column("task", JSON, nullable=False),
    )
    op.create_table(
        "revisions",
        Column("project", Text, primary_key=True),
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("parent", BigInteger, nullable=False),
        Column("made_at", Double, nullable=False),
        Column("summary", Text, nullable=False),
        Column("held_out", JSON, nullable=False),
    )
    op.create_table(
        "trace",
        Column("id", Integer, primary_key=True),
        Column("project", Text, nullable=False),
        Column("at", Double, nullable=False),
        Column("kind", Text, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("task_id", BigInteger),
        Column("annotator", Text),
        Column("annotation", BigInteger),
        Column("content", JSON, nullable=False),
    )
    op.create_index("trace_annotations", "trace", ["project", "annotation"])

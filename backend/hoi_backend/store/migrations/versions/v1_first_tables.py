"""Projects, jobs, batches, reviews and revisions."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Text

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
    )

"""Who runs each job, its retries and its bulk run; the processes that are alive; picking up new tasks."""

import time

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text, column, table

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("jobs", Column("worker", Text))
    op.add_column("jobs", Column("run", Text))
    op.add_column("jobs", Column("attempts", BigInteger, nullable=False, server_default="0"))
    op.add_column("jobs", Column("retry_at", Double, nullable=False, server_default="0"))
    op.add_column("jobs", Column("posted_at", Double, nullable=False, server_default="0"))
    op.drop_index("jobs_in_order", "jobs")
    op.create_index("jobs_in_order", "jobs", ["state", "priority", "queued_at", "task_id"])
    op.create_index("jobs_of_run", "jobs", ["run"])
    op.add_column("projects", Column("pick_up_at", Double))
    op.add_column("projects", Column("new_since", Double, nullable=False, server_default="0"))
    projects = table("projects", column("new_since"), column("pick_up_at"))
    op.execute(projects.update().values(new_since=time.time(), pick_up_at=0))
    op.create_table(
        "members",
        Column("name", Text, primary_key=True),
        Column("host", Text, nullable=False),
        Column("is_worker", Boolean, nullable=False),
        Column("setup", Text, nullable=False),
        Column("seen_at", Double, nullable=False),
    )

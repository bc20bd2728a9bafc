"""Copying the SQLite database of a HOI_HOME into PostgreSQL."""

from sqlalchemy import func, insert, select

from hoi_backend.errors import SettingsError
from hoi_backend.settings import Settings
from hoi_backend.store.crew import Crew
from hoi_backend.store.database import SQLITE_FILE, Database
from hoi_backend.store.tables import Base, Project, TraceEntry


def copy_to_postgresql(settings: Settings) -> int:
    """All rows or none; returns their number. The SQLite file stays as it is."""
    if not settings.database_url or not (settings.home / SQLITE_FILE).exists():
        raise SettingsError(f"set HOI_DATABASE_URL, and HOI_HOME to the folder that has {SQLITE_FILE}")
    source, copied = Database(settings.model_copy(update={"database_url": None})), 0
    if Crew(source).alive():
        raise SettingsError("stop `hoi serve` and its workers first")
    with source.reading() as old, Database(settings).writing() as new:
        if new.scalar(select(Project.key)):
            raise SettingsError("the database at HOI_DATABASE_URL already has projects; give an empty one")
        for table in Base.metadata.sorted_tables:
            for rows in old.execute(select(table).execution_options(yield_per=200)).mappings().partitions():
                new.execute(insert(table), [dict(row) for row in rows])
                copied += len(rows)
        new.execute(select(func.setval(func.pg_get_serial_sequence("trace", "id"), func.max(TraceEntry.id))))
    return copied

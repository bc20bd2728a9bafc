"""Opening the SQLite database in HOI_HOME, brought up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, create_engine, event
from sqlalchemy.orm import Session

from hoi_backend.errors import SettingsError
from hoi_backend.settings import Settings


class Database:
    def __init__(self, settings: Settings) -> None:
        path = settings.private_home() / "hoi.sqlite3"
        path.touch(mode=0o600)
        self.engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": 30}, max_overflow=-1
        )
        event.listen(self.engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with FileLock(settings.home / "migrate.lock"), self.engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise SettingsError(f"{path} was written by a newer release; upgrade this one") from error

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Holds the write lock from the start, so that what it reads is still true when it writes."""
        with self.reading() as session, session.begin():
            session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session

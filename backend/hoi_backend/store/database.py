"""Opening the database, brought up to date: SQLite in HOI_HOME, or PostgreSQL."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hoi_backend.errors import BusyError, DatabaseError, SettingsError
from hoi_backend.settings import Settings

SQLITE_FILE = "hoi.sqlite3"


class _SQLite:
    def __init__(self, settings: Settings) -> None:
        self._home = settings.private_home()
        (path := self._home / SQLITE_FILE).touch(mode=0o600)
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, connect_args={"timeout": 30}, max_overflow=-1, hide_parameters=True)
        event.listen(self.engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))

    def prepare(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        self.begin_writing(connection)  # the driver would commit each step of a migration alone

    def begin_writing(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[None]:
        try:
            held = FileLock(self._home / f"{name}.lock").acquire(timeout=-1 if wait else 0)
        except Timeout as error:
            raise BusyError(f"another process holds {name}") from error
        with held:
            yield


class _PostgreSQL:
    def __init__(self, url: str) -> None:
        self.engine = create_engine(
            make_url(url).set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": 10},
            pool_pre_ping=True,
            max_overflow=15,
            hide_parameters=True,
        )

    def prepare(self, connection: Connection) -> None:
        self.begin_writing(connection)

    def begin_writing(self, connection: Connection) -> None:
        # The timeout frees the lock of a machine that vanished in mid-transaction.
        timeout = func.set_config("idle_in_transaction_session_timeout", "30s", True)
        connection.execute(select(timeout, func.pg_advisory_xact_lock(_lock_number("writing"))))

    @contextmanager
    def lock(self, name: str, wait: bool) -> Iterator[None]:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.detach()  # so that it really closes, which releases the lock
            connection.execute(select(func.set_config("tcp_keepalives_idle", "60", False)))
            take = func.pg_advisory_lock if wait else func.pg_try_advisory_lock
            if connection.scalar(select(take(_lock_number(name)))) is False:
                raise BusyError(f"another process holds {name}")
            yield
            connection.execute(select(func.pg_advisory_unlock_all()))


def _lock_number(name: str) -> int:
    return zlib.crc32(f"hoi {name}".encode()) >> 1


def _name_outage(context: ExceptionContext) -> None:
    if isinstance(context.sqlalchemy_exception, OperationalError) and not context.is_pre_ping:
        reason = str(context.original_exception).partition("\n")[0]
        cause = "disk_full" if "disk is full" in reason else None
        raise DatabaseError(f"cannot use the database in HOI_HOME or at HOI_DATABASE_URL: {reason}", cause)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = settings.database_url
        self._kind = _PostgreSQL(url.get_secret_value()) if url else _SQLite(settings)
        self.engine = self._kind.engine
        event.listen(self.engine, "handle_error", _name_outage)
        with self.lock("migrate", wait=True), self.engine.begin() as connection:
            self._kind.prepare(connection)
            migrate(connection, "head")

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Holds the write lock from the start, so that what it reads is still true when it writes."""
        with self.reading() as session, session.begin():
            self._kind.begin_writing(session.connection())
            yield session

    def lock(self, name: str, wait: bool = False) -> AbstractContextManager[None]:
        """Held against every process that uses this database, and released when its own dies. May raise BusyError."""
        return self._kind.lock(name, wait)


def migrate(connection: Connection, version: str) -> None:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, version)
    except CommandError as error:
        raise SettingsError("the database was written by a newer release; upgrade this one") from error

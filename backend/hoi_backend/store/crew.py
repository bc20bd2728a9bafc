"""The web servers and workers that share the database. Each one's supervisor vouches for it every few seconds."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, select

from hoi_backend.store.database import Database
from hoi_backend.store.tables import Member

SILENCE_SECONDS = 30.0  # after which a machine counts as gone, and its jobs go to others


def is_alive() -> ColumnElement[bool]:
    return Member.seen_at > time.time() - SILENCE_SECONDS


@dataclass(frozen=True)
class Crew:
    database: Database

    def vouch_for(self, members: list[Member]) -> None:
        with self.database.writing() as session:
            session.execute(delete(Member).where(~is_alive()))
            for member in members:
                session.merge(member).seen_at = time.time()

    def remove(self, name: str) -> None:
        with self.database.writing() as session:
            session.execute(delete(Member).where(Member.name == name))

    def alive(self) -> list[Member]:
        with self.database.reading() as session:
            return list(session.scalars(select(Member).where(is_alive()).order_by(Member.name)))

    def workers(self) -> list[Member]:
        return [member for member in self.alive() if member.is_worker]

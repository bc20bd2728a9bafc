"""The capped cache, and databases that an earlier release or another engine wrote."""

import errno
import os

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from fsspec.implementations.local import LocalFileSystem
from sqlalchemy import MetaData, create_engine, insert

import synthetic
from fake_backend import PROJECT, FakeBackend, task
from hoi_backend.errors import DatabaseError, SettingsError
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.settings import Settings, load_settings
from hoi_backend.store.cache import Cache
from hoi_backend.store.database import SQLITE_FILE, Database, migrate
from hoi_backend.store.files import Files
from hoi_backend.store.moving import copy_to_postgresql
from hoi_backend.store.tables import Base
from hoi_backend.store.trace import Trace
from simulated_editor import CONFIG

EVIDENCE = synthetic.evidence()


@pytest.mark.parametrize("remote", [False, True], ids=["folder", "fsspec"])
def test_the_cache_keeps_under_its_cap_and_evicts_only_its_oldest_evidence(tmp_path, remote):
    settings = Settings(home=tmp_path, storage=f"memory:/{tmp_path}" if remote else None, cache_bytes=10**6)
    cache, files = Cache(settings), Files(settings)
    others = ["projects/1/gallery", "projects/1/revision-1", "cache/words-1/a"]
    for name in others:
        files.write(name, bytes(10**6))
    names = [f"video-{number:03}" for number in range(2 * 10**6 // len(EVIDENCE.to_bytes()))]
    for name in names:
        cache.put_evidence(name, EVIDENCE)
        assert cache.kept_evidence("1", names[0]) and cache.size() <= 10**6
    assert [bool(cache.evidence(name)) for name in (names[0], names[-1])] == [False, True]
    assert cache.size() > 0.7 * 10**6 and all(map(files.exists, others))


def test_a_full_disk_costs_old_evidence_first_and_then_only_a_wait(backend, monkeypatch, clock):
    backend.predict(task(1), task(2))
    backend.worker.work()
    cache, write = backend.analyst.cache, LocalFileSystem.pipe_file
    room = cache.size()

    def limited(system, path, content):
        write(system, path, content[:10])
        if cache.size() - 10 + len(content) > room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(system, path, content)

    monkeypatch.setattr(LocalFileSystem, "pipe_file", limited)
    outcomes = []
    for number, room in ((3, room), (4, 0), (5, 10**9)):  # noqa: B007, B020
        backend.predict(task(number))
        backend.worker.work()
        outcomes.append(backend.job(number).cause)
    assert (outcomes, list(backend.settings.home.rglob("*.partial"))) == ([None, "disk_full", None], [])
    clock(60)
    backend.worker.work()
    assert backend.predict(task(4))[0]["result"]


def test_the_cache_gives_way_when_a_download_finds_their_disk_full(backend, monkeypatch, clock):
    backend.predict(task(1), task(2))
    backend.worker.work()
    full = backend.analyst.cache.size()

    def fetch(*_):
        if backend.analyst.cache.size() >= full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(MediaFetcher, "fetch", fetch)
    backend.predict(task(3))
    for expected in ("disk_full", None):
        backend.worker.work()
        assert backend.job(3).cause == expected
        clock(60)


def test_the_migrations_build_the_tables_that_the_code_uses(machines):
    with machines[0].workspace.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.fixture
def first_release(tmp_path):
    """A HOI_HOME that the first release left in mid-job."""
    (home := tmp_path / "old").mkdir()
    job = {"project": PROJECT, "task_id": 1, "source": "/data/upload/1/1.mp4", "task": task(1), "state": "running"}
    rows = {
        "projects": {"key": PROJECT, "label_config": CONFIG, "revision": 0, "learning_note": "kept"},
        "jobs": job | dict.fromkeys(["priority", "crashes", "progress", "queued_at", "touched_at", "deliver_at"], 0),
        "trace": {"project": PROJECT, "at": 1, "kind": "refresh", "revision": 0, "content": {"asked": "é"}},
    }
    with create_engine(f"sqlite:///{home / SQLITE_FILE}").begin() as connection:
        migrate(connection, "1")
        (schema := MetaData()).reflect(connection)
        for name, row in rows.items():
            connection.execute(insert(schema.tables[name]), row)
    return home


@pytest.mark.parametrize("moved", [False, True], ids=["in place", "copied to PostgreSQL"])
def test_the_first_releases_database_opens_whole_and_its_job_goes_on(first_release, backend, request, moved):
    url = request.getfixturevalue("postgresql_url") if moved else None
    if moved:
        assert copy_to_postgresql(Settings(home=first_release, database_url=url)) == 3
        with pytest.raises(SettingsError, match="already has projects"):
            copy_to_postgresql(Settings(home=first_release, database_url=url))
    upgraded = FakeBackend(first_release, database_url=url)
    upgraded.workspace.queue.release_abandoned()
    upgraded.worker.work()
    assert upgraded.predict(task(1))[0]["result"]
    entries = list(Trace(upgraded.workspace.database, PROJECT).entries())
    assert ([entry.kind for entry in entries], entries[0].content) == (["refresh", "prediction"], {"asked": "é"})
    assert upgraded.workspace.projects.get(PROJECT).learning_note == "kept"


def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    with pytest.raises(DatabaseError, match="HOI_DATABASE_URL") as raised:
        Database(Settings(database_url=f"postgresql://hoi:secret@/hoi?host={tmp_path}"))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("url", ["mysql://hoi:secret@db/hoi", "postgresql://hoi:secret/word@db/hoi"])
def test_an_unusable_database_address_is_refused_without_its_password(url):
    with pytest.raises(SettingsError, match="database_url") as raised:
        load_settings(database_url=url)
    assert "secret" not in str(raised.value)

import os
import time
import uuid
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from clips import awkward_clips
from fake_backend import FakeBackend
from hoi_backend.labelstudio.media import MediaFetcher
from local_services import postgresql
from sample_video import sample_video

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

DATA = Path(os.environ.get("HOI_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    """No test may reach the developer's own Label Studio or HOI_HOME."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("HOI_", "LABEL_STUDIO_"))]:
            patch.delenv(name)
        patch.setenv("HOI_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("HOI_HAND_MODELS", "~/.cache/label-studio-hoi/hand-models")
        yield


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("needs the evaluation data; set HOI_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def cup():
    """A right hand turns a black flask in front of a white wall."""
    return sample_video()


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return awkward_clips(tmp_path_factory.mktemp("awkward"))


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setattr(MediaFetcher, "fetch", lambda *_: None)
    return FakeBackend(tmp_path / "home")


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory):
    with postgresql(tmp_path_factory.mktemp("postgresql")) as server:
        yield server


@pytest.fixture
def postgresql_url(postgresql_server):
    """Of an empty database."""
    url, name = postgresql_server[1], f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return url.replace("/postgres?", f"/{name}?")


@pytest.fixture(params=["sqlite", "postgresql"])
def machines(request, tmp_path, monkeypatch):
    """Two backends on one database and one storage."""
    monkeypatch.setattr(MediaFetcher, "fetch", lambda *_: None)
    url = request.getfixturevalue("postgresql_url") if request.param == "postgresql" else None
    shared = {"database_url": url, "storage": str(tmp_path / "storage")}
    both = [FakeBackend(tmp_path / (name if url else "home"), name, **shared) for name in ("first", "second")]
    yield both
    for machine in both:
        machine.workspace.database.engine.dispose()


@pytest.fixture
def clock(monkeypatch):
    """Call it with the seconds that are to pass."""
    real, ahead = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(ahead))
    return ahead.append

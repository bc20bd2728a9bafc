import threading
import time
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from editor_model import Editor
from fake_backend import PROJECT, FakeBackend, task
from hoi_backend import service, supervisor
from hoi_backend.errors import LabelStudioError
from hoi_backend.jobs import courier
from hoi_backend.labelstudio.writing import Writer
from hoi_backend.settings import Settings
from hoi_backend.store.tables import Base
from hoi_models.errors import HoiError
from simulated_editor import CONFIG


@pytest.fixture
def opened(backend):
    backend.predict(task(1))
    backend.worker.work()
    return Editor(backend.predict(task(1))[0]["result"])


def test_setup_versions_and_predictions_agree_on_one_version(backend, opened):
    version = backend.http.post("/setup", json={"project": PROJECT, "schema": CONFIG}).json["model_version"]
    assert backend.http.get("/versions").json == {"versions": [version]}
    assert backend.predict(task(1))[0]["model_version"] == version


def test_what_is_not_ready_is_never_an_empty_prediction(backend):
    assert backend.predict(task(1)) == []
    backend.worker.work()
    ready, waiting = backend.predict(task(1), task(2))
    assert ready["result"] and waiting == []


def test_a_request_waits_for_the_worker(tmp_path, backend):
    patient, answers = FakeBackend(tmp_path / "patient", predict_wait=60), []
    caller = threading.Thread(target=lambda: answers.extend(patient.predict(task(1))))
    caller.start()
    while caller.is_alive():
        patient.worker.work()
    assert answers[0]["result"]
    assert patient.job(1).deliver_at is None


def test_a_bad_task_fails_alone_and_by_name(backend):
    tasks = task(1, "broken"), {"id": 2, "data": {"image": "a.png"}}, task(3)
    backend.predict(*tasks)
    backend.worker.work()
    assert [backend.job(number).cause for number in (1, 2, 3)] == ["not_a_video", "no_video_in_task", None]
    assert [bool(answer) for answer in backend.predict(*tasks)] == [False, False, True]


def test_repeated_requests_and_a_new_ontology_analyse_a_video_once(backend, opened):
    edited = CONFIG.replace("pour", "tip")
    assert backend.predict(task(1), config=edited) == backend.predict(task(1), config=edited) == []
    backend.worker.work()
    assert Editor(backend.predict(task(1), config=edited)[0]["result"]).ids("Event")
    assert backend.analyst.analysed == ["1.mp4"]


def test_a_task_that_points_at_another_video_is_analysed_again(backend, opened):
    assert backend.predict(task(1, "other")) == []
    backend.worker.work()
    assert backend.analyst.analysed == ["1.mp4", "other.mp4"]


def test_an_open_editor_goes_ahead_of_bulk_work(backend):
    backend.predict(task(1), task(2))
    backend.analyst.meanwhile = lambda: backend.analyst.analysed or backend.predict(task(3))
    backend.worker.work()
    assert backend.analyst.analysed == ["3.mp4", "1.mp4", "2.mp4"]


def test_a_late_prediction_is_posted_once_and_outlasts_an_outage(backend, monkeypatch):
    posted, outages = [], [LabelStudioError("down", "label_studio_unreachable")]

    def add(task_id, prediction):
        if outages:
            raise outages.pop()
        posted.append((task_id, bool(prediction["result"])))

    monkeypatch.setattr(courier, "client_for", lambda *_: SimpleNamespace(add_prediction_once=add))
    monkeypatch.setattr(courier, "RETRY_SECONDS", 0)
    monkeypatch.setattr(service, "HANDOVER_SECONDS", 0)
    backend.predict(task(1))
    backend.worker.work()
    for _ in range(3):
        courier.deliver_owed(backend.workspace)
    assert (posted, backend.job(1).cause) == ([(1, True)], None)


def test_a_video_that_crashes_the_worker_twice_fails_alone(backend):
    queue = backend.workspace.queue
    backend.predict(task(1), task(2))
    for _ in range(2):
        assert queue.claim().task_id == 1
        queue.recover(HoiError("the worker died", "worker_crashed"))
    assert (backend.job(1).cause, queue.claim().task_id) == ("worker_crashed", 2)


def test_the_empty_context_that_submit_sends_changes_nothing(backend, opened):
    assert backend.predict(task(1), context={"result": []})[0]["result"] == []


def test_a_refresh_before_the_analysis_says_so(backend):
    editor = Editor([])
    editor.set(drawn := editor.draw("Event", 31, 90), "ask", "refresh")
    editor.apply(backend.predict(task(1), context={"result": editor.save()})[0]["result"])
    assert editor.values(drawn) == {"span": (31, 90)}
    assert "Refresh again" in editor.meta(drawn)["text"][0]


def test_a_reply_that_breaks_a_lock_is_withheld_and_shows_in_the_status(backend, opened, monkeypatch):
    values = Writer.values
    monkeypatch.setattr(Writer, "values", lambda *arguments: values(*arguments) | {"verb": ["take"]})
    opened.set("e1", "verb", "pour")
    assert backend.predict(task(1), context={"result": opened.save("Event")})[0]["result"] == []
    assert backend.job(1).cause == "lock_violation"


def test_a_slow_reply_is_withheld(backend, opened, monkeypatch):
    opened.set("e1", "ask", "refresh")
    assert backend.predict(task(1), context={"result": opened.save("Event")})[0]["result"]
    monkeypatch.setattr(service, "time", SimpleNamespace(monotonic=iter([0, 10]).__next__, time=time.time))
    assert backend.predict(task(1), context={"result": opened.save("Event")})[0]["result"] == []


def test_basic_auth_guards_all_but_the_webhook(tmp_path):
    http = FakeBackend(tmp_path, basic_auth_user="team", basic_auth_password="pässword").http
    assert [http.get("/health", auth=given).status_code for given in (None, ("team", "x"))] == [401, 401]
    assert http.get("/health", auth=("team", "pässword")).status_code == 200
    assert http.post("/predict", json={}).status_code == 401
    assert http.post("/webhook", json={}).status_code == 200


def test_a_bad_request_says_why_in_the_status_line(backend):
    assert "no <Video" in backend.http.post("/setup", json={"project": PROJECT, "schema": "<View/>"}).status
    assert "tasks: Field required" in backend.http.post("/predict", json={}).status
    assert backend.http.post("/predict", data="{}").status_code == 415


def test_the_migrations_build_the_tables_that_the_code_uses(backend):
    with backend.workspace.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_listening_beyond_loopback_needs_a_password(monkeypatch):
    monkeypatch.setattr(supervisor, "_supervise", lambda settings: pytest.fail("it would have listened"))
    with pytest.raises(HoiError, match="needs HOI_BASIC_AUTH_USER"):
        supervisor.serve(Settings(host="0.0.0.0"))

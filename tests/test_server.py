import json
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from editor_model import Editor
from fake_backend import PROJECT, FakeBackend, task
from hoi_backend import logs, server, service, supervisor
from hoi_backend.jobs.connection import client_for
from hoi_backend.labelstudio.protocol import MAX_RESULTS
from hoi_backend.labelstudio.request_json import RequestParser
from hoi_backend.labelstudio.writing import Writer
from hoi_backend.settings import Settings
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
    monkeypatch.setattr(service, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 10, time=time.time))
    assert backend.predict(task(1), context={"result": opened.save("Event")})[0]["result"] == []


def test_basic_auth_guards_all_but_the_webhook(tmp_path):
    http = FakeBackend(tmp_path, basic_auth_user="team", basic_auth_password="pässword").http
    assert [http.get("/health", auth=given).status_code for given in (None, ("team", "x"))] == [401, 401]
    assert http.get("/health", auth=("team", "pässword")).status_code == 200
    assert http.post("/predict", json={}).status_code == http.get("/metrics").status_code == 401
    assert http.post("/webhook", json={}).status_code == 200


def test_a_bad_request_says_why_in_the_status_line(backend):
    assert "no <Video" in backend.http.post("/setup", json={"project": PROJECT, "schema": "<View/>"}).status
    assert "tasks: Field required" in backend.http.post("/predict", json={}).status
    assert backend.http.post("/predict", data="{}").status_code == 415


def test_a_webhooks_body_is_never_taken_as_data(backend, opened):
    forged = {"project": {"id": 1, "label_config": "<View/>"}, "tasks": [task(7)], "task": task(7)}
    for action in ("TASKS_CREATED", "ANNOTATION_CREATED", "PROJECT_UPDATED"):
        assert backend.http.post("/webhook", json=forged | {"action": action}).status_code == 200
    backend.worker.work()
    assert (backend.analyst.analysed, backend.workspace.projects.get(PROJECT).label_config) == (["1.mp4"], CONFIG)


def test_requests_past_the_limits_are_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "MAX_REQUEST_BYTES", 1000)
    monkeypatch.setattr(server, "MAX_WEBHOOK_BYTES", 10)
    monkeypatch.setattr(service.Service, "notice", lambda *_: pytest.fail("it was read"))
    http = FakeBackend(tmp_path).http
    assert http.post("/predict", json={"label_config": "x" * 1000}).status_code == 413
    assert http.post("/webhook", json={"action": "START_TRAINING"}).status_code == 200


def test_too_many_regions_are_refused(backend):
    body = {"tasks": [task(1)], "project": PROJECT, "label_config": CONFIG}
    answer = backend.http.post("/predict", json=body | {"params": {"context": {"result": [{}] * (MAX_RESULTS + 1)}}})
    assert f"at most {MAX_RESULTS}" in answer.status


def test_the_web_process_loads_no_model_and_no_cuda():
    check = "import sys, hoi_backend.web, hoi_backend.jobs.foreman; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_metrics_count_requests_tasks_and_causes(backend):
    backend.predict(task(1), task(2, "broken"))
    backend.worker.work()
    backend.http.get("/anyone's text")
    families = text_string_to_metric_families(backend.http.get("/metrics").text)
    samples = {(s.name, *map(s.labels.get, sorted(s.labels))): s.value for family in families for s in family.samples}
    assert samples["hoi_tasks", "1", "failed"] == samples["hoi_troubled_tasks", "not_a_video", "1"] == 1
    assert samples["hoi_request_seconds_count", "predict", "200"] == 1
    assert samples["hoi_request_seconds_count", "other", "404"] == 1


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_logs_have_fields_and_no_secrets(log_format, capsys, monkeypatch):
    secrets = {"label_studio_api_key": "the-token", "database_url": "postgresql://hoi:data%40base@db/hoi"}
    monkeypatch.setattr(logs.log, "handlers", [logs.log_handler(Settings(log_format=log_format, **secrets))])
    said = "the-token data@base https://u:word@host/a.mp4?Signature=signed Bearer eyJa.payload.mac"
    logs.log_failure("not analysed\nERROR forged", ValueError(said), PROJECT, 7)
    logged = capsys.readouterr().err
    assert not [secret for secret in ("the-token", "data@base", "word", "signed", "payload") if secret in logged]
    assert "host/a.mp4" in logged and "\nERROR forged" not in logged
    if log_format == "json":
        assert json.loads(logged).items() >= {"level": "WARNING", "task": 7, "cause": "internal_error"}.items()
    else:
        assert f"project={PROJECT} task=7 cause=internal_error" in logged


def test_listening_beyond_loopback_needs_a_password(monkeypatch):
    monkeypatch.setattr(supervisor, "supervise", lambda *_, **__: pytest.fail("it would have listened"))
    with pytest.raises(HoiError, match="needs HOI_BASIC_AUTH_USER"):
        supervisor.serve(Settings(host="0.0.0.0"), [])


def test_the_configured_address_wins_over_the_one_that_label_studio_gives(tmp_path):
    for number, (configured, expected) in enumerate([("http://studio:8080",) * 2, (None, "http://localhost:8080")]):
        own = FakeBackend(tmp_path / str(number), label_studio_url=configured)
        told = {"project": PROJECT, "schema": CONFIG, "hostname": "http://localhost:8080", "access_token": "legacy"}
        own.http.post("/setup", json=told)
        assert client_for(own.settings, own.workspace.projects.get(PROJECT)).url == expected


def test_remembered_results_parse_as_plain_json_does_and_no_refresh_changes_them(backend, monkeypatch):
    parsed, parse = [], RequestParser.__call__
    monkeypatch.setattr(
        RequestParser, "__call__", lambda self, body: parsed.append((body, parse(self, body))) or parsed[-1][1]
    )
    backend.predict(task(1))
    backend.worker.work()
    editor = Editor(backend.predict(task(1))[0]["result"])
    editor.head("e1")["theirs"] = {"kept": [1.5, None]}
    for command in ("accept", "unlock all", "hold", "accept all"):
        editor.set("e1", "ask", command)
        saved = task(1, drafts=[{"result": editor.save()}])
        editor.apply(backend.predict(saved, context={"result": editor.save("Event")})[0]["result"])
    assert (editor.get("e1", "verb"), editor.head("e1")["theirs"]) == ("hold", {"kept": [1.5, None]})
    drafts = [[own["tasks"][0]["drafts"][0]["result"] for own in (json.loads(body), ours)] for body, ours in parsed[2:]]
    assert [plain == ours for plain, ours in drafts] == [True] * 4
    assert drafts[0][1][0] is drafts[1][1][0]


@pytest.mark.parametrize("result", [None, {}, []])
def test_another_models_empty_prediction_does_no_harm(backend, result):
    backend.predict(task(1))
    backend.worker.work()
    assert backend.predict(task(1, predictions=[{"result": result}, 7], drafts=None))[0]["result"]

"""The model class for `label-studio-ml`."""

import importlib.util
import sys
import time
from types import SimpleNamespace

import httpx
import pytest
from flask import Flask, request

from editor_model import Editor
from fake_backend import PROJECT, FakeBackend, task
from local_services import wait_until
from servers import LAUNCHER_SCRIPT, launcher, served
from simulated_editor import CONFIG

SETUP = {"project": PROJECT, "schema": CONFIG}
PREDICT = {"project": PROJECT, "label_config": CONFIG, "tasks": [task(1)], "params": {"context": None}}
TRAIN = {"action": "START_TRAINING", "project": {"id": 1}}


def converse(post, backend):
    """`post` takes a route and a body, and returns the reply's JSON."""
    assert post("/setup", SETUP) == {"model_version": "hoi"}
    assert post("/predict", PREDICT)["results"] == []
    backend.worker.work()
    editor = Editor(post("/predict", PREDICT)["results"][0]["result"])
    editor.set("e1", "ask", "pour")
    editor.apply(
        post("/predict", PREDICT | {"params": {"context": {"result": editor.save("Event")}}})["results"][0]["result"]
    )
    assert editor.get("e1", "verb") == "pour"
    assert backend.workspace.projects.get(PROJECT).learn_at > time.time()
    post("/webhook", TRAIN)
    wait_until(backend.workspace.projects.learning.due, "the webhook", 60)
    assert post("/setup", SETUP) == {"model_version": "hoi"}


def test_release_1_passes_everything_on_with_the_callers_credentials(backend, tmp_path):
    guarded = FakeBackend(tmp_path / "guarded", basic_auth_user="team", basic_auth_password="word")
    with (
        served(guarded.http.application) as service,
        launcher(tmp_path, service) as url,
        httpx.Client(base_url=url, trust_env=False) as http,
    ):
        converse(lambda route, body: http.post(route, json=body, auth=("team", "word")).json(), guarded)
        assert [http.post(route, json=body).is_error for route, body in (("/setup", SETUP), ("/predict", PREDICT))] == [
            True
        ] * 2


@pytest.fixture
def second_interface(backend, monkeypatch):
    """2.x is not released, so this stands in for how it calls a model: a new object for each request."""

    class Base:
        def __init__(self, project_id=None, label_config=None):
            self.project_id = project_id

    monkeypatch.setitem(sys.modules, "label_studio_ml.model", SimpleNamespace(LabelStudioMLBase=Base))
    app, spec = Flask(__name__), importlib.util.spec_from_file_location("hoi_model", LAUNCHER_SCRIPT)
    app.testing, module = True, importlib.util.module_from_spec(spec)

    @app.post("/<route>")
    def call(route):
        body, model = request.json, module.HoiModel(project_id="1", label_config=CONFIG)
        if route == "predict":
            return {"results": model.predict(body["tasks"], context=body["params"].pop("context"))}
        return model.fit(body.pop("action"), body) if route == "webhook" else {"model_version": "0.0.1"}

    with served(backend.http.application) as service:
        monkeypatch.setenv("HOI_SERVICE_URL", service)
        spec.loader.exec_module(module)
        yield app.test_client()


def test_the_interface_of_2_passes_everything_on(backend, second_interface):
    converse(lambda route, body: second_interface.post(route, json=body).json, backend)


def test_it_does_not_open_an_unguarded_service_to_other_machines(second_interface):
    with pytest.raises(PermissionError, match="HOI_BASIC_AUTH_USER"):
        second_interface.post("/predict", json=PREDICT, environ_base={"REMOTE_ADDR": "192.0.2.1"})

"""The commands and the worker against real Label Studio."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import httpx
import pytest

import synthetic
from hoi_backend.doctor.findings import Level
from hoi_backend.doctor.studio import check_connection, check_studio
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.connecting import connect_backend, webhook_to
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.labelstudio.project_setup import VideoAdder, create_project
from hoi_backend.ontologies import load_ontology
from hoi_backend.settings import Settings
from hoi_backend.store.cache import Cache
from hoi_backend.workspace import Workspace
from hoi_models.events.model import EventModel
from hoi_models.learning.model_file import TrainedModel
from hoi_models.video import content_hash, probe
from local_services import HOI, backend, children, free_port, wait_until
from servers import launcher, recording_server
from simulated_editor import CONFIG, drawn_annotation


def seen(video):
    return replace(synthetic.evidence(1), video=probe(video))


def test_uploads_and_local_files_are_preannotated_once_and_a_bad_one_fails_alone(stack, awkward):
    (folder := stack.folder / "local videos").mkdir()
    shutil.copy(awkward["av1"], folder / "take 1.mp4")
    (folder / "broken.mp4").write_text("not a video")
    project, api = stack.project(awkward["rotated"]), stack.client.api
    assert "0 added, 1 already there" in stack.hoi("add", awkward["rotated"], "--project", project)
    api.import_storage.local.create(project=project, path=str(folder), title="videos")
    for name in ("take%201", "broken"):
        api.tasks.create(project=project, data={"video": f"/data/local-files/?d=local%20videos/{name}.mp4"})
    assert "2 pre-annotated, 1 failed" in stack.hoi("preannotate", "--project", project, succeeds=False)
    assert "0 pre-annotated, 1 failed" in stack.hoi("preannotate", "--project", project, succeeds=False)
    assert [len(task.predictions) for task in stack.client.tasks(project)] == [1, 1, 0]
    assert "not_a_video: broken.mp4" in stack.hoi("status", "--project", project)


def test_a_legacy_token_fetches_media_too(stack, awkward, tmp_path):
    address = stack.client.upload(stack.project(), awkward["plain"], "plain.mp4")
    MediaFetcher(Settings(), Client(stack.client.url, stack.legacy_token)).fetch(
        address, 0, tmp_path / "v", lambda: None
    )
    assert (tmp_path / "v").read_bytes() == awkward["plain"].read_bytes()


def test_a_view_and_task_ids_choose_what_is_preannotated(stack, awkward):
    project, api = stack.project(), stack.client.api
    address = stack.client.upload(project, stack.seed(awkward["plain"], seen(awkward["plain"])), "plain.mp4")
    batches = ["100%25", "100%25", "b", "b"]
    ids = [api.tasks.create(project=project, data={"video": address, "batch": batch}).id for batch in batches]
    api.predictions.create(task=ids[0], result=[], model_version="choice")
    item = {"filter": "filter:tasks:data.batch", "operator": "equal", "type": "String", "value": "100%25"}
    view = api.views.create(project=project, data={"filters": {"conjunction": "and", "items": [item]}}).id
    assert "2 pre-annotated" in stack.hoi("preannotate", "--project", project, "--view", view)
    chosen = [word for number in (ids[0], ids[2], 10**9) for word in ("--task", number)]
    said = stack.hoi("preannotate", "--project", project, *chosen, succeeds=False)
    assert "1 pre-annotated" in said and f"task {10**9}: not_found" in said
    assert [len(stack.client.our_predictions(number)) for number in ids] == [1, 1, 1, 0]

    api.annotations.create(ids[1], result=api.predictions.list(task=ids[1])[0].result)
    assert re.search(
        rf"task {ids[1]}, annotation \d+: \d+ unreviewed", stack.hoi("status", "--project", project, "--unreviewed")
    )


def test_no_task_is_skipped_when_others_leave_the_listing(stack):
    project, api = stack.project(), stack.client.api
    ids = api.projects.import_tasks(project, request=[{"video": "a"}] * 7, return_task_ids=True).task_ids
    listed = set()
    for rows in stack.client.row_pages(project, size=2):
        listed |= {row.id for row in rows}
        api.tasks.delete(rows[0].id)
    assert listed == set(ids)


def test_addresses_and_long_recordings_are_added_once(stack, awkward):
    project, api = stack.project(), stack.client.api
    with recording_server(lambda path: awkward[path[1:-4]].read_bytes()) as (url, calls):
        assert "1 added" in stack.hoi("add", f"{url}/late_picture.mp4?signature=a", "--project", project)
        adder = VideoAdder(stack.client, project)
        assert [adder.add_address(Settings(), f"{url}/av1.mp4", link=True) for _ in range(2)] == [True, False]
    assert [call[2] for call in calls] == [None, None]
    uploaded, linked = (task.data for task in stack.client.tasks(project))
    assert (uploaded["name"], uploaded["video"][:13], linked["video"]) == (
        "late_picture.mp4",
        "/data/upload/",
        f"{url}/av1.mp4",
    )
    assert [uploaded[name] for name in ("fps", "width", "height", "duration", "lead_in")] == [30, 320, 180, 3, 0.5]

    assert "ffmpeg -i" in stack.hoi("add", awkward["variable"], "--split", 1, "--project", project)
    parts = list(stack.client.tasks(project))[2:]
    assert [task.data["original"]["offset"] for task in parts] == pytest.approx([0, 40 / 30, 2], abs=1e-5)
    api.tasks.delete(parts[1].id)
    assert [VideoAdder(stack.client, project, 2).add(awkward["variable"]) for _ in range(2)] == [True, False]
    assert list(stack.client.tasks(project))[-1].data["original"] == parts[1].data["original"]


def test_init_maps_and_connects_a_project_without_harming_it(stack):
    api, own = stack.client.api, CONFIG.replace('name="verb"', 'name="action"').replace("<Video", "<!-- ours --><Video")
    project = api.projects.create(title="Our own", label_config=own).id
    task = api.tasks.create(project=project, data={"video": "a.mp4", "fps": 30}).id
    result = json.loads(json.dumps(drawn_annotation(synthetic.habitual_events()[:1])).replace('"verb"', '"action"'))
    annotation = api.annotations.create(task, result=result).id
    connect = ["init", "--project", project, "--backend-url", stack.backend_url]
    assert "verb" not in stack.hoi(*connect)
    assert api.projects.get(project).label_config == own.strip()
    assert "verb (action)" in stack.hoi(*connect, "--map", "verb=action")
    assert api.projects.get(project).label_config.replace(' hoi-role="verb"', "") == own.strip()
    assert api.annotations.get(annotation).result == result


def test_init_starts_from_a_copy_of_another_projects_model(stack):
    source, workspace = stack.project(ontology="kitchen"), Workspace(Settings(home=stack.variables["HOI_HOME"]))
    copying = ["init", "--copy-model-from", source, "--backend-url", stack.backend_url]
    assert "no trained model" in stack.hoi(*copying, succeeds=False)
    key, label_config = stack.client.project(source)
    model = TrainedModel(EventModel.untrained(parse_config(label_config).ontology), workspace.settings.encoders, {}, {})
    workspace.revisions.publish(key, model, "", {})
    new_key, new_config = stack.client.project(int(stack.hoi(*copying).split()[0]))
    assert (new_config, workspace.revisions.current(new_key).to_bytes()) == (label_config, model.to_bytes())


def test_doctor_names_the_setting_behind_each_problem_and_init_repairs_the_connection(stack, awkward):
    project, api = stack.project(), stack.client.api
    VideoAdder(stack.client, project).add(awkward["plain"])

    def findings(token=stack.variables["LABEL_STUDIO_API_KEY"]):
        settings = Settings(label_studio_url=stack.client.url, label_studio_api_key=token)
        found = check_studio(settings, project, stack.backend_url)
        return " ".join(finding.text for finding in found if finding.level in (Level.WARNING, Level.PROBLEM))

    assert "reaches the backend" in stack.hoi("doctor", "--project", project, "--backend-url", stack.backend_url)
    assert findings() == ""
    assert "LABEL_STUDIO_API_KEY" in findings(None) and "--enable-legacy-api-token" in findings("0" * 40)
    api.webhooks.delete(webhook_to(stack.client, project, stack.backend_url)["id"])
    api.ml.update(api.ml.list(project=project)[0].id, project=project, url=stack.backend_url, is_interactive=False)
    api.projects.update(project, model_version="")
    assert all(words in findings() for words in ("no working webhook", "interactive", "prelabel"))
    connect_backend(stack.client, project, stack.backend_url, Settings())
    assert findings() == ""
    api.tasks.create(project=project, data={"video": stack.client.upload(project, awkward["plain"], "a.mp4")})
    api.tasks.create(project=project, data={"video": "/data/local-files/?d=uncovered/a.mp4"})
    assert "counts 24 frames" in findings() and "add a local storage" in findings()


@pytest.mark.parametrize("backend_status", [403, 400])
def test_doctor_recognises_both_of_label_studios_address_blocks(backend_status):
    answers = {"/api/ml/": ({}, backend_status), "/api/webhooks/": ({}, 403)}
    with recording_server(lambda path: answers.get(path, {"results": []})) as (url, _):
        found = list(check_studio(Settings(label_studio_url=url, label_studio_api_key="a"), None, url))[1]
    assert found.level is Level.PROBLEM and "USE_DEFAULT_BANNED_SUBNETS=false" in found.text


def test_new_tasks_and_predictions_that_were_not_ready_arrive_by_themselves(stack, awkward, tmp_path):
    project, api = stack.project(), stack.client.api
    address = stack.client.upload(project, awkward["plain"], "plain.mp4")
    opened, untouched = (api.tasks.create(project=project, data={"video": address}).id for _ in range(2))
    own = {"HOI_HOME": str(tmp_path / "hoi"), "HOI_PREDICT_WAIT": "0", "HOI_PICK_UP_NEW_TASKS": "true"}
    Cache(Settings(home=own["HOI_HOME"])).put_evidence(content_hash(awkward["plain"]), seen(awkward["plain"]))
    with backend(tmp_path, free_port(), **stack.variables | own | {"HOI_LEARN_EVERY": "3600"}) as url:
        connect_backend(stack.client, project, url, Settings())
        assert not api.tasks.get(opened).predictions  # opening it asks the backend
        wait_until(lambda: stack.client.our_predictions(opened), "the late prediction")
        new = api.tasks.create(project=project, data={"video": address}).id
        wait_until(lambda: stack.client.our_predictions(new), "the new task's prediction")
    assert not stack.client.our_predictions(untouched)
    findings = check_connection(stack.client, project, url)
    assert any("cannot use the backend" in finding.text for finding in findings)


def test_the_released_launcher_serves_label_studio_one_prediction(stack, awkward, tmp_path):
    with launcher(tmp_path, stack.backend_url) as url:
        project = create_project(stack.client, "Launched", load_ontology("everyday"), url, Settings())
        VideoAdder(stack.client, project).add(stack.seed(awkward["plain"], seen(awkward["plain"])))
        for _ in range(2):
            action = {"id": "retrieve_tasks_predictions", "project": project}
            stack.client.call(
                "POST", "api/dm/actions/", params=action, json={"selectedItems": {"all": True, "excluded": []}}
            )
        (task,) = stack.client.tasks(project)
        wait_until(lambda: stack.client.our_predictions(task.id), "the prediction")
    assert [bool(prediction.result) for prediction in stack.client.api.predictions.list(task=task.id)] == [True]


def test_init_leaves_nothing_behind_when_the_backend_is_not_there(stack):
    count = len(list(stack.client.api.projects.list()))
    assert "hoi serve" in stack.hoi("init", "--backend-url", f"http://127.0.0.1:{free_port()}", succeeds=False)
    assert len(list(stack.client.api.projects.list())) == count


def test_a_dead_worker_is_replaced_and_ctrl_c_leaves_no_process(tmp_path):
    port = free_port()
    server = subprocess.Popen([*HOI, "serve", "--port", str(port)], env=os.environ | {"HOI_HOME": str(tmp_path)})
    try:
        while not (first := children(server, "worker_process")):
            time.sleep(0.1)
        os.kill(first[0], signal.SIGKILL)
        while len(second := children(server, "hoi_backend")) < 2 or first[0] in second:
            time.sleep(0.1)
        assert httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).json() == {"status": "UP"}
    finally:
        server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    for child in second:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)

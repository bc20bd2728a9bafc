"""The commands and the worker against real Label Studio."""

import os
import shutil
import signal
import subprocess
import time

import httpx
import pytest

from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.settings import Settings
from local_services import HOI, backend, free_port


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


def test_a_prediction_that_was_not_ready_arrives_by_itself(stack, awkward, tmp_path):
    variables = stack.variables | {"HOI_HOME": str(tmp_path / "hoi"), "HOI_PREDICT_WAIT": "0"}
    with backend(tmp_path, free_port(), **variables) as url:
        project, api = int(stack.hoi("init", "--backend-url", url).split()[0]), stack.client.api
        stack.hoi("add", awkward["plain"], "--project", project)
        (task,) = stack.client.tasks(project)
        assert not api.tasks.get(task.id).predictions  # opening it asks the backend
        while not api.predictions.list(task=task.id):
            time.sleep(0.5)


def test_init_leaves_nothing_behind_when_the_backend_is_not_there(stack):
    count = len(list(stack.client.api.projects.list()))
    assert "hoi serve" in stack.hoi("init", "--backend-url", f"http://127.0.0.1:{free_port()}", succeeds=False)
    assert len(list(stack.client.api.projects.list())) == count


def children(process):
    return subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True, check=False).stdout.split()


def test_a_dead_worker_is_replaced_and_ctrl_c_leaves_no_process(tmp_path):
    port = free_port()
    server = subprocess.Popen([*HOI, "serve", "--port", str(port)], env=os.environ | {"HOI_HOME": str(tmp_path)})
    try:
        while len(first := children(server)) < 2:
            time.sleep(0.1)
        os.kill(int(first[-1]), signal.SIGKILL)
        while len(second := children(server)) < 2 or second == first:
            time.sleep(0.1)
        assert httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).json() == {"status": "UP"}
    finally:
        server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    for child in second:
        with pytest.raises(ProcessLookupError):
            os.kill(int(child), 0)

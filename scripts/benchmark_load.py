"""The backend under load, against real Label Studio: `python scripts/benchmark_load.py [PART ...]`."""

import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import httpx
import numpy as np
import typer
from pydantic_core import to_json

from benchmark_requests import timed
from editor_model import Editor
from hoi_backend.labelstudio.project_setup import VideoAdder
from hoi_backend.store.progress import Stage
from local_deployment import SMALLEST_SIZES, Deployment, Runner, Studio, own_studio, tiny_videos
from local_services import wait_until
from sample_video import sample_video

ANNOTATORS, EVENTS, LOAD_SECONDS, THINKING_SECONDS = 20, 50, 40.0, 1.0
COLD_TASKS = 500
QUEUED_TASKS = (1000, 10_000)


class Part(StrEnum):
    HEALTH = "health"
    QUEUEING = "queueing"
    RETRIEVAL = "retrieval"


def refresh_request(deployment: Deployment, http: httpx.Client, project: int) -> bytes:
    """Of the sample video with enough drawn events, each completed by an earlier refresh."""
    client = deployment.client
    VideoAdder(client, project).add(sample_video())
    newest = next(client.row_pages(project))[-1]
    deployment.command("preannotate", "--project", project, "--task", newest.id).communicate()
    (task,), (key, config) = client.tasks_by_id(project, [newest.id]), client.project(project)
    editor = Editor(task.predictions[0].result, task.data["fps"])
    for number in range(EVENTS - len(editor.ids("Event"))):
        editor.draw("Event", 1 + 4 * number, 4 + 4 * number)

    def request() -> bytes:
        editor.set(editor.ids("Event")[0], "ask", "refresh")
        content = task.model_dump() | {"drafts": [{"result": editor.save()}]}
        context = {"context": {"result": editor.save("Event")}}
        return to_json({"project": key, "label_config": config, "tasks": [content], "params": context})

    editor.apply(http.post("/predict", content=request()).json()["results"][0]["result"])
    return request()


def health(deployment: Deployment) -> None:
    """With the backbones at their usual sizes."""
    project, _ = deployment.project(tiny_videos(deployment.studio.root / "health-videos", 150))
    connect = partial(httpx.Client, base_url=deployment.url, headers={"content-type": "application/json"}, timeout=60)
    with connect() as http:
        content = refresh_request(deployment, http, project)
    deployment.command("preannotate", "--project", project, "--no-wait").communicate()
    refreshes, answered, checks, ends = [], Counter[bool](), [], time.monotonic() + LOAD_SECONDS

    def annotate() -> None:
        with connect() as http:
            while time.monotonic() < ends:
                reply = http.post("/predict", content=content).raise_for_status()
                refreshes.append(1000 * reply.elapsed.total_seconds())
                answered[bool(reply.json()["results"][0]["result"])] += 1
                time.sleep(THINKING_SECONDS)

    annotators = [threading.Thread(target=annotate) for _ in range(ANNOTATORS)]
    for annotator in annotators:
        annotator.start()
    with connect(limits=httpx.Limits(max_keepalive_connections=0)) as http:  # Label Studio connects anew each time
        while time.monotonic() < ends:
            checks.append(1000 * timed(lambda: http.get("/health").raise_for_status()))
            time.sleep(0.03)
    for annotator in annotators:
        annotator.join()
    done, left = (deployment.count(project, stage) for stage in (Stage.DONE, Stage.QUEUED))
    print(
        f"/health, {len(checks)} times: median {np.median(checks):.0f} ms, p99 {np.percentile(checks, 99):.0f} ms, "
        f"worst {max(checks):.0f} ms. Meanwhile {len(refreshes)} refreshes of {len(content) / 1e6:.1f} MB (median "
        f"{np.median(refreshes):.0f} ms, {answered[False]} withheld), and {done} videos analysed with {left} to go"
    )


def queueing(deployment: Deployment) -> None:
    (video,) = tiny_videos(deployment.studio.root / "queueing-videos", 1)
    projects = [deployment.project([video] * count)[0] for count in QUEUED_TASKS]
    for program in deployment.supervisors:
        program.stop()
    for project in projects:
        started, command = time.monotonic(), deployment.command("preannotate", "--project", project, "--no-wait")
        peaks = []
        while command.poll() is None:  # `ru_maxrss` would count this script's own peak, from before the exec
            peaks += re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{command.pid}/status").read_text())
            time.sleep(0.01)
        said, seconds = command.communicate()[0].strip(), time.monotonic() - started
        print(f"{said} in {seconds:.1f} s; peak memory {int(peaks[-1]) / 1024:.0f} MB")


def retrieval(deployment: Deployment) -> None:
    project, _ = deployment.project(tiny_videos(deployment.studio.root / "retrieval-videos", COLD_TASKS))

    def predictions() -> Counter[int]:
        return Counter(row.total_predictions for rows in deployment.client.row_pages(project) for row in rows)

    started, action = time.monotonic(), {"id": "retrieve_tasks_predictions", "project": project}
    deployment.client.call(
        "POST", "api/dm/actions/", params=action, json={"selectedItems": {"all": True, "excluded": []}}
    )
    print(
        f"Retrieve predictions answered in {time.monotonic() - started:.0f} s with {predictions()[1]} of {COLD_TASKS}"
    )
    wait_until(lambda: deployment.count(project, Stage.DONE, Stage.FAILED) == COLD_TASKS, "all tasks", 3600)
    print(f"after {time.monotonic() - started:.0f} s, tasks by their number of predictions: {dict(predictions())}")


def measure(part: Part, studio: Studio, runner: Runner) -> None:
    (folder := studio.root / part).mkdir()
    variables = {"HOI_PICK_UP_NEW_TASKS": "false"} | ({} if part is Part.HEALTH else SMALLEST_SIZES)
    with ExitStack() as stack:
        deployment = Deployment(stack, folder, studio, runner, **variables)
        {Part.HEALTH: health, Part.QUEUEING: queueing, Part.RETRIEVAL: retrieval}[part](deployment)


def main(parts: Annotated[list[Part] | None, typer.Argument()] = None, runner: Runner = Runner.LOCAL) -> None:
    with tempfile.TemporaryDirectory() as folder, own_studio(Path(folder)) as studio:
        for part in parts or Part:
            measure(part, studio, runner)


if __name__ == "__main__":
    typer.run(main)

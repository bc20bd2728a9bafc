"""A bulk run under faults, against real Label Studio: `python scripts/fault_run.py --runner rq`.

It exits with 1 unless every good task ends with one prediction, every bad one with its cause, and no annotation or
trace row is lost. A simulated annotator submits before each fault.
"""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from hoi_backend.labelstudio.client import Client
from hoi_backend.store.progress import Progress, Stage
from hoi_backend.store.tables import JobState
from hoi_backend.store.trace import Trace
from local_deployment import LOGIN, SMALLEST_SIZES, Deployment, Runner, own_studio, tiny_videos
from local_services import children, wait_until

OUTAGE_SECONDS = 5.0
BAD_EVERY = 10
LARGEST_SMALL_DISK = 10**9
Fault = Callable[["FaultRun"], None]
# How to spoil a file, by the cause that its task must then have.
DAMAGE: dict[str, Callable[[Path], object]] = {
    "truncated_video": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3]),
    "not_a_video": lambda path: path.write_text("#EXTM3U\n#EXTINF:1,\n1.mp4\n#EXT-X-ENDLIST\n"),
    "empty_file": lambda path: path.write_bytes(b""),
    "media_unavailable": lambda path: path.unlink(),
}


class FaultRun:
    def __init__(self, deployment: Deployment, count: int) -> None:
        self.deployment, self.workspace = deployment, deployment.workspace
        videos = tiny_videos(deployment.studio.root / f"videos-{deployment.folder.name}", count)
        causes = {at: list(DAMAGE)[at // BAD_EVERY % len(DAMAGE)] for at in range(2, count, BAD_EVERY)}
        for at, cause in causes.items():
            DAMAGE[cause](videos[at])
        self.project, self.tasks = deployment.project(videos)
        self.key = deployment.client.project(self.project)[0]
        self.bad = {self.tasks[at]: cause for at, cause in causes.items()}
        self.annotations: dict[int, tuple[int, Any]] = {}  # by task: the id and the result
        self.rows: dict[int, Any] = {}

    def run(self, faults: list[Fault]) -> list[str]:
        """What went wrong. The faults are spread over the first two thirds of the tasks."""
        print(self.deployment.command("preannotate", "--project", self.project, "--no-wait").communicate()[0].strip())
        for number, fault in enumerate(faults, 1):
            due = max(self._over() + 1, 2 * len(self.tasks) * number // (3 * len(faults)))
            wait_until(lambda due=due: self._over() >= due, f"{due} tasks")  # type: ignore[misc]
            self._annotate()
            self.rows |= self._trace()
            if (over := self._over()) == len(self.tasks):
                return [f"the run was over before {fault.__name__}; give more tasks"]
            print(f"{over} tasks are over: {fault.__name__}", flush=True)
            fault(self)
        wait_until(lambda: self._over() == len(self.tasks), "the last task", 600 + 10 * len(self.tasks))
        with suppress(RuntimeError):  # the check below names those that are missing
            wait_until(lambda: not self._untraced(), "the trace", 2 * self.workspace.settings.learn_every)
        return self._losses()

    def _over(self) -> int:
        return self.deployment.count(self.project, Stage.DONE, Stage.FAILED)

    def _annotate(self) -> None:
        client = self.deployment.client
        for task, job in self.workspace.queue.jobs(self.key, self.tasks).items():
            if job.revision is not None and task not in self.annotations:
                result = client.call("GET", "api/predictions/", params={"task": task})[0]["result"]
                saved = client.call("POST", f"api/tasks/{task}/annotations/", json={"result": result, "lead_time": 60})
                self.annotations[task] = saved["id"], result
                return

    def _trace(self) -> dict[int, Any]:
        entries = Trace(self.workspace.database, self.key).entries()
        return {entry.id: (entry.kind, entry.task_id, entry.annotation, entry.content) for entry in entries}

    def _untraced(self) -> set[int]:
        return {number for number, _ in self.annotations.values()} - {row[2] for row in self._trace().values()}

    def _losses(self) -> list[str]:
        jobs, rows, losses = self.workspace.queue.jobs(self.key, self.tasks), self._trace(), []
        traced, drafted = {task for kind, task, *_ in rows.values() if kind == "prediction"}, 0
        for task in self.deployment.client.tasks(self.project):
            found, wanted = (
                (len(task.predictions), jobs[task.id].cause),
                (0, self.bad[task.id]) if task.id in self.bad else (1, None),
            )
            submitted = [self.annotations[task.id]] if task.id in self.annotations else []
            drafted += any(prediction.result for prediction in task.predictions)
            if found != wanted:
                losses.append(f"task {task.id} has predictions and cause {found}, not {wanted}")
            if task.predictions and task.id not in traced:
                losses.append(f"task {task.id}'s prediction is not in the trace")
            if [(annotation.id, annotation.result) for annotation in task.annotations] != submitted:
                losses.append(f"task {task.id}'s annotations changed")
        losses += [f"annotation {number} is not in the trace" for number in self._untraced()]
        losses += [f"trace row {number} changed" for number, row in self.rows.items() if rows.get(number) != row]
        logs = "".join(program.log.read_text() for program in self.deployment.supervisors)
        tokens = self.deployment.studio.token, self.deployment.variables["LABEL_STUDIO_API_KEY"]
        losses += ["a token is in the logs" for token in tokens if token in logs]
        print(
            f"{len(self.tasks) - len(self.bad)} good tasks ({drafted} with regions), {len(self.bad)} bad ones, "
            f"{len(self.annotations)} annotations, {len(rows)} trace rows: {len(losses)} losses"
        )
        return losses

    def await_cause(self, *causes: str) -> None:
        """So that a fault which nothing noticed cannot pass."""
        progress = Progress(self.workspace.database, self.project)
        wait_until(lambda: any(cause in causes for _, cause, _ in progress.causes()), " or ".join(causes))

    def await_running(self) -> None:
        def is_running() -> bool:
            return any(
                job.state == JobState.RUNNING for job in self.workspace.queue.jobs(self.key, self.tasks).values()
            )

        wait_until(is_running, "a running job")


def kill_a_worker(run: FaultRun) -> None:
    run.await_running()
    os.kill(children(run.deployment.supervisors[-1].process, "worker_process")[0], signal.SIGKILL)


def kill_redis(run: FaultRun) -> None:
    assert run.deployment.redis
    run.deployment.redis.stop(signal.SIGKILL)
    time.sleep(OUTAGE_SECONDS)
    run.deployment.redis.start()


def restart_postgresql(run: FaultRun) -> None:
    assert run.deployment.postgresql
    run.deployment.postgresql.stop(signal.SIGINT)
    time.sleep(OUTAGE_SECONDS)
    run.deployment.postgresql.start()


def kill_label_studio(run: FaultRun) -> None:
    assert run.deployment.studio.program
    run.deployment.studio.program.stop(signal.SIGKILL)
    run.await_cause("label_studio_unreachable", "media_unreachable")
    run.deployment.studio.program.start()


def kill_the_backend(run: FaultRun) -> None:
    run.await_running()
    run.deployment.backend.stop(signal.SIGKILL)
    time.sleep(OUTAGE_SECONDS)
    run.deployment.backend.start()


def expire_the_token(run: FaultRun) -> None:
    """The legacy token is revoked, and the operator restarts everything with a personal one."""
    deployment = run.deployment
    with httpx.Client(base_url=deployment.studio.url, trust_env=False) as browser:
        form = {"email": LOGIN.email, "password": LOGIN.password}
        browser.post(
            "/user/login/", data=form | {"csrfmiddlewaretoken": browser.get("/user/login/").cookies["csrftoken"]}
        )
        personal = browser.post("/api/token/").raise_for_status().json()["token"]
    deployment.client.call("POST", "api/current-user/reset-token/")
    deployment.client = Client(deployment.studio.url, personal)
    run.await_cause("unauthorised")
    deployment.variables["LABEL_STUDIO_API_KEY"] = personal
    for program in deployment.supervisors:
        program.stop()
        program.variables["LABEL_STUDIO_API_KEY"] = personal
        program.start()


def fill_the_disk(run: FaultRun) -> None:
    """What the cache frees by evicting is filled too, until a job finds no room."""
    progress = Progress(run.workspace.database, run.project)
    with tempfile.TemporaryFile(buffering=0, dir=run.deployment.variables["HOI_STORAGE"]) as filler:
        deadline = time.monotonic() + 600
        while all(cause != "disk_full" for _, cause, _ in progress.causes()):
            if time.monotonic() > deadline:
                raise RuntimeError("no job found the disk full")
            with suppress(OSError):
                while True:
                    filler.write(bytes(4096))
            time.sleep(0.05)


def main(
    runner: Runner = Runner.LOCAL,
    tasks: int = 200,
    small_disk: Annotated[
        Path | None,
        typer.Option(help="A file system of its own to fill, such as a 64 MB tmpfs. Without it, no disk is filled."),
    ] = None,
) -> None:
    if small_disk and (disk := os.statvfs(small_disk)).f_blocks * disk.f_frsize > LARGEST_SMALL_DISK:
        raise typer.BadParameter("it will be filled, so give one of under 1 GB")
    faults: list[Fault] = [kill_a_worker, *([fill_the_disk] if small_disk else [])]
    faults += [kill_redis, restart_postgresql] if runner is Runner.RQ else []
    faults += [kill_label_studio, kill_the_backend, expire_the_token]
    folder = Path(tempfile.mkdtemp(prefix="hoi-faults-"))
    print(f"The logs are in {folder}", flush=True)
    with ExitStack() as stack:
        storage = stack.enter_context(tempfile.TemporaryDirectory(dir=small_disk or folder))
        variables = SMALLEST_SIZES | {"HOI_STORAGE": storage, "HOI_LEARN_EVERY": "30"}
        deployment = Deployment(stack, folder, stack.enter_context(own_studio(folder)), runner, **variables)
        started = time.monotonic()
        losses = FaultRun(deployment, tasks).run(faults)
    print(*losses, f"{time.monotonic() - started:.0f} s", sep="\n")
    raise typer.Exit(bool(losses))


if __name__ == "__main__":
    typer.run(main)

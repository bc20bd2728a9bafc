"""Answering Label Studio's prediction requests, in time, from the cache."""

import logging
import threading
import time

from hoi_backend.errors import named_failure
from hoi_backend.labelstudio.config import EditorConfig, parse_config
from hoi_backend.labelstudio.editing import Prediction, as_prediction
from hoi_backend.labelstudio.protocol import PredictRequest, Result, SetupRequest, Task, WebhookRequest
from hoi_backend.labelstudio.regions import split_regions
from hoi_backend.labelstudio.writing import with_notice
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, JobState
from hoi_backend.workspace import Workspace, video_source
from hoi_models.errors import LockViolationError

log = logging.getLogger(__name__)

MAX_WAITING_REQUESTS = 16  # fewer than the server's threads, so that health checks always find one
POLL_SECONDS = 0.1
HANDOVER_SECONDS = 2.0
MIN_DRAFTING_SECONDS = 5.0
# The longer a refresh takes, the likelier that it would overwrite an edit made meanwhile.
MAX_REFRESH_SECONDS = 3.0
COALESCE_SECONDS = 5.0
LEARNING_ACTIONS = ("ANNOTATION", "TASKS_DELETED", "PROJECT_UPDATED", "START_TRAINING")


class Service:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._queue = workspace, workspace.queue
        self._waiting = threading.BoundedSemaphore(MAX_WAITING_REQUESTS)

    def setup(self, request: SetupRequest) -> None:
        parse_config(request.label_config)
        token = None if self._workspace.settings.label_studio_api_key else request.access_token
        self._workspace.projects.remember(
            request.project, label_config=request.label_config, hostname=request.hostname, token=token
        )

    def notice(self, request: WebhookRequest) -> None:
        """Anyone may have sent it, so it only brings forward a look at Label Studio itself."""
        if request.project and request.action.startswith(LEARNING_ACTIONS):
            delay = 0 if request.action == "START_TRAINING" else COALESCE_SECONDS
            self._workspace.projects.learn_by(request.project.id, time.time() + delay)

    def predict(self, request: PredictRequest) -> list[Prediction | list[Prediction]]:
        """One entry a task. Label Studio stores an empty prediction for good, so one not ready is an empty list."""
        config = parse_config(request.label_config)
        live = request.params.context if request.params else None
        if config.cap is None:
            return [] if live is None else [as_prediction([], 0.0)]
        if live is not None:
            return [self._refresh(request, config, task, live.result) for task in request.tasks[:1]]
        may_wait = self._waiting.acquire(blocking=False)
        try:
            ready = self._predictions(request, config, self._workspace.settings.predict_wait if may_wait else 0)
        finally:
            if may_wait:
                self._waiting.release()
        return [ready.get(task.id, []) for task in request.tasks] if ready else []

    def _predictions(self, request: PredictRequest, config: EditorConfig, wait: float) -> dict[int, Prediction]:
        started, pending = time.time(), {task.id: task for task in request.tasks}
        ready: dict[int, Prediction] = {}

        def collect(until: float, after_worker: bool) -> None:
            for task_id, job in self._queue.jobs(request.project, pending).items():
                if time.time() > until:
                    return
                if after_worker and job.state == JobState.FAILED:
                    del pending[task_id]
                elif (not after_worker or job.state == JobState.DONE) and (
                    answer := self._draft(config, pending[task_id], job)
                ) is not None:
                    del pending[task_id]
                    ready.update({task_id: answer} if answer else {})

        collect(started + max(wait, MIN_DRAFTING_SECONDS), after_worker=False)
        if pending:
            # The worker posts whatever we have not answered by then, even if this process dies.
            self._submit(request, config, list(pending.values()), deliver_at=started + wait + HANDOVER_SECONDS)
        while pending and time.time() < started + wait:
            time.sleep(POLL_SECONDS + len(pending) / 2000)
            collect(started + wait, after_worker=True)
        return ready

    def _draft(self, config: EditorConfig, task: Task, job: Job) -> Prediction | None:
        """None while it is not ready; empty when it failed, which fails no other task."""
        try:
            if (editor := self._workspace.editor(config, task, job)) is None:
                return None
            prediction = self._workspace.traced("prediction", job.project, editor, editor.predict())
        except Exception as error:
            log.exception("project %s, task %s: no prediction", job.project, task.id)
            self._queue.fail(job, named_failure(error))
            return {}
        self._queue.change(
            job, deliver_at=None, state=JobState.DONE, cause=None, message=None, revision=editor.revision
        )
        return prediction

    def _refresh(self, request: PredictRequest, config: EditorConfig, task: Task, context: list[Result]) -> Prediction:
        started = time.monotonic()
        live = split_regions(config, context)[0]
        if not live:  # Submit sends one empty context for every smart region
            return as_prediction([], 0.0)
        job = self._queue.jobs(request.project, [task.id]).get(task.id)
        if (editor := self._workspace.editor(config, task, job)) is None:
            self._submit(request, config, [task], deliver_at=None)
            failed = job and job.state == JobState.FAILED
            notice = (
                f"Analysis failed: {job.message}" if job and failed else "Still analysing. Refresh again in a moment."
            )
            return as_prediction(
                [r for region in live if "ask" in region.values for r in with_notice(region, notice)], 0.0
            )
        try:
            reply = editor.refresh(live)
        except LockViolationError as error:
            log.error("project %s, task %s: reply withheld: %s", request.project, task.id, error)
            assert job  # there is an editor
            self._queue.change(job, cause=error.cause, message=str(error))
            return self._workspace.traced("withheld", request.project, editor, as_prediction([], 0.0), why=str(error))
        if time.monotonic() - started > MAX_REFRESH_SECONDS:
            log.warning("project %s, task %s: reply withheld: it took too long to be safe", request.project, task.id)
            return as_prediction([], 0.0)
        asked = {region.id: region.values["ask"] for region in live if "ask" in region.values}
        return self._workspace.traced("refresh", request.project, editor, reply, asked=asked)

    def _submit(
        self, request: PredictRequest, config: EditorConfig, tasks: list[Task], deliver_at: float | None
    ) -> None:
        self._workspace.projects.remember(request.project, label_config=request.label_config)
        priority = Priority.EDITOR if len(request.tasks) == 1 else Priority.BULK
        self._queue.submit(
            request.project, [(task, video_source(config, task)) for task in tasks], priority, deliver_at
        )

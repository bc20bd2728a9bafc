"""Answering Label Studio's prediction requests, in time, from the cache."""

import threading
import time

from hoi_backend.labelstudio.config import EditorConfig, parse_config
from hoi_backend.labelstudio.editing import Prediction, as_prediction
from hoi_backend.labelstudio.protocol import PredictRequest, SetupRequest, Task, WebhookRequest
from hoi_backend.labelstudio.regions import Region, split_regions
from hoi_backend.labelstudio.writing import with_notice
from hoi_backend.logs import log_failure
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, JobState
from hoi_backend.workspace import Workspace, errands_of
from hoi_models.errors import HoiError, LockViolationError

MAX_WAITING_REQUESTS = 16  # fewer than the server's threads, so that health checks always find one
POLL_SECONDS = 0.1
HANDOVER_SECONDS = 2.0
MIN_DRAFTING_SECONDS = 5.0
# What Label Studio gets to store a reply, before we check that it did.
STORING_SECONDS, STORING_SECONDS_EACH = 30.0, 0.2
# The longer a refresh takes, the likelier that it would overwrite an edit made meanwhile.
MAX_REFRESH_SECONDS = 3.0
ERRAND_SECONDS = 2.0
ASK_AGAIN = "Refresh again in a moment."
COALESCE_SECONDS = 5.0
LEARNING_ACTIONS = ("ANNOTATION", "TASKS_DELETED", "PROJECT_UPDATED", "START_TRAINING")


class Service:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._queue = workspace, workspace.queue
        self._waiting = threading.BoundedSemaphore(MAX_WAITING_REQUESTS)
        # One of each at a time: more threads would only share the interpreter, and starve health checks. They are
        # apart so that drafting a long video holds up no refresh.
        self.refreshing, self._drafting = threading.Semaphore(), threading.Semaphore()

    def setup(self, request: SetupRequest) -> None:
        parse_config(request.label_config)
        token = None if self._workspace.settings.label_studio_api_key else request.access_token
        self._workspace.projects.remember(
            request.project, label_config=request.label_config, hostname=request.hostname, token=token
        )

    def notice(self, request: WebhookRequest) -> None:
        """Anyone may have sent it, so it only brings forward a look at Label Studio itself."""
        projects, delay = self._workspace.projects, 0 if request.action == "START_TRAINING" else COALESCE_SECONDS
        if request.project and request.action.startswith(LEARNING_ACTIONS):
            projects.learning.bring_forward(request.project.id, time.time() + delay)
        elif request.project and request.action == "TASKS_CREATED":
            projects.pick_up.bring_forward(request.project.id, time.time() + delay)

    def refresh(self, request: PredictRequest, arrived: float) -> list[Prediction]:
        """`arrived` is on the monotonic clock."""
        config = parse_config(request.label_config)
        try:
            return [self._refresh(request, config, task, arrived) for task in request.tasks[:1]]
        except LockViolationError as error:
            task = request.tasks[0]
            log_failure("reply withheld", error, request.project, task.id)
            job = self._queue.jobs(request.project, [task.id])[task.id]
            self._queue.change(job, cause=error.cause, message=str(error))
            editor, nothing = self._workspace.editor(config, task, job), as_prediction([], 0.0)
            return [
                self._workspace.traced("withheld", job.project, editor, nothing, why=str(error)) if editor else nothing
            ]

    def predict(self, request: PredictRequest) -> list[Prediction | list[Prediction]]:
        """One entry a task. Label Studio stores an empty prediction for good, so one not ready is an empty list."""
        config = parse_config(request.label_config)
        if config.cap is None:
            return []
        may_wait = self._waiting.acquire(blocking=False)
        try:
            ready = self._predictions(request, config, self._workspace.settings.predict_wait if may_wait else 0)
        finally:
            if may_wait:
                self._waiting.release()
        return [ready.get(task.id, []) for task in request.tasks] if ready else []

    def _predictions(self, request: PredictRequest, config: EditorConfig, wait: float) -> dict[int, Prediction]:
        started, pending = time.time(), {task.id: task for task in request.tasks}
        drafting_ends = started + max(wait, MIN_DRAFTING_SECONDS)
        ready: dict[int, Prediction] = {}

        def collect(until: float, after_worker: bool) -> None:
            for task_id, job in self._queue.jobs(request.project, pending).items():
                if time.time() > until:
                    return
                if after_worker and (job.cause or job.state == JobState.CANCELLED) and job.state != JobState.DONE:
                    del pending[task_id]
                elif not after_worker or job.state in (JobState.DONE, JobState.POSTING):
                    replied_by = drafting_ends if len(request.tasks) > 1 else time.time()
                    check_at = replied_by + STORING_SECONDS + STORING_SECONDS_EACH * len(ready)
                    if (
                        answer := self._draft(config, pending[task_id], job, started, check_at, after_worker)
                    ) is not None:
                        del pending[task_id]
                        ready.update({task_id: answer} if answer else {})

        collect(drafting_ends, after_worker=False)
        if pending:
            # The worker posts whatever we have not answered by then, even if this process dies.
            self._submit(request, config, list(pending.values()), deliver_at=started + wait + HANDOVER_SECONDS)
        while pending and time.time() < started + wait:
            time.sleep(POLL_SECONDS + len(pending) / 2000)
            collect(started + wait, after_worker=True)
        return ready

    def _draft(
        self, config: EditorConfig, task: Task, job: Job, asked_at: float, check_at: float, is_last_try: bool
    ) -> Prediction | None:
        """None while it is not ready. Empty when it was just posted, or failed, which fails no other task."""
        try:
            with self._drafting:
                if (editor := self._workspace.editor(config, task, job)) is None:
                    return None
                prediction = editor.predict()
            if errands_of(editor).missed and not is_last_try:  # the worker writes the sentences as its job ends
                return None
            if not self._queue.hand_over(job, asked_at, check_at, editor.revision):
                return {}
            return self._workspace.traced("prediction", job.project, editor, prediction)
        except Exception as error:  # noqa: BLE001
            self._queue.fail(job, log_failure("no prediction", error, job.project, task.id))
            return {}

    def _refresh(self, request: PredictRequest, config: EditorConfig, task: Task, arrived: float) -> Prediction:
        """Waits a moment for what only the worker can do. After that, the reply says to ask again."""
        with self.refreshing:
            live = split_regions(config, request.live or [])[0]
            if not live or config.cap is None:  # Submit sends one empty context for every smart region
                return as_prediction([], 0.0)
            job = self._queue.jobs(request.project, [task.id]).get(task.id)
            editor = self._workspace.editor(config, task, job)
            reply = editor and editor.refresh(live)
        if not (job and editor and reply):
            self._submit(request, config, [task], deliver_at=None)
            failed = job and job.cause and job.state != JobState.DONE
            return _notice(
                live, f"Analysis failed: {job.message}" if job and failed else f"Still analysing. {ASK_AGAIN}"
            )
        if missed := (errands := errands_of(editor)).missed:
            errands.leave_wishes()
            self._submit(request, config, [task], deliver_at=None)
            ended = self._ended(job, arrived + ERRAND_SECONDS)
            editor = self._workspace.editor(config, task, job) or editor
            with self.refreshing:
                reply = editor.refresh(live)
            if errands_of(editor).missed and not (job.cause or (ended and ended.cause)):
                return _notice(live, f"{'Following the box' if missed.boxes else 'Writing captions'}. {ASK_AGAIN}")
        if time.monotonic() - arrived > MAX_REFRESH_SECONDS:
            log_failure("reply withheld", HoiError("it took too long to be safe", "too_slow"), request.project, task.id)
            return as_prediction([], 0.0)
        asked = {region.id: region.values["ask"] for region in live if "ask" in region.values}
        return self._workspace.traced("refresh", request.project, editor, reply, asked=asked)

    def _ended(self, job: Job, deadline: float) -> Job | None:
        while time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 2)
            if (now := self._queue.jobs(job.project, [job.task_id])[job.task_id]).cause or now.state == JobState.DONE:
                return now
        return None

    def _submit(
        self, request: PredictRequest, config: EditorConfig, tasks: list[Task], deliver_at: float | None
    ) -> None:
        self._workspace.projects.remember(request.project, label_config=request.label_config)
        priority = Priority.EDITOR if len(request.tasks) == 1 else Priority.BULK
        self._workspace.submit(request.project, config, tasks, priority, deliver_at)


def _notice(live: list[Region], text: str) -> Prediction:
    return as_prediction(
        [result for region in live if "ask" in region.values for result in with_notice(region, text)], 0.0
    )

"""Posting the predictions that Label Studio does not have yet, and renewing those of older revisions."""

import time
from contextlib import suppress

from hoi_backend.errors import PASSING_CAUSES, BusyError, JobTakenError, SettingsError
from hoi_backend.jobs.connection import client_for
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import EditorConfig, parse_config
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.logs import log_failure
from hoi_backend.store.projects import MUST_RENEW, StoredBatches
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, JobState
from hoi_backend.store.trace import Trace
from hoi_backend.workspace import Workspace, video_source

RETRY_SECONDS = 15.0
RENEWAL_SECONDS = 0.5  # between two renewals, which bounds the load on Label Studio
OPEN_EDITOR_SECONDS = 3600.0


def deliver_owed(workspace: Workspace, worker: str) -> None:
    while job := workspace.queue.claim_owed(worker):
        with suppress(JobTakenError):
            try:
                _deliver(workspace, job)
            except JobTakenError:
                raise
            except Exception as error:  # noqa: BLE001
                workspace.queue.set_back(job, log_failure("not delivered", error, job.project, job.task_id))


def _connection(workspace: Workspace, job: Job) -> tuple[EditorConfig, Client | None]:
    project = workspace.projects.get(job.project)
    assert project  # remembered before its jobs are queued
    return parse_config(project.label_config), client_for(workspace.settings, project)


def _deliver(workspace: Workspace, job: Job) -> None:
    queue, task = workspace.queue, Task.model_validate(job.task)
    config, client = _connection(workspace, job)
    if client is None and job.revision is None:
        raise SettingsError("set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY so that late predictions can be posted")
    if client is None or config.cap is None:
        queue.finish(job, deliver_at=None)
    elif client.our_predictions(job.task_id):
        queue.finish(job, deliver_at=None, revision=MUST_RENEW if job.revision is None else job.revision)
    elif editor := workspace.editor(config, task, job):
        prediction = workspace.traced("prediction", job.project, editor, editor.predict())
        queue.advance(job, posted_at=time.time())  # it counts even if the answer to the post is lost
        client.add_prediction(job.task_id, prediction)
        queue.finish(job, deliver_at=None, posted_at=time.time(), revision=editor.revision)
    else:  # the config changed since the analysis, or the evidence was evicted
        source = video_source(config, task)
        video_hash = job.video_hash if source == job.source else None
        queue.advance(job, state=JobState.QUEUED, source=source, video_hash=video_hash)


def renew_outdated(workspace: Workspace) -> float:
    """Replace one unstarted task's prediction in place. Returns how long to wait before the next."""
    if workspace.queue.outdated():
        with suppress(BusyError), workspace.database.lock("renewal"):
            if job := workspace.queue.outdated():  # another worker may just have done the first
                try:
                    _renew(workspace, job)
                except Exception as error:  # noqa: BLE001
                    if log_failure("not renewed", error, job.project, job.task_id).cause in PASSING_CAUSES:
                        return RETRY_SECONDS
                    workspace.queue.change(job, revision=None)
    return RENEWAL_SECONDS


def _renew(workspace: Workspace, job: Job) -> None:
    config, client = _connection(workspace, job)
    task = Task(id=job.task_id, data=job.task["data"])
    if client is None or config.cap is None or client.is_started(job.task_id):
        workspace.queue.change(job, revision=None)
    elif editor := workspace.editor(config, task, job):
        client.replace_prediction(job.task_id, editor.predict())
        # Without its proposals: nobody has seen them, and every revision would add every task's again.
        Trace(workspace.database, job.project).append("renewal", {}, editor.revision, job.task_id)
        StoredBatches(workspace.database, job.project, job.task_id).forget_superseded(time.time() - OPEN_EDITOR_SECONDS)
        workspace.queue.change(job, revision=editor.revision)
    elif job.revision == MUST_RENEW or workspace.cache.has_evidence(job.project, job.video_hash or ""):
        # Its evidence or the config's words must be made first. It is outdated again when that is done.
        workspace.submit(job.project, config, [task], Priority.BULK)
    else:  # a project that outgrows the cache would be analysed all over again for every revision
        workspace.queue.change(job, revision=workspace.revisions.number(job.project))

"""Posting the predictions that were not ready while Label Studio waited, and renewing those of older revisions."""

import logging
import time

from hoi_backend.errors import LabelStudioError, SettingsError, named_failure
from hoi_backend.jobs.connection import client_for
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.store.projects import StoredBatches
from hoi_backend.store.queue import Priority
from hoi_backend.store.tables import Job, JobState
from hoi_backend.store.trace import Trace
from hoi_backend.workspace import Workspace, video_source

log = logging.getLogger(__name__)
RETRY_SECONDS = 15.0
RENEWAL_SECONDS = 0.5  # between two renewals, which bounds the load on Label Studio
OPEN_EDITOR_SECONDS = 3600.0
WORTH_RETRYING = ("label_studio_unreachable", "label_studio_error", "unauthorised")


def deliver_owed(workspace: Workspace) -> None:
    for job in workspace.queue.owed():
        try:
            _deliver(workspace, job)
        except Exception as error:
            named = named_failure(error)
            log.warning(
                "project %s, task %s: not delivered: %s", job.project, job.task_id, named, exc_info=named is not error
            )
            if isinstance(named, LabelStudioError) and named.cause in WORTH_RETRYING:
                workspace.queue.change(
                    job, deliver_at=time.time() + RETRY_SECONDS, cause=named.cause, message=str(named)
                )
            else:
                workspace.queue.fail(job, named)


def _deliver(workspace: Workspace, job: Job) -> None:
    project = workspace.projects.get(job.project)
    client = project and client_for(workspace.settings, project)
    if not (project and client):
        raise SettingsError("set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY so that late predictions can be posted")
    config, task = parse_config(project.label_config), Task.model_validate(job.task)
    if config.cap is None:
        workspace.queue.change(job, deliver_at=None)
    elif editor := workspace.editor(config, task, job):
        client.add_prediction_once(job.task_id, workspace.traced("prediction", job.project, editor, editor.predict()))
        workspace.queue.change(job, deliver_at=None, cause=None, message=None, revision=editor.revision)
    else:  # the config changed since the analysis
        source = video_source(config, task)
        workspace.queue.change(
            job, state=JobState.QUEUED, source=source, video_hash=job.video_hash if source == job.source else None
        )


def renew_outdated(workspace: Workspace) -> float:
    """Replace one unstarted task's prediction in place. Returns how long to wait before the next."""
    if (job := workspace.queue.outdated()) is None:
        return RENEWAL_SECONDS
    revision = None
    try:
        project = workspace.projects.get(job.project)
        client = project and client_for(workspace.settings, project)
        if project and client and parse_config(project.label_config).cap and not client.is_started(job.task_id):
            config, task = parse_config(project.label_config), Task(id=job.task_id, data=job.task["data"])
            if (editor := workspace.editor(config, task, job)) is None:
                # Its evidence or the config's words must be made first. It is outdated again when that is done.
                workspace.queue.submit(job.project, [(task, video_source(config, task))], Priority.BULK, None)
                return RENEWAL_SECONDS
            client.replace_prediction(job.task_id, editor.predict())
            # Without its proposals: nobody has seen them, and every revision would add every task's again.
            Trace(workspace.database, job.project).append("renewal", {}, editor.revision, job.task_id)
            StoredBatches(workspace.database, job.project, job.task_id).forget_superseded(
                time.time() - OPEN_EDITOR_SECONDS
            )
            revision = editor.revision
    except Exception as error:
        named = named_failure(error)
        log.warning(
            "project %s, task %s: not renewed: %s", job.project, job.task_id, named, exc_info=named is not error
        )
        if named.cause in WORTH_RETRYING:
            return RETRY_SECONDS
    workspace.queue.change(job, revision=revision)
    return RENEWAL_SECONDS

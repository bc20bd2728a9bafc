"""Queueing many tasks: those that `hoi preannotate` names, and those that are new in Label Studio."""

import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from hoi_backend.errors import LabelStudioError, SettingsError
from hoi_backend.jobs.connection import client_for, current_config
from hoi_backend.labelstudio.client import Client, above
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.connecting import serving_backend
from hoi_backend.labelstudio.protocol import Task, TaskRow, project_id
from hoi_backend.logs import log_failure
from hoi_backend.store.queue import Priority, Run
from hoi_backend.store.tables import Project
from hoi_backend.workspace import Workspace

IDLE_SECONDS = 1.0
IMPORT_SECONDS = 300.0  # a task can show this long after it was made, when its import is slow


class BulkRun:
    """Memory is flat: tasks come a page at a time, and their jobs are found again by the run's name."""

    def __init__(self, workspace: Workspace, client: Client, project: int) -> None:
        self._workspace, self._client, self._project = workspace, client, project
        self.key, label_config = client.project(project)
        self._config = parse_config(label_config)
        if self._config.cap is None:
            raise SettingsError('assistance is off in this project: its <Video> has hoi-authority="off"')
        workspace.projects.remember(self.key, label_config=label_config)
        self.run = Run(uuid.uuid4().hex, time.time())

    def queue(self, query: dict[str, Any]) -> Iterator[list[TaskRow]]:
        """Queues each listed task that lacks our prediction, and yields each page when it is done."""
        for rows in self._client.row_pages(self._project, query):
            tasks = _unpredicted(self._client, self._project, rows)
            self._workspace.submit(self.key, self._config, tasks, Priority.BULK, time.time(), self.run)
            yield rows


def _unpredicted(client: Client, project: int, rows: list[TaskRow]) -> Iterator[Task]:
    done = client.predicted_by_us(project, [row.id for row in rows if row.total_predictions])
    wanted = [row for row in rows if row.id not in done]
    yield from (Task(id=row.id, data=row.data) for row in wanted if not row.total_annotations)
    yield from client.tasks_by_id(project, [row.id for row in wanted if row.total_annotations])


def pick_up_new(workspace: Workspace) -> float:
    """One project's turn. Returns how long to wait before the next."""
    if project := workspace.projects.pick_up.claim(workspace.settings.learn_every):
        try:
            if client := client_for(workspace.settings, project):
                _pick_up(workspace, client, project)
        except Exception as error:  # noqa: BLE001
            if isinstance(error, LabelStudioError) and error.cause == "not_found":
                workspace.projects.pick_up.end(project.key)
            log_failure("new tasks not picked up", error, project.key)
    return IDLE_SECONDS


def _pick_up(workspace: Workspace, client: Client, project: Project) -> None:
    config, number = parse_config(current_config(workspace, client, project.key)), project_id(project.key)
    if config.cap is None:
        return
    since, newest = datetime.fromtimestamp(project.new_since, UTC), 0.0
    for rows in client.row_pages(number, above("created_at", "Datetime", f"{since:%Y-%m-%dT%H:%M:%S.%fZ}")):
        known = workspace.queue.jobs(project.key, [row.id for row in rows])  # also failed and cancelled ones
        new = [row for row in rows if row.id not in known and not row.total_annotations]
        if new and serving_backend(client, number):  # a project that removed us gets nothing unasked
            workspace.submit(project.key, config, _unpredicted(client, number, new), Priority.BULK, time.time())
        newest = max([newest, *(row.created_at.timestamp() for row in rows)])
    if newest:  # never past the newest task's own time, so a clock that is off loses nothing
        settled = min(newest, max(newest, time.time()) - IMPORT_SECONDS)
        workspace.projects.remember(project.key, new_since=max(project.new_since, settled))

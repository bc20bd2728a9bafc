"""Running the jobs on RQ.

Redis holds only tickets for the next few jobs, as JSON. A worker that draws one still claims the job in the database,
so a ticket that is lost is issued again, and one that comes twice does nothing.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rq
from redis import Redis, RedisError
from rq.job import Job
from rq.serializers import JSONSerializer

from hoi_backend.jobs.worker import Worker
from hoi_backend.settings import Settings
from hoi_backend.store.queue import Priority
from hoi_backend.workspace import Workspace
from hoi_models.errors import HoiError

TICKETS_AHEAD = 64  # of each priority
FAILED_TICKET_SECONDS = 3600
# RQ's timeout is a signal, which a decoder that spins in C never sees. The supervisor kills the process instead.
NO_TIMEOUT = -1


@contextmanager
def named_failures() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise HoiError(f"cannot use the Redis at HOI_REDIS_URL: {error}", "redis_unavailable") from error


def connect(settings: Settings) -> Redis:
    assert settings.redis_url
    return Redis.from_url(settings.redis_url.get_secret_value(), socket_connect_timeout=5, socket_timeout=30)


class _InProcessWorker(rq.SimpleWorker):
    """It never forks, so the backbones load once and CUDA keeps working."""

    max_connection_wait_time = 3.0

    def _install_signal_handlers(self) -> None:
        """The supervisor stops us at once and queues our job again. RQ would finish it first, which can take hours."""

    def subscribe(self) -> None:
        """Nor do RQ's remote commands apply."""


class RqRunner:
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        self._workspace, self._redis = workspace, connect(workspace.settings)
        self._functions: dict[str, Callable[..., None]] = {"analyse_task": worker.analyse_task, "learn": worker.learn}
        self._queues = {
            priority: rq.Queue(f"hoi-{priority.name.lower()}", connection=self._redis, serializer=JSONSerializer)
            for priority in Priority
        }

    def dispatch(self) -> None:
        """Issue the tickets that are missing."""
        with named_failures():
            for priority, queue in self._queues.items():
                wanted: dict[str, tuple[Any, ...]] = {
                    f"{queue.name}-{project.replace('.', '_')}-{task_id}": ("analyse_task", project, task_id)
                    for project, task_id in self._workspace.queue.next_up(priority, TICKETS_AHEAD)
                }
                if priority is Priority.LEARNING and self._workspace.projects.learning.due():
                    wanted["hoi-learn"] = ("learn",)
                issued = set(queue.get_job_ids()) if wanted else set()
                for name, (function, *arguments) in wanted.items():
                    if name not in issued:
                        queue.enqueue_call(
                            function,
                            arguments,
                            job_id=name,
                            timeout=NO_TIMEOUT,
                            result_ttl=0,
                            failure_ttl=FAILED_TICKET_SECONDS,
                        )

    def work(self, burst: bool = False) -> None:
        """Returns when a ticket raised, which only an outage makes it do, so that the caller can recover."""
        functions, raised = self._functions, []

        class Ticket(Job):
            @property
            def func(self) -> Callable[..., None]:
                """RQ would import and call whatever Redis names."""
                return functions[self.func_name or ""]

        def stop(_ticket: Job, _kind: object, error: Exception, _traceback: object) -> None:
            raised.append(error)
            worker._stop_requested = True

        with named_failures():
            worker = _InProcessWorker(
                list(self._queues.values()),
                connection=connect(self._workspace.settings),
                serializer=JSONSerializer,
                job_class=Ticket,
                exception_handlers=[stop],
                worker_ttl=60,
            )
            worker.work(burst=burst, logging_level=logging.getLevelName(logging.WARNING))
        if raised:
            raise raised[0]

"""Prometheus figures. Labels are routes, project ids, stages and causes, never anyone's text."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hoi_backend.labelstudio.protocol import project_id
from hoi_backend.store.progress import Progress, Stage
from hoi_backend.workspace import Workspace

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 3, 10, 30, 60)


class Metrics(Collector):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._registry = workspace, CollectorRegistry()
        self._requests = Histogram(
            "hoi_request_seconds", "Time to answer.", ["route", "status"], buckets=SECONDS, registry=self._registry
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """From the database, so they cover every machine."""
        workspace, progress = self._workspace, Progress(self._workspace.database)
        tasks: Counter[tuple[object, ...]] = Counter()
        causes: Counter[tuple[object, ...]] = Counter()
        for key, counts in progress.stages().items():
            tasks.update({(project_id(key), stage): counts[stage] for stage in Stage})
        for key, cause, count in progress.causes():
            causes[project_id(key), cause] += count
        revisions: dict[tuple[object, ...], int] = {
            (project_id(project.key),): project.revision for project in workspace.projects.with_id(None)
        }
        yield _gauge("hoi_tasks", "Tasks by stage.", ["project", "stage"], tasks)
        yield _gauge("hoi_troubled_tasks", "Tasks that failed or wait for a retry.", ["project", "cause"], causes)
        yield _gauge("hoi_model_revision", "The revision that a project serves.", ["project"], revisions)
        yield _gauge("hoi_workers", "Workers that are alive.", [], {(): len(workspace.crew.workers())})


def _gauge(name: str, meaning: str, labels: list[str], values: dict[tuple[object, ...], int]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(name, meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric([str(part) for part in key], value)
    return gauge

"""Projects in memory, behind the part of the client that exports, imports and studies use."""

import json
from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

from typer.testing import CliRunner

from hoi_backend.cli.app import app
from hoi_backend.errors import LabelStudioError
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.media import MediaFetcher


def hoi(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def measured(name, fps=30, duration=16, **more):
    """A task's data as `hoi add` leaves it."""
    video = {"width": 640, "height": 360, "duration": duration, "lead_in": 0}
    return {"video": f"/data/upload/1/{name}", "fps": fps, "name": name, "sha256": name} | video | more


def part(offset, duration, **more):
    original = {"name": "long.mov", "sha256": "abc", "offset": offset, "duration": 60, "fps": 30}
    return measured(f"long-{offset}.mp4", duration=duration, original=original, **more)


class _Listing(list):
    @property
    def response(self):
        return SimpleNamespace(total=len(self))


class FakeClient:
    def __init__(self, monkeypatch):
        self.configs, self.tasks, self.refuses, self._ids = {}, {}, None, count(1)
        annotations = SimpleNamespace(create=self._annotate, delete=self._delete)
        self.api = SimpleNamespace(tasks=SimpleNamespace(list=self._list), annotations=annotations)
        self.named_failures = nullcontext
        monkeypatch.setattr(Client, "configured", lambda _: self)
        monkeypatch.setattr(MediaFetcher, "fetch", lambda *_: None)

    def add(self, project, config, data, *annotations):
        self.configs[project] = config
        number = len(self.tasks) + 1
        self.tasks[number] = SimpleNamespace(id=number, project=project, data=data)
        self.tasks[number].annotations = [{"id": next(self._ids)} | annotation for annotation in annotations]
        return self.tasks[number]

    def project(self, project):
        return f"{project}.1700000000", self.configs[project]

    def _list(self, project, **_):
        return _Listing(task for task in self.tasks.values() if task.project == project)

    def _annotate(self, task, **annotation):
        if task == self.refuses:
            raise LabelStudioError("Label Studio answered 500")
        self.tasks[task].annotations.append(json.loads(json.dumps(annotation)) | {"id": (number := next(self._ids))})
        return SimpleNamespace(id=number)

    def _delete(self, number):
        for task in self.tasks.values():
            task.annotations = [annotation for annotation in task.annotations if annotation["id"] != number]

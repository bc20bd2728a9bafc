"""Requests to a running backend, for `benchmark.py`. Their videos' evidence is cached."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import httpx
import numpy as np
from pydantic_core import to_json

from editor_model import Editor
from hoi_backend.labelstudio.template import labelling_config
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.training import train
from hoi_models.ontology import Ontology
from hoi_models.scene import Review

REFRESHES = 60
KEYFRAMES = 100


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def retrained(lesson: Lesson, encoders: tuple[str, ...]) -> TrainedModel:
    """As if someone had accepted the whole draft. It is for timing only."""
    events = [e.with_fields({n: f.confirm(Review.ACCEPTED) for n, f in e.fields.items()}) for e in lesson.scene.events]
    accepted = replace(lesson, scene=replace(lesson.scene, events=tuple(events)))
    return TrainedModel(train(lesson.context.ontology, [accepted]), encoders, {}, {})


@dataclass(frozen=True)
class Requests:
    http: httpx.Client
    project: str
    ontology: Ontology
    task: dict[str, Any]

    def ordinary(self) -> float:
        return timed(partial(self._post, self._body()))

    def refreshes(self, label: str, events: int, tracks: int, moves_a_box: bool = False) -> str:
        """With spans and tracks drawn or deleted to reach those numbers. Each follows another correction."""
        prediction = self._post(self._body())
        editor = Editor(prediction["result"], self.task["data"]["fps"])
        self._resize(editor, events, tracks)

        def request(region: str) -> bytes:
            editor.set(region, "ask", "refresh")
            saved = {"predictions": [prediction], "drafts": [{"result": editor.save()}]}
            return self._body(saved, {"result": editor.save(editor.label(region))})

        for region in [*editor.ids("object")[:1], *editor.ids("Event")[:1], *editor.ids(label)[:1]]:
            editor.apply(self._post(request(region))["result"])
        control, words = ("verb", self.ontology.verbs) if label == "Event" else ("predicate", self.ontology.predicates)
        times, regions = [], editor.ids(label)
        for turn in range(REFRESHES):
            editor.set(region := regions[turn % len(regions)], control, words[turn % len(words)].name)
            editor.head(editor.ids("object")[-1])["value"]["sequence"][0]["x"] += 0.1 * moves_a_box
            content = request(region)
            times.append(1000 * timed(partial(self._post, content)))
            editor.set(region, "ask", None)
        median, slow = np.percentile(times, [50, 95])
        size = f"{len(regions)} {label.lower()}s and {tracks} tracks, {len(content) / 1e6:.1f} MB"
        return f"refresh of {size}: {median:.0f} ms (p95 {slow:.0f} ms)"

    def _resize(self, editor: Editor, events: int, tracks: int) -> None:
        boxed, random = (
            [region for region in editor.regions if "box" in editor.regions[region]],
            np.random.default_rng(0),
        )
        frames = editor.head(boxed[0])["value"]["framesCount"]
        for region in editor.ids("Event")[events:] + boxed[tracks // 2 :]:
            del editor.regions[region]
        for start in np.linspace(1, frames - 30, events - len(editor.ids("Event"))).astype(int).tolist():
            editor.draw("Event", start, start + 29)
        for _ in range(tracks - len(boxed[: tracks // 2])):
            sequence = editor.head(editor.draw_box("object", 0, 0, 15, 20))["value"]["sequence"]
            places = (random.uniform(20, 60, 2) + random.normal(0, 1, (KEYFRAMES, 2)).cumsum(axis=0)).tolist()
            steps = np.linspace(1, frames, KEYFRAMES).astype(int).tolist()
            sequence[:] = [
                sequence[0] | {"frame": at, "x": x, "y": y} for at, (x, y) in zip(steps, places, strict=True)
            ]

    def _body(self, saved: dict[str, Any] | None = None, live: dict[str, Any] | None = None) -> bytes:
        config, task = labelling_config(self.ontology), self.task | (saved or {})
        return to_json({"project": self.project, "label_config": config, "tasks": [task], "params": {"context": live}})

    def _post(self, content: bytes) -> dict[str, Any]:
        reply = self.http.post("/predict", content=content, headers={"content-type": "application/json"})
        return reply.raise_for_status().json()["results"][0]

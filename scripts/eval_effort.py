"""Actions for each event, from an empty project: `python scripts/eval_effort.py DATA_DIR`.

A simulated annotator replays GTEA against real Label Studio and the real backend, once in each rotation of the clips.
"""

import random
import secrets
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from editor_model import Editor
from hoi_backend.analyst import Analyst
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.project_setup import VideoAdder, create_project
from hoi_backend.learning.scene_lessons import vocabulary_of
from hoi_backend.learning.standalone import standalone_learner
from hoi_backend.offline import Predictor
from hoi_backend.settings import Settings
from hoi_models.ontology import Ontology
from hoi_models.scene import Scene
from local_services import Login, backend, free_port, label_studio
from public_data import GTEA_FPS, gtea_scenes
from simulated_annotator import WORDS, Annotator, Wanted

HABITS: dict[str, dict[str, Any]] = {
    "corrects, then submits": {},
    "also accepts each event": {"accepts": True},
    "overlooks 10% of errors": {"oversight": 0.1},
}


def calibration_error(judged: list[tuple[float, bool]]) -> float:
    """The expected calibration error, in five bins of confidence."""
    confidence, right = np.array(judged).T
    return float(np.abs(np.bincount(np.minimum(5 * confidence, 4).astype(int), right - confidence)).sum() / len(judged))


def wanted_in(scene: Scene) -> list[Wanted]:
    return [
        Wanted(
            (round(span[0] * GTEA_FPS) + 1, round(span[1] * GTEA_FPS)), event.verb.value or "", event.noun.value or ""
        )
        for event in scene.events
        if (span := event.span)
    ]


@dataclass(frozen=True)
class Project:
    client: Client
    http: httpx.Client
    settings: Settings
    number: int

    def annotate(self, scene: Scene, habits: dict[str, Any], seed: int, judged: list[tuple[float, bool]]) -> Annotator:
        VideoAdder(self.client, self.number).add(Path(scene.video))
        key, config = self.client.project(self.number)
        task = self.client.api.tasks.get(max(task.id for task in self.client.tasks(self.number)))  # asks the backend
        sent = {
            "id": task.id,
            "data": task.data,
            "predictions": [{"model_version": "hoi", "result": task.predictions[0].result}],
        }
        editor = Editor(task.predictions[0].result, GTEA_FPS)

        def refresh(region: str) -> None:
            editor.set(region, "ask", "refresh")
            params = {"context": {"result": editor.save("Event")}}
            body = {"project": key, "label_config": config, "tasks": [sent], "params": params}
            editor.apply(
                self.http.post("/predict", json=body).raise_for_status().json()["results"][0]["result"], region
            )

        first = {region: editor.meta(region)["hoi"]["fields"] for region in editor.ids("Event")}
        annotator = Annotator(editor, refresh, chance=random.Random(seed), **habits)
        annotator.work(wanted_in(scene))
        for region in first.keys() & editor.regions.keys():
            judged += [
                (first[region][w]["confidence"], first[region][w]["value"] == editor.get(region, w)) for w in WORDS
            ]
        self.client.api.annotations.create(task.id, result=editor.save(), lead_time=scene.duration + annotator.actions)
        standalone_learner(self.settings).learn(self.client, key, on_request=True)
        return annotator


def projects(ontology: Ontology, folder: Path) -> Generator[Project, None, None]:
    login = Login("admin@example.com", secrets.token_urlsafe(), secrets.token_hex(20))
    settings = Settings(home=folder / "hoi", storage=None)
    (settings.private_home() / "cache").symlink_to(Settings().home / "cache")
    with label_studio(folder, free_port(), login) as url:
        variables = {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_API_KEY": login.token, "HOI_PREDICT_WAIT": "90"}
        variables["HOI_PICK_UP_NEW_TASKS"] = "false"  # a prediction that is being posted would be missed
        with (
            backend(folder, free_port(), **variables) as address,
            httpx.Client(base_url=address, trust_env=False) as http,
        ):
            client = Client(url, login.token)
            while True:
                yield Project(client, http, settings, create_project(client, "Effort", ontology, address, settings))


def main(data: Path) -> None:
    scenes = gtea_scenes(data)
    ontology, events = vocabulary_of(scenes), sum(len(scene.events) for scene in scenes)
    manual = [Annotator(Editor([]), lambda region: None) for _ in scenes]
    for annotator, scene in zip(manual, scenes, strict=True):
        Predictor(Analyst(Settings())).context(Path(scene.video), ontology, scene)
        annotator.work(wanted_in(scene))
    by_hand, seconds = sum(annotator.actions for annotator in manual), sum(scene.duration for scene in scenes)
    watched = seconds + sum(annotator.frames_rewatched for annotator in manual) / GTEA_FPS
    print(f"Manual: {by_hand / events:.1f} actions and {watched / events:.1f} s of video for each event")
    with tempfile.TemporaryDirectory() as folder, closing(projects(ontology, Path(folder))) as fresh:
        for title, habits in HABITS.items():
            totals: dict[int, Counter[str]] = defaultdict(Counter)
            judged: dict[int, list[tuple[float, bool]]] = defaultdict(list)
            for turn, project in zip(range(len(scenes)), fresh, strict=False):
                for clip, scene in enumerate(scenes[turn:] + scenes[:turn], 1):
                    annotator = project.annotate(scene, habits, 10 * turn + clip, judged[clip])
                    right, made = annotator.complete_matches(wanted_in(scene))
                    totals[clip].update(
                        actions=annotator.actions, frames=annotator.frames_rewatched, right=right, made=made
                    )
                    totals[clip].update(annotator.steps, violations=annotator.violations)
            for clip, total in totals.items():
                print(
                    f"{title}, clip {clip}: {total['actions'] / events:.1f} actions "
                    f"({1 - total['actions'] / by_hand:.0%} fewer), "
                    f"{(seconds + total['frames'] / GTEA_FPS) / events:.1f} s, "
                    f"quality {2 * total['right'] / (total['made'] + events):.0%}, {total['violations']} violations, "
                    f"calibration error {calibration_error(judged[clip]):.2f}; {dict(total)}",
                    flush=True,
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

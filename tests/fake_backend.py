"""The real server, queue and worker in one process. Only perception and Label Studio's API are stand-ins."""

from itertools import count

import numpy as np

import synthetic
from hoi_backend.analyst import Analyst
from hoi_backend.jobs.worker import Worker
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.server import create_app
from hoi_backend.settings import Settings
from hoi_backend.workspace import Workspace
from hoi_models.errors import VideoError
from simulated_editor import CONFIG

PROJECT = "1.1700000000"


class FakeAnalyst(Analyst):
    """A video's content is its address. `videos` gives the evidence of some; the others share a default."""

    def __init__(self, settings):
        super().__init__(settings)
        self.analysed, self.videos, self.meanwhile, self.told = [], {}, lambda: None, []

    def follow(self, path, evidence, box, on_progress):
        """Everything drifts to the right."""
        return box, box._replace(t=box.t + 4, xyxy=tuple(np.add(box.xyxy, [80, 0, 80, 0]).tolist()))

    def tell(self, context, clips):
        self.told += clips
        return [[f"The person works until {clip.span[1]:.0f}."] for clip in clips]

    def analyse(self, path, on_progress):
        if path.name == "broken.mp4":
            raise VideoError("broken.mp4 is not a video file", "not_a_video")
        self.meanwhile()
        on_progress(0.5)
        self.analysed.append(path.name)
        self.cache.put_evidence(path.name, evidence := self.videos.get(path.name) or synthetic.evidence())
        return path.name, evidence

    def _embedded(self, on_progress, phrases):
        return synthetic.embed_texts(phrases)


class FakeBackend:
    def __init__(self, home, name="first", **settings):
        self.settings = Settings(**{"home": home, "predict_wait": 0} | settings)
        self.http, self.analyst = create_app(self.settings).test_client(), FakeAnalyst(self.settings)
        self.workspace = Workspace(self.settings, self.analyst.tell)
        self.worker = Worker(self.workspace, self.analyst, name)

    def predict(self, *tasks, context=None, config=CONFIG, project=PROJECT):
        body = {"tasks": tasks, "project": project, "label_config": config, "params": {"context": context}}
        return self.http.post("/predict", json=body).json["results"]

    def job(self, task_id):
        return self.workspace.queue.jobs(PROJECT, [task_id])[task_id]


def task(number, name=None, **content):
    return {"id": number, "data": {"video": f"/data/upload/1/{name or number}.mp4", "fps": 30}} | content


class FakeStudio:
    """The part of the client that the learning loop and the courier use."""

    def __init__(self, config):
        self.config, self.tasks, self.stamps, self.fetched, self.replaced, self.drafts = config, {}, {}, [], {}, set()
        self._clock, self.posted, self.outage = count(1000), [], None

    def annotate(self, number, *annotations):
        self.tasks[number], self.stamps[number] = task(number, annotations=annotations), str(next(self._clock))

    def project(self, project_id):
        return PROJECT, self.config

    def annotated_stamps(self, project_id, limit):
        return {number: stamp for number, stamp in self.stamps.items() if self.tasks[number]["annotations"]}

    def tasks_by_id(self, project_id, numbers):
        self.fetched += numbers
        return [Task(**self.tasks[number]) for number in numbers]

    def is_started(self, number):
        return number in self.drafts or number in self.tasks

    def our_predictions(self, number):
        if self.outage:
            raise self.outage
        return [posted for posted in self.posted if posted == number]

    def add_prediction(self, number, prediction):
        assert prediction["result"]
        self.posted.append(number)

    def replace_prediction(self, number, prediction):
        self.replaced[number] = prediction

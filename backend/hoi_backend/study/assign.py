"""Making a study's projects. Predictions belong to tasks, so each participant gets one for each condition."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import tostring

from defusedxml import ElementTree

from hoi_backend.formats.footage import stated_footage
from hoi_backend.formats.submissions import project_tasks
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.media import CLOUD_SCHEMES
from hoi_backend.labelstudio.project_setup import connect_backend
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.store.queue import Priority
from hoi_backend.study.plan import Condition, Session, StudyError
from hoi_backend.workspace import Workspace, video_source
from hoi_models.learning.model_file import TrainedModel

MAX_CLIPS = 2000


def study_config(xml: str, condition: Condition) -> str:
    """The same form in every condition. No project learns, so every participant meets the same model."""
    root = ElementTree.fromstring(xml)
    for video in (element for element in root.iter() if element.tag.lower() == "video"):
        rules = {name.lower(): video.attrib.pop(name) for name in list(video.attrib) if name.lower()[:4] == "hoi-"}
        if rules.get("hoi-authority", "").strip().lower() == "off":
            del rules["hoi-authority"]
        assistance = {"hoi-authority": "off"} if condition is Condition.MANUAL else {}
        video.attrib |= rules | assistance | {"hoi-learning": "off"}
    return tostring(root, "unicode")


@dataclass
class Assigner:
    client: Client
    workspace: Workspace
    source_project: int
    model: TrainedModel | None
    backend_url: str

    def __post_init__(self) -> None:
        self._key, self._xml = self.client.project(self.source_project)
        self._config = parse_config(self._xml)
        self.clips: dict[int, Task] = {}
        self.unreferenced: set[int] = set()
        seen: set[str] = set()
        for task in project_tasks(self.client, self.source_project):
            if video_source(self._config, task).startswith(CLOUD_SCHEMES):
                raise StudyError(f"task {task.id} is in a cloud storage, which only its own project can open")
            if len(self.clips) == MAX_CLIPS:
                raise StudyError(f"the project has over {MAX_CLIPS} videos; put the study's clips in one of their own")
            if (identity := stated_footage(self._config, task).identity) not in seen:
                seen.add(identity)
                self.clips[task.id] = Task(id=task.id, data=task.data)
                self.unreferenced |= set() if task.submissions else {task.id}

    def check_model(self, clips: set[int]) -> None:
        """A model that learned a clip's reference would hand it to the participants."""
        if self.model is None:
            return
        self.model.serving(self._config.ontology, self.workspace.settings.encoders)
        jobs = self.workspace.queue.jobs(self._key, sorted(clips))
        for clip in sorted(clips):
            hashes = self.clips[clip].data.get("sha256"), jobs[clip].video_hash if clip in jobs else None
            if any(str(video) in self.model.videos for video in hashes):
                raise StudyError(f"the model was trained on the video of task {clip}; train it on other videos")

    def create(self, sessions: Iterable[Session]) -> None:
        """Gives each session its project. It leaves none behind when it fails."""
        made: list[Session] = []
        try:
            with self.client.named_failures():
                instructions = self.client.api.projects.get(self.source_project).expert_instruction
                for session in sessions:
                    session.project = self.client.api.projects.create(
                        title=f"{session.participant}: {session.position}, {session.condition}",
                        label_config=study_config(self._xml, session.condition),
                        expert_instruction=instructions,
                        show_collab_predictions=session.condition is not Condition.MANUAL,
                    ).id
                    made.append(session)
                    self._fill(session)
        except BaseException:
            with self.client.named_failures():
                for session in made:
                    self.client.api.projects.delete(session.project)
            raise

    def preannotate(self, sessions: Iterable[Session]) -> None:
        """Predictions are made now, so that waiting for one is not part of anyone's time."""
        for session in (session for session in sessions if session.condition is not Condition.MANUAL):
            tasks = [(task, video_source(self._config, task)) for task in self.client.tasks(session.project)]
            self.workspace.queue.submit(self.client.project(session.project)[0], tasks, Priority.BULK, time.time())

    def _fill(self, session: Session) -> None:
        """Only the tasks' data is copied, and a Manual project has no backend."""
        tasks = [{"data": self.clips[clip].data} for clip in session.clips]
        self.client.api.projects.import_tasks(session.project, request=tasks)
        if session.condition is not Condition.MANUAL:
            key, xml = self.client.project(session.project)
            self.workspace.projects.remember(key, label_config=xml)
            if self.model:
                self.workspace.revisions.publish(key, self.model, "the study's frozen model", {})
            connect_backend(self.client, session.project, self.backend_url, self.workspace.settings)

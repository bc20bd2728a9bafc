"""One turn of the learning loop for a project: read back, train, judge, publish."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hoi_backend.errors import BusyError, LabelStudioError
from hoi_backend.jobs.connection import client_for, current_config
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.meta import digest
from hoi_backend.labelstudio.protocol import project_id
from hoi_backend.learning.project_lessons import ProjectLessons
from hoi_backend.learning.supervision import Supervision
from hoi_backend.logs import log_failure
from hoi_backend.store.revisions import UNTRAINED
from hoi_backend.workspace import Workspace
from hoi_models.learning.gate import judge
from hoi_models.learning.labels import Renames, chained, renames_between
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.training import train
from hoi_models.ontology import Ontology

log = logging.getLogger(__name__)
BUSY_SECONDS = 10.0


@dataclass(frozen=True)
class Learner:
    """`analyse` returns once the jobs that learning queued are over; `pause` lets an open editor's job go first."""

    workspace: Workspace
    analyse: Callable[[], None]
    pause: Callable[[], None] = lambda: None

    def learn_due(self) -> None:
        """Every project is looked at now and then, which is all that it takes where webhooks are blocked."""
        projects, settings = self.workspace.projects, self.workspace.settings
        if (project := projects.learning.claim(settings.learn_every)) is None:
            return
        started = time.time()
        try:
            if client := client_for(settings, project):
                self.learn(client, project.key)
        except BusyError:  # another has the project, and may be waiting for this worker to analyse its videos
            projects.learning.bring_forward(project_id(project.key), started + BUSY_SECONDS)
        except Exception as error:  # noqa: BLE001
            named = log_failure("not learning", error, project.key)
            if isinstance(named, LabelStudioError) and named.cause == "not_found":
                projects.learning.end(project.key)
            projects.remember(project.key, learning_note=f"{named.cause}: {named}")
        projects.learning.rest_until(project.key, 2 * time.time() - started)  # so that bulk work gets half of the time

    def source(self, client: Client, key: str) -> tuple[ProjectLessons, str]:
        """The project's lessons under its present config, and a digest of all that they depend on."""
        label_config = current_config(self.workspace, client, key)
        source = ProjectLessons(self.workspace, key, parse_config(label_config), self.analyse)
        return source, digest([source.read_back(client), label_config, self.workspace.settings.fingerprint])

    def renames(self, key: str, ontology: Ontology) -> Renames:
        current = self.workspace.revisions.current(key)
        return chained(current.renames, renames_between(current.events.ontology, ontology)) if current else {}

    def learn(self, client: Client, key: str, on_request: bool = False) -> str:
        """Returns what happened, in a sentence. A request waits for its turn, and tries even with nothing new."""
        with self.workspace.database.lock(f"learn-{key}", wait=on_request):
            source, state = self.source(client, key)
            project = self.workspace.projects.get(key)
            assert project  # `source` remembered it
            supervision = Supervision(self.workspace, key, source.config)
            if state != project.learned_state or (project.history or {}).get("revision") != project.revision:
                supervision.refit()  # before training, so that authority is withdrawn at once
            if state == project.learned_state and not on_request:
                return project.learning_note or ""
            renames = self.renames(key, source.config.ontology)
            lessons, failed = source.lessons(renames)
            note = self._revise(key, source.config.ontology, lessons, renames, failed)
            note += f" {failed} annotated videos could not be analysed." if failed else ""
            if self.workspace.revisions.number(key) != project.revision:
                supervision.refit()
            for lesson in lessons:  # it points back at its context, which would keep the evidence in memory
                lesson.context.memory.clear()
            self.workspace.projects.remember(key, learned_state=state, learning_note=note)
            log.info("%s", note, extra={"project": key})
            return note

    def _revise(self, key: str, ontology: Ontology, lessons: list[Lesson], renames: Renames, failed: int) -> str:
        revisions, encoders = self.workspace.revisions, self.workspace.settings.encoders
        current, videos = revisions.current(key), {lesson.name: lesson.digest for lesson in lessons}
        learned = current.videos if current and current.encoders == encoders else {}
        unchanged = {name for name, labels in videos.items() if learned.get(name) == labels}
        if videos == learned and current and current.events.ontology == ontology:
            return "Nothing new to learn."
        if failed and learned.keys() - videos.keys() and len(unchanged) == len(videos):
            return "Kept the current revision."
        fit = partial(train, ontology, pause=self.pause)
        summary = f"{sum(len(lesson.events) for lesson in lessons)} events in {len(lessons)} videos"
        # A copy of another project's model has none of this one's videos, and is itself the one to beat.
        is_copy = current and current.encoders == encoders and not current.videos
        copied = current.serving(ontology, encoders) if current and is_copy else None
        verdict = (
            judge(lessons, unchanged, lambda some: copied if copied and not some else fit(some)) if lessons else None
        )
        if verdict is None:
            if current and not failed and not copied:  # the annotations that it came from are gone
                revisions.switch(key, UNTRAINED)
            return "Too few reviewed events to learn from yet."
        summary += f"; held-out accuracy {verdict.before:.0%} before, {verdict.after:.0%} after"
        if copied and verdict.after <= verdict.before:
            return f"Kept the copied model, since this project's own is no better yet: {summary}."
        if verdict.is_worse:
            return f"Kept the current revision, since the new annotations make it worse: {summary}."
        number = revisions.publish(
            key, TrainedModel(fit(lessons), encoders, videos, renames), summary, verdict.outcomes
        )
        return f"Published revision {number}: {summary}."

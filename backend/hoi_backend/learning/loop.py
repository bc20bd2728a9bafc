"""One turn of the learning loop for a project: read back, train, judge, publish."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from hoi_backend.analyst import Analyst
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
from hoi_models.captions.gallery import Enrolment, GalleryError, is_name
from hoi_models.learning.labels import Renames, chained, renames_between
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.parts import PARTS, Identity
from hoi_models.learning.teacher import Digests
from hoi_models.ontology import Ontology
from hoi_models.wording import name_key

log = logging.getLogger(__name__)
BUSY_SECONDS = 10.0


@dataclass(frozen=True)
class Learner:
    """`analyse` returns once the jobs that learning queued are over; `pause` lets an open editor's job go first."""

    workspace: Workspace
    analyst: Analyst
    analyse: Callable[[], None]
    pause: Callable[[], None] = lambda: None
    _tried: dict[str, dict[str, Digests]] = field(default_factory=dict)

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
            if not source.config.learns:
                return "Learning is off."
            project = self.workspace.projects.get(key)
            assert project  # `source` remembered it
            supervision = Supervision(self.workspace, key, source.config)
            if state != project.learned_state or (project.history or {}).get("revision") != project.revision:
                supervision.refit()  # before training, so that authority is withdrawn at once
            if state == project.learned_state and not on_request:
                return project.learning_note or ""
            if state != project.learned_state:
                self.workspace.projects.remember(key, learning_note="Learning from the latest annotations now.")
            renames = self.renames(key, source.config.ontology)
            lessons, failed = source.lessons(renames)
            remark = self._enrol(key, lessons, not failed and not source.is_at_limit(lessons))
            note = self._revise(key, source.config.ontology, lessons, renames, not failed, on_request) + remark
            note += f" {failed} annotated videos could not be analysed." if failed else ""
            if self.workspace.revisions.number(key) != project.revision:
                supervision.refit()
            for lesson in lessons:  # it points back at its context, which would keep the evidence in memory
                for context in (lesson.context, *lesson.views):
                    context.memory.clear()
            self.workspace.projects.remember(key, learned_state=state, learning_note=note)
            log.info("%s", note, extra={"project": key})
            return note

    def _enrol(self, key: str, lessons: list[Lesson], is_whole: bool) -> str:
        """Each reviewed name is a sighting. Those of videos not among the lessons stay. Returns any trouble."""
        named = [(lesson.name, one) for lesson in lessons for one in Identity.examples(lesson)]
        enrolments = [
            Enrolment.of(one.name, video + digest([at, name_key(one.name), one.views[0].track]), view.portraits, True)
            for video, one in named
            for at, view in enumerate(one.views)
            if is_name(one.name)
        ]
        workspace, in_sight = self.workspace, ("",) if is_whole else tuple(lesson.name for lesson in lessons)
        before = workspace.galleries.matching(key).people.keys()
        try:
            workspace.galleries.change(
                workspace.database, key, lambda own: own.following(enrolments, in_sight), remakes=True
            )
        except GalleryError as error:  # the other parts can still learn
            return f" Nobody was enrolled: {error}."
        if workspace.galleries.matching(key).people.keys() != before:
            workspace.projects.outdate_predictions(key)
        return ""

    def _revise(
        self, key: str, ontology: Ontology, lessons: list[Lesson], renames: Renames, is_whole: bool, eager: bool
    ) -> str:
        revisions, current = self.workspace.revisions, self.workspace.revisions.current(key)
        teacher = replace(self.analyst.teacher(ontology, self.pause), tried=self._tried.setdefault(key, {}))
        model, results = teacher.revised(current, lessons, renames, is_whole, eager)
        summary = ". ".join(result.note for result in results.values())
        if model is None:
            return f"Kept the current revision: {summary}." if results else "Nothing new to learn."
        if not model.videos:  # the annotations that it came from are gone
            revisions.switch(key, UNTRAINED)
            return f"Untrained again: {summary}."
        # How a part did on held-out videos holds for as long as that part stays.
        stays = {part.KIND for part in PARTS if not (part.NAME in results and results[part.NAME].replaces)}
        earlier = revisions.held_out(key) if current else {}
        held_out = {name: own for name, own in earlier.items() if name.partition(".")[0] in stays}
        held_out |= {name: own for result in results.values() for name, own in result.outcomes.items()}
        return f"Published revision {revisions.publish(key, model, summary, held_out)}: {summary}."

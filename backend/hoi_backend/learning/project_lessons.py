"""A project's annotations as lessons: read back from Label Studio, and paired with their videos' evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hoi_backend.errands import view_note
from hoi_backend.errors import PASSING_CAUSES
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate
from hoi_backend.labelstudio.protocol import Task, project_id
from hoi_backend.labelstudio.responses import taught_scene
from hoi_backend.learning.supervision import Supervision
from hoi_backend.store.queue import Priority
from hoi_backend.store.reviews import Reviews
from hoi_backend.store.tables import JobState
from hoi_backend.workspace import Workspace, other_views, video_source
from hoi_models.context import Context
from hoi_models.learning.labels import Renames, respelled
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.parts import PARTS
from hoi_models.lexicon import Lexicon, lexicon_prompts

# The newest annotations up to these limits are learned from, which bounds memory and time.
MAX_TASKS = 2000
MAX_EVENTS = 10_000
MAX_SECONDS = 12 * 3600
WORTH_ANOTHER_TRY = PASSING_CAUSES | {"media_unavailable"}


@dataclass(frozen=True)
class ProjectLessons:
    """`analyse` returns once the jobs that were queued for learning are over."""

    workspace: Workspace
    key: str
    config: EditorConfig
    analyse: Callable[[], None]

    @property
    def _reviews(self) -> Reviews:
        return Reviews(self.workspace.database, self.key)

    def read_back(self, client: Client) -> str:
        """Bring our copy up to date, fetching only what changed. Returns a digest of it."""
        stamps, known = client.annotated_stamps(project_id(self.key), MAX_TASKS), self._reviews.stamps()
        changed = [task_id for task_id, stamp in stamps.items() if known.get(task_id) != stamp]
        gone, supervision = known.keys() - stamps.keys(), Supervision(self.workspace, self.key, self.config)
        for task in client.tasks_by_id(project_id(self.key), sorted(changed, key=stamps.__getitem__)):
            supervision.record(task)
            self._reviews.put(task, stamps[task.id])
        for task_id in gone if len(stamps) < MAX_TASKS else ():  # past the limit, an old task only drops out of view
            supervision.record(Task(id=task_id, data={}))
        self._reviews.remove(gone)
        return self._reviews.digest()

    def lessons(self, renames: Renames) -> tuple[list[Lesson], int]:
        """And the number of annotated tasks whose video could not be analysed."""
        tasks = [task for task in self._reviews.tasks() if task.submitted]
        self._analyse_missing(tasks)
        jobs = self.workspace.queue.jobs(self.key, [task.id for task in tasks])
        words = self.workspace.cache.words(lexicon_prompts(self.config.ontology))
        lessons: dict[str, Lesson] = {}
        failed, events, seconds, kept = 0, 0, 0.0, {job.video_hash or "" for job in jobs.values()}
        # Of two tasks with one video, one must do: the other would leak into whatever is held out.
        for task in sorted(tasks, key=lambda task: not task.submitted[0].ground_truth):
            name = jobs[task.id].video_hash or ""
            if name in lessons or events > MAX_EVENTS or seconds > MAX_SECONDS:
                continue
            if not (name and words and (evidence := self.workspace.cache.kept_evidence(self.key, name))):
                failed += 1
                continue
            grid = FrameGrid(editor_rate(self.config.frame_rate, task.data), evidence.video)
            scene = respelled(taught_scene(self.config, grid, task.submitted[0]), self.config.ontology, renames)
            lesson = Lesson(name, Context(evidence, self.config.ontology, Lexicon(**words)), scene)
            views = {own: self.workspace.cache.kept_evidence(self.key, own) for own in self._views(task) if own}
            lesson = replace(
                lesson, views=tuple(replace(lesson.context, evidence=v, memory={}) for v in views.values() if v)
            )
            kept |= views.keys()
            if any(part.digest(lesson) for part in PARTS):
                lessons[name], events, seconds = lesson, events + len(lesson.events), seconds + evidence.video.duration
        self.workspace.cache.keep_only(self.key, kept)
        return [lessons[name] for name in sorted(lessons)], failed

    def is_at_limit(self, lessons: list[Lesson]) -> bool:
        """Whether older annotations may have been left out."""
        events = sum(len(lesson.events) for lesson in lessons)
        seconds = sum(lesson.context.evidence.video.duration for lesson in lessons)
        return len(self._reviews.stamps()) >= MAX_TASKS or events > MAX_EVENTS or seconds > MAX_SECONDS

    def _views(self, task: Task) -> list[str | None]:
        """The content hash of each other view: None until it is analysed, and empty if it cannot be."""
        notes = [self.workspace.cache.note(view_note(self.key, source)) for source in other_views(task)]
        return [None if note is None else note.decode() for note in notes]

    def _analyse_missing(self, tasks: list[Task]) -> None:
        workspace = self.workspace
        jobs, missing = workspace.queue.jobs(self.key, [task.id for task in tasks]), []
        has_words = workspace.cache.words(lexicon_prompts(self.config.ontology)) is not None
        for task in tasks:
            job, source = jobs.get(task.id), video_source(self.config, task)
            is_current = job is not None and job.source == source
            if job and is_current and job.state == JobState.FAILED:
                is_current = job.cause not in WORTH_ANOTHER_TRY
            elif job and is_current:
                is_current = has_words and workspace.cache.has_evidence(self.key, job.video_hash or "")
                is_current &= all(
                    own is not None and (not own or workspace.cache.has_evidence(self.key, own))
                    for own in self._views(task)
                )
            if not is_current:
                missing.append((task, source))
        workspace.queue.submit(self.key, missing, Priority.LEARNING, deliver_at=None)
        self.analyse()

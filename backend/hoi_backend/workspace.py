"""What the web process and the worker share: the stores, and drafting from what is cached. It runs no model."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from pydantic import TypeAdapter

from hoi_backend.errands import StoredErrands
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.editing import Prediction, TaskEditor
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate, task_value
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.labelstudio.responses import proposals_in
from hoi_backend.settings import Settings
from hoi_backend.store.cache import Cache
from hoi_backend.store.crew import Crew
from hoi_backend.store.database import Database
from hoi_backend.store.galleries import Galleries
from hoi_backend.store.projects import Projects, StoredBatches
from hoi_backend.store.queue import Priority, Queue, Run
from hoi_backend.store.revisions import Revisions
from hoi_backend.store.tables import Job, Project
from hoi_backend.store.trace import Trace
from hoi_models.captions.gallery import MAX_NAME_LETTERS
from hoi_models.captions.mviml import MAX_VIEWS
from hoi_models.context import Context
from hoi_models.control.policy import History, Policy
from hoi_models.errands import Aids, Tell
from hoi_models.learning.model_file import TrainedModel
from hoi_models.lexicon import Lexicon, lexicon_prompts
from hoi_models.scene import Authority

CONTEXTS_IN_MEMORY = 32
HISTORY = TypeAdapter(History)


def video_source(config: EditorConfig, task: Task) -> str:
    """Empty when the task has none; the worker then fails the task by name."""
    source = task_value(config.video_value, task.data) or task.data.get("$undefined$")
    return source.strip().replace("\0", "") if isinstance(source, str) else ""


def other_views(task: Task) -> list[str]:
    """The addresses of further videos of the same moments."""
    views = task.data.get("views")
    return [view for view in views if isinstance(view, str)][: MAX_VIEWS - 1] if isinstance(views, list) else []


def errands_of(editor: TaskEditor) -> StoredErrands:
    assert isinstance(editor.aids.errands, StoredErrands)  # as `Workspace.editor` made it
    return editor.aids.errands


def _wearer(task: Task) -> str | None:
    name = task.data.get("wearer")
    return " ".join(str(name).split())[:MAX_NAME_LETTERS] or None if isinstance(name, str | int) else None


def _policy(project: Project | None, config: EditorConfig, task: Task) -> Policy:
    """Drafts are the caller's, so they tell who is asking."""
    history = HISTORY.validate_python(project.history) if project and project.history else History()
    cap = config.cap or Authority.HUMAN_ONLY
    is_checked = project and (history.revision, history.error_limit) == (project.revision, config.error_limit)
    if cap is Authority.SAFE_LOCAL and not is_checked:
        cap = Authority.HUMAN_CONFIRM
    return Policy(history, cap, next((draft.annotator for draft in task.drafts), None))


class Workspace:
    """`teller` runs the trained caption decoder, which only a worker may."""

    def __init__(self, settings: Settings, teller: Tell | None = None) -> None:
        self.settings, self._teller, self.galleries = settings, teller, Galleries(settings)
        self.database = Database(settings)
        self.queue, self.projects, self.cache = Queue(self.database), Projects(self.database), Cache(settings)
        self.revisions, self.crew = Revisions(settings, self.database), Crew(self.database)
        self._contexts: OrderedDict[tuple[str, EditorConfig, TrainedModel | None], Context] = OrderedDict()
        self._lock = threading.Lock()

    def submit(
        self,
        project: str,
        config: EditorConfig,
        tasks: Iterable[Task],
        priority: Priority,
        deliver_at: float | None = None,
        run: Run | None = None,
    ) -> None:
        self.queue.submit(project, ((task, video_source(config, task)) for task in tasks), priority, deliver_at, run)

    def editor(self, config: EditorConfig, task: Task, job: Job | None) -> TaskEditor | None:
        """None until the worker has analysed the task's video and embedded the config's words."""
        if job is None or not job.video_hash or job.source != video_source(config, task):
            return None
        project = self.projects.get(job.project)
        revision = project.revision if project else 0
        model = self.revisions.serving(job.project, revision, config.ontology)
        if (context := self._context(job.video_hash, config, model)) is None:
            return None
        grid = FrameGrid(editor_rate(config.frame_rate, task.data), context.evidence.video)
        errands = StoredErrands(self.cache, job.project, job.video_hash, context, self._teller)
        return TaskEditor(
            config,
            grid,
            context,
            StoredBatches(self.database, job.project, job.task_id),
            task,
            revision,
            _policy(project, config, task),
            Aids(self.galleries.matching(job.project), _wearer(task), errands),
        )

    def traced(
        self, kind: str, project: str, editor: TaskEditor, prediction: Prediction, **details: object
    ) -> Prediction:
        content = {"proposals": proposals_in(prediction["result"]), **details}
        Trace(self.database, project).append(kind, content, editor.revision, editor.task.id, editor.policy.annotator)
        return prediction

    def _context(self, video_hash: str, config: EditorConfig, model: TrainedModel | None) -> Context | None:
        with self._lock:
            context = self._contexts.pop((video_hash, config, model), None)
        if context is None:
            words = self.cache.words(lexicon_prompts(config.ontology))
            if words is None or (evidence := self.cache.evidence(video_hash)) is None:
                return None
            context = Context(evidence, config.ontology, Lexicon(**words))
            context = model.applied_to(context) if model else context
        with self._lock:
            self._contexts[video_hash, config, model] = context
            if len(self._contexts) > CONTEXTS_IN_MEMORY:
                self._contexts.popitem(last=False)[1].memory.clear()  # it points back at its context
        return context

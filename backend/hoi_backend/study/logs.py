"""A study's rows: Label Studio's annotations, joined with the backend's trace."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hoi_backend.formats.footage import Footage, Measurer
from hoi_backend.formats.provenance import provenance_of
from hoi_backend.formats.submissions import AnnotatedTask, Submission, project_tasks
from hoi_backend.formats.submitted_scene import grid_for, submitted_scene
from hoi_backend.formats.work import Remarks, Work
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import EditorConfig, parse_config
from hoi_backend.labelstudio.meta import digest
from hoi_backend.labelstudio.reading import Reading
from hoi_backend.labelstudio.responses import responses_in, reviewed_readings
from hoi_backend.store.projects import StoredBatches
from hoi_backend.store.trace import Trace
from hoi_backend.study.matching import Judgement, judged
from hoi_backend.study.operations import field_operations
from hoi_backend.study.plan import Condition, Session, StudyError
from hoi_backend.study.references import References, placed_events
from hoi_backend.study.rows import EventRow, Kind, Operation, Row, Trial
from hoi_backend.study.trace_digest import TraceDigest
from hoi_backend.workspace import Workspace
from hoi_models.errors import HoiError
from hoi_models.ontology import NO_OBJECT
from hoi_models.progress import OnProgress
from hoi_models.scene import Event, Scene

TRACED = ("start", "hand", "onset", "verb", "noun")


@dataclass(frozen=True)
class _Project:
    id: int
    key: str
    config: EditorConfig
    session: Session | None
    trace: TraceDigest
    is_traced: bool


@dataclass(frozen=True)
class Logs:
    client: Client
    workspace: Workspace
    measurer: Measurer
    references: References = field(default_factory=References)
    remarks: Remarks = field(default_factory=Remarks)

    def refer_to(self, project: int) -> None:
        """Each task's leading annotation becomes its video's reference."""
        config = parse_config(self.client.project(project)[1])
        for task in (task for task in project_tasks(self.client, project) if task.submissions):
            footage = self.measurer.footage(config, task, self.remarks)
            self.references.add(footage, _read(config, task, footage, task.submissions[0])[1])

    def rows(self, projects: dict[int, Session | None], on_progress: OnProgress) -> Iterator[Row]:
        for done, (project_id, session) in enumerate(projects.items()):
            key, xml = self.client.project(project_id)
            trace = TraceDigest(project_id, Trace(self.workspace.database, key).entries())
            project = _Project(
                project_id, key, parse_config(xml), session, trace, bool(self.workspace.projects.get(key))
            )
            annotators: set[str | None] = set()

            def advance(share: float, done: int = done) -> None:
                on_progress((done + share) / len(projects))

            for task in project_tasks(self.client, project_id, advance):
                annotators.update(annotation.annotator for annotation in task.submissions)
                try:
                    yield from list(self._task_rows(project, task))
                except StudyError:
                    raise
                except HoiError as error:
                    self.remarks.fail(f"task {task.id}", error)
            self.remarks.note("Participants' projects with several annotators", bool(session) and len(annotators) > 1)
            yield from trace.rest()

    def _task_rows(self, project: _Project, task: AnnotatedTask) -> Iterator[Row]:
        """Outside a planned study, a task's ground truth is its reference and no trial."""
        truth = [annotation for annotation in task.submissions if annotation.ground_truth and not project.session]
        trials = sorted(task.submissions[len(truth) :], key=lambda annotation: annotation.id or 0)
        logged = project.trace.take(task.id, trials)
        self.remarks.left_out("skipped annotations", len(task.annotations) - len(task.submissions))
        self.remarks.note("Ground-truth annotations, which are references and no trials", len(truth))
        if trials:
            footage = self.measurer.footage(project.config, task, self.remarks)
            reference = self.references.of(footage)
            if reference is None and truth:
                reference = placed_events(_read(project.config, task, footage, truth[0])[1])
            for annotation in trials:
                refreshes = sum(operation.trial == annotation.id for operation in logged)
                yield from self._trial_rows(project, task, footage, annotation, reference, refreshes)
        yield from logged

    def _trial_rows(
        self,
        project: _Project,
        task: AnnotatedTask,
        footage: Footage,
        annotation: Submission,
        reference: list[Event] | None,
        refreshes: int,
    ) -> Iterator[Row]:
        readings, scene = _read(project.config, task, footage, annotation)
        clock, events = Work(footage.name, scene, footage.stamps).clock, placed_events(scene)
        matches, session = judged(events, reference or [], clock), project.session
        operations = self._operations(project, task, footage, annotation, readings)
        condition = session.condition if session else Condition.ASSIST if project.config.cap else Condition.MANUAL
        if condition is Condition.MANUAL and any(operation.kind != Kind.ENTRY for operation in operations):
            self.remarks.note("Manual trials that had suggestions")
        yield Trial(
            trial=annotation.id or 0,
            project=project.id,
            task=task.id,
            clip=footage.name,
            video=digest(footage.identity),
            participant=session.participant if session else annotation.annotator,
            annotator=annotation.annotator,
            condition=condition,
            position=session.position if session else None,
            saved_at=annotation.updated_at,
            seconds=annotation.lead_time,
            fps=clock.fps,
            events=len(events),
            actions=refreshes + sum(operation.actions for operation in operations),
            refreshes=refreshes,
            reference_events=None if reference is None else len(reference),
            matched_events=None if reference is None else len(matches),
            complete_events=None if reference is None else sum(judgement.complete for _, judgement in matches.values()),
        )
        yield from _event_rows(annotation.id or 0, scene, events, matches)
        yield from operations

    def _operations(
        self, project: _Project, task: AnnotatedTask, footage: Footage, annotation: Submission, readings: list[Reading]
    ) -> list[Operation]:
        config, log = project.config, StoredBatches(self.workspace.database, project.key, task.id)
        responses = responses_in(config, grid_for(config, task, footage, annotation), annotation, log)
        if responses and not project.is_traced:
            raise StudyError(
                f"project {project.id} had suggestions, but {self.workspace.settings.home} has no trace of it, so "
                "deletions and refreshes would go uncounted; run this with the backend's HOI_HOME"
            )
        if annotation.parent_prediction and not any(reading.region.meta for reading in readings):
            responses = responses or project.trace.all_rejected(task.id)
        operations = field_operations(config, readings, responses, project.trace.accepted.get(annotation.id, ()))
        for operation in operations:
            operation.trial, operation.project, operation.task = annotation.id, project.id, task.id
        return operations


def _read(
    config: EditorConfig, task: AnnotatedTask, footage: Footage, annotation: Submission
) -> tuple[list[Reading], Scene]:
    grid = grid_for(config, task, footage, annotation)
    readings = reviewed_readings(config, grid, annotation)
    return readings, submitted_scene(config, grid, footage, readings)


def _event_rows(
    trial: int, scene: Scene, events: Iterable[Event], matches: dict[str, tuple[Event, Judgement]]
) -> Iterator[EventRow]:
    names = {track.id: track.identity.value for track in scene.tracks}
    for event in events:
        values = {name: event.fields[name].value for name in ("subject", "end", *TRACED)}
        values |= {f"{name}_provenance": provenance_of(event).get(name) for name in TRACED}
        values["noun"] = (event.noun.value or NO_OBJECT) if event.noun.filled else None
        if event.id in matches:
            values |= {"reference": matches[event.id][0].id, **matches[event.id][1]._asdict()}
        yield EventRow(trial=trial, event=event.id, subject_name=names.get(event.subject.value or ""), **values)  # type: ignore[arg-type]

"""Training a project's event model from its lessons."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from hoi_models.events.model import EventModel
from hoi_models.learning.calibration import calibrated
from hoi_models.learning.heads import fit_heads
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.spans import fit_proposer
from hoi_models.ontology import Ontology

T = TypeVar("T")
FOLDS = 4
MAX_CALIBRATION_EVENTS = 400  # plenty for some thirty weights


def train(
    ontology: Ontology,
    lessons: list[Lesson],
    without: frozenset[str] = frozenset(),
    pause: Callable[[], None] = lambda: None,
) -> EventModel:
    """`pause` is called between steps, so that more urgent work can go first."""
    blank = replace(EventModel.untrained(ontology), without=without)
    lessons = [lesson for lesson in lessons if lesson.trust.any()]
    if not any((lesson.trust == 1).any() for lesson in lessons):
        return blank
    parts = lessons if len(lessons) > 1 else lessons[0].split(FOLDS)
    folds = [parts[at::FOLDS] for at in range(min(FOLDS, len(parts)))]
    unseen = []
    for fold in folds:
        pause()
        heads, room = (
            fit_heads(blank, [part for part in parts if part not in fold]),
            MAX_CALIBRATION_EVENTS / len(folds),
        )
        for lesson in sorted(fold, key=lambda lesson: -(lesson.trust == 1).mean()):
            if room > 0:
                unseen.append((heads, lesson))
                room -= len(lesson.events)
    pause()
    model = calibrated(fit_heads(blank, lessons), unseen)
    pause()
    return replace(model, proposer=fit_proposer(folds))


def cross_trained(
    fit: Callable[[list[Lesson]], T], lessons: list[Lesson], folds: int = 5
) -> Iterator[tuple[T, Lesson]]:
    """Each lesson with a model that has seen nothing of its name."""
    names = sorted({lesson.name for lesson in lessons})
    for fold in filter(None, (set(names[at::folds]) for at in range(folds))):
        model = fit([lesson for lesson in lessons if lesson.name not in fold])
        yield from ((model, lesson) for lesson in lessons if lesson.name in fold)

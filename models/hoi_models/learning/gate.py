"""Whether new and changed annotations make the model worse, judged on videos that neither side has seen."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from hoi_models.control.guarantee import Outcome
from hoi_models.events.model import EventModel
from hoi_models.learning.evaluation import FIELDS, Examiner, Rows, pooled
from hoi_models.learning.lessons import SPAN, Lesson

HELD_OUT_EVERY = 4
SPAN_MEASURE = "f1_at_0.25"


@dataclass(frozen=True)
class Verdict:
    """Mean accuracy over the held-out reviewed values, without and with the new annotations."""

    is_worse: bool
    before: float
    after: float
    outcomes: dict[str, list[Outcome]]  # by field, with the new annotations


def held_out_of(judges: list[Lesson], unchanged: Collection[str]) -> list[Lesson]:
    """About a quarter of the old lessons and of the new ones; none when there is only one."""
    old, new = ([part for part in judges if (part.name in unchanged) == is_old] for is_old in (True, False))
    # The last of each kind stays in training, or the two sides would not differ.
    return (old[:-1:HELD_OUT_EVERY] + new[:-1:HELD_OUT_EVERY] or old) if len(judges) > 1 else []


def judge(
    lessons: list[Lesson], unchanged: Collection[str], train: Callable[[list[Lesson]], EventModel]
) -> Verdict | None:
    """`unchanged` names the videos that the current revision learned just as they are now.

    The current revision has seen the held-out videos, so a stand-in is trained without them. A drop within one
    standard error is chance. None when there is too little to hold anything out.
    """
    parts = lessons[0].split(2)[::-1] if len(lessons) == 1 else lessons
    if not (held_out := held_out_of([part for part in parts if (part.trust == 1).any()], unchanged)):
        return None
    rest = [part for part in parts if part not in held_out]
    challenger = train(rest)
    before, after = (
        _marks(train([part for part in rest if part.name in unchanged]), held_out),
        _marks(challenger, held_out),
    )
    outcomes: dict[str, list[Outcome]] = {}
    for video, lesson in enumerate(held_out):
        for name, score, right in Examiner(challenger, lesson).outcomes():
            outcomes.setdefault(f"event.{name}", []).append(Outcome(video, score, right))
    changes = [np.subtract(after[name], before[name]) for name in FIELDS if name in after]
    change, variance = sum(map(np.sum, changes)), sum(len(part) * part.var() for part in changes)
    if SPAN_MEASURE in after:
        # Spans do not pair up. Their F1 counts once for each event, with the variance of a proportion.
        count = sum(len(lesson.events) for lesson in held_out)
        change += count * (np.mean(after[SPAN_MEASURE]) - np.mean(before[SPAN_MEASURE]))
        variance += count * np.var(before[SPAN_MEASURE])
    means = [float(np.mean([mark for marks in side.values() for mark in marks] or 0)) for side in (before, after)]
    return Verdict(bool(change < -np.sqrt(variance)), means[0], means[1], outcomes)


def _marks(model: EventModel, lessons: list[Lesson]) -> Rows:
    rows = [Examiner(model, lesson).spans_given() for lesson in lessons]
    drawn = [lesson for lesson in lessons if np.mean(lesson.trust[:, SPAN] == 1) >= 0.5]
    rows += [Examiner(model, lesson).nothing_given() for lesson in drawn]
    return {name: marks for name, marks in pooled(rows).items() if name in (*FIELDS, SPAN_MEASURE)}

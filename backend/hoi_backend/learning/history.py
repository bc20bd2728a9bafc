"""From the trace to what the controller knows: calibration, bounds, and each annotator's habits."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from hoi_backend.labelstudio.responses import Answer, Response
from hoi_models.control.guarantee import Outcome, fit_calibration, safe_threshold
from hoi_models.control.policy import FieldHistory, Habits, History, Policy
from hoi_models.scene import Authority

FAIR_SHARE = 0.9
HABIT_SMOOTHING = 5.0
MIN_CHECKED = 10  # held-out values above a threshold, before a new revision inherits it


class Answered(BaseModel):
    """One version of one annotation."""

    task: int
    annotation: int
    annotator: str | None
    seconds: float | None
    responses: list[Response]

    @property
    def fairly_judged(self) -> set[str]:
        """The fields that were judged nearly every time that it was asked for.

        Someone who only corrects leaves a record of nothing but errors. That is safe for a bound, but a curve fitted to
        it would hide every suggestion.
        """
        judged: dict[str, list[bool]] = defaultdict(list)
        for response in self.responses:
            if response.authority is not Authority.SAFE_LOCAL:
                judged[response.field].append(response.right is not None)
        return {name for name, marks in judged.items() if np.mean(marks) >= FAIR_SHARE}


def fit_history(
    answered: Iterable[Answered],
    revision: int,
    error_limit: float,
    held_out: dict[str, list[Outcome]] | None,
    learned_since: dict[str, int] | None = None,
) -> History:
    """`answered` is oldest first. `held_out` is how the revision did on unseen videos; None for the untrained one.

    `learned_since` has the first revision that learned a field, where that is later than the first of all.
    """
    answered = list(answered)
    outcomes: dict[str, list[tuple[Outcome, Response, bool]]] = defaultdict(list)
    for entry in answered:
        fair = entry.fairly_judged
        for response in entry.responses:
            if response.right is not None and response.score is not None:
                outcome = Outcome(entry.task, response.score, response.right)
                outcomes[response.field].append((outcome, response, response.field in fair))
    fields = {}
    for name, own in outcomes.items():
        learned = name.startswith("event.") or name in (held_out or ())
        # The untrained model shares nothing with the trained ones, so their histories stay apart.
        first = 1 if name.startswith("event.") else (learned_since or {}).get(name, 1)
        alike = [pair for pair in own if not learned or (pair[1].revision >= first) == bool(revision)]
        asked = [
            outcome for outcome, response, fair in alike if fair and response.authority is not Authority.SAFE_LOCAL
        ]
        threshold = safe_threshold([outcome for outcome, *_ in alike], error_limit)
        if learned and held_out is not None and not _passes(held_out.get(name), threshold, error_limit):
            threshold = None
        fields[name] = FieldHistory(*fit_calibration(asked), threshold, len(own))
    project = Policy(History(fields=fields))
    return History(revision=revision, error_limit=error_limit, fields=fields, annotators=_habits(answered, project))


def _passes(held_out: list[Outcome] | None, threshold: float | None, limit: float) -> bool:
    """A bound that earlier revisions earned holds for this one only if it does as well on unseen videos."""
    wrong = [not outcome.right for outcome in held_out or () if threshold is not None and outcome.score >= threshold]
    return len(wrong) >= MIN_CHECKED and bool(np.mean(wrong) <= limit)


def _habits(answered: list[Answered], project: Policy) -> dict[str, Habits]:
    """Acceptance against what the project's curves expect, and seconds for each correction against the project's."""
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(4))
    for entry in answered:
        fair = entry.fairly_judged
        judged = [
            (r, project.confidence(r.field, r.score))
            for r in entry.responses
            if r.right is not None and r.score and r.field in fair
        ]
        surprise, variance = sum(bool(r.right) - p for r, p in judged), sum(p * (1 - p) for _, p in judged)
        corrections = len({r.region for r in entry.responses if r.answer not in (Answer.ACCEPTED, Answer.UNTOUCHED)})
        timed = (entry.seconds, corrections) if entry.seconds and corrections else (0.0, 0)
        sums[entry.annotator or ""] += [surprise, variance, *timed]
    total = sum(sums.values(), np.zeros(4))
    usual = total[2] / total[3] if total[3] else 1.0
    return {
        name: Habits(
            float(surprise / (variance + HABIT_SMOOTHING)),
            float(np.clip((seconds / usual + HABIT_SMOOTHING) / (corrections + HABIT_SMOOTHING), 0.5, 2)),
        )
        for name, (surprise, variance, seconds, corrections) in sums.items()
        if name
    }

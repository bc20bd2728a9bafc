"""From a field's reviewed history to calibrated confidence, and to the score above which its error is bounded."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array
from hoi_models.learning.linear import Choice, fit_softmax

CONFIDENCE = 0.95
# The surest values that a search begins with, in errors that the limit allows among them. Fewer could prove nothing.
STARTS = (8, 20)
STEP = 40  # values that each further test adds
MIN_VIDEOS = 8
RECENT = 4000
FAILURE_FACTOR = 5.0  # the alarm listens for this many times the limit
ALARM_LOG_ODDS = 5.0


class Outcome(NamedTuple):
    """A person looked at a proposal that was made before the model had seen its video."""

    video: int
    score: float
    right: bool


def logit(score: Array | float) -> Array:
    clipped = np.clip(score, 0.005, 0.995)
    return np.log(clipped / (1 - clipped))


def fit_calibration(history: Sequence[Outcome]) -> tuple[float, float]:
    """Platt scaling: the slope and bias on the score's logit. With little history they stay near 1 and 0."""
    choices = [
        Choice(np.array([[logit(outcome.score), 1], [0, 0]]), np.array([outcome.right, not outcome.right]), 1)
        for outcome in history[-RECENT:]
    ]
    slope, bias = fit_softmax(choices, np.array([1.0, 0.0]), np.array([0.5, 1.0])).tolist()
    return max(slope, 0.05), bias


def error_bound(videos: Array, wrong: Array, risk: float) -> float:
    """Clopper and Pearson's upper bound at Korn and Graubard's effective sample size.

    That size shrinks as far as errors cluster by video, and further when there are few videos to tell.
    """
    from scipy.special import betaincinv, stdtrit

    members = np.unique(videos, return_inverse=True)[1]
    counts, errors = np.bincount(members), np.bincount(members, wrong)
    if len(counts) < MIN_VIDEOS or wrong.all():
        return 1.0
    rate, total = wrong.mean(), len(wrong)
    between = np.square(errors - rate * counts).sum() * len(counts) / (len(counts) - 1)
    clustering = max(between / (total * rate * (1 - rate)), 1) if rate else 1.0
    size = total / clustering * (stdtrit(total - 1, 1 - risk) / stdtrit(len(counts) - 1, 1 - risk)) ** 2
    return float(betaincinv(size * rate + 1, size * (1 - rate), 1 - risk))


def safe_threshold(history: Sequence[Outcome], limit: float) -> float | None:
    """The lowest score from which the error is under `limit`; None while there is none. `history` is oldest first.

    Fixed-sequence testing: from a start that depends on no outcome, the threshold falls until a test fails.
    """
    if not history:
        return None
    videos, scores, right = (np.array(column) for column in zip(*history[-RECENT:], strict=True))
    ranked, risk = np.sort(scores)[::-1], (1 - CONFIDENCE) / len(STARTS)

    def holds(since: int, threshold: float) -> bool:
        chosen = since + np.flatnonzero(scores[since:] >= threshold)
        return bool(len(chosen)) and error_bound(videos[chosen], ~right[chosen], risk) <= limit

    def lowest(since: int, thresholds: list[float]) -> list[float]:
        return list(takewhile(partial(holds, since), thresholds))

    firsts = [min(round(errors / limit), len(ranked) - 1) for errors in STARTS]
    searches = [np.unique(ranked[first::STEP])[::-1].tolist() for first in firsts]
    if not any(searches := [lowest(0, thresholds) for thresholds in searches]):
        return None
    # A good past must not hide a drop, so after an alarm the values since then must pass by themselves too.
    watched = np.flatnonzero(scores >= ranked[firsts[-1]])
    if alarm := _last_alarm(~right[watched], limit):
        searches = [lowest(int(watched[alarm - 1]) + 1, thresholds) for thresholds in searches]
    return min((search[-1] for search in searches if search), default=None)


def _last_alarm(wrong: Array, limit: float) -> int:
    """Page's CUSUM: where the errors last showed a sudden drop."""
    failing, last = min(FAILURE_FACTOR * limit, 0.9), 0
    steps = np.log([(1 - failing) / (1 - limit), failing / limit])[wrong.astype(int)]
    while last < len(steps):
        walk = np.append(0, steps[last:].cumsum())
        level = walk - np.minimum.accumulate(walk)
        if level.max() <= ALARM_LOG_ODDS:
            break
        last += int(level.argmax())
    return last

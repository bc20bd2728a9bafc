"""What speaks for each moment of an event being its onset. Positions are shares of the event."""

import numpy as np

from hoi_models.context import Context
from hoi_models.events.hop import OnsetPrior
from hoi_models.events.signals import before_and_after
from hoi_models.evidence import HandSignal
from hoi_models.geometry import Array, areas, boxes_at, centres, gap_between, interpolate
from hoi_models.scene import Span

STEP_SECONDS = 0.05
MAX_POSITIONS = 160
TOLERANCE_SECONDS = 0.2
REACH_SECONDS = (0.2, 0.6)


def onset_positions(seconds: float) -> Array:
    count = int(np.clip(round(seconds / STEP_SECONDS), 2, MAX_POSITIONS))
    return np.arange(count) / count


def log_bell(positions: Array, mean: Array | float, spread: Array | float) -> Array:
    """A Gaussian over the positions for each mean, with heavy tails, as the log of its ratio to a flat line."""
    weights = np.exp(-0.5 * np.square((positions - np.asarray(mean)[..., None]) / np.asarray(spread)[..., None])) + 0.01
    return np.log(weights / weights.mean(axis=-1, keepdims=True))


def prior_scores(positions: Array, prior: OnsetPrior | None) -> Array:
    """HOP's band, trusted as far as it is reliable. An abstention leaves the rest to decide."""
    if prior is None:
        return np.zeros(len(positions))
    band = np.exp(log_bell(positions, prior.position, max((prior.band[1] - prior.band[0]) / 2, 0.03)))
    return np.log(prior.reliability * band + 1.001 - prior.reliability)


def onset_confidence(positions: Array, shares: Array, chosen: int, seconds: float) -> float:
    """The probability that the onset is within the tolerance of the chosen position."""
    return float(shares[np.abs(positions - positions[chosen]) * seconds <= TOLERANCE_SECONDS].sum())


def moment_features(context: Context, hand: HandSignal | None, thing: int, span: Span, positions: Array) -> Array:
    """(positions, features): where each moment lies, and how the hand and its object behave before and after it."""
    seconds = max(span[1] - span[0], 1e-3)
    elapsed = positions * seconds
    curves = _curves(context, hand, thing, span[0] + elapsed)
    columns = [curves, np.maximum.accumulate(curves), np.minimum.accumulate(curves)]
    for reach in REACH_SECONDS:
        columns += before_and_after(curves, max(1, round(reach * len(positions) / seconds)))
    # How much of each curve is behind, and how far it has run above its mean: that peaks where it changes level.
    done = curves.cumsum(axis=0) / (curves.sum(axis=0) + 1e-3)
    columns += [done, np.square(done), 4 * (curves - curves.mean(axis=0)).cumsum(axis=0) / len(curves)]
    columns += [np.exp(-np.square((positions[:, None] - np.linspace(0, 1, 6)) / 0.15))]
    columns += [np.exp(-moments[:, None] / [0.1, 0.5, 1.5]) for moments in (elapsed, seconds - elapsed)]
    return np.hstack(columns, dtype=np.float32)


def _curves(context: Context, hand: HandSignal | None, thing: int, times: Array) -> Array:
    """Each from 0 to 1: seen, touching, openness, speed, share of top speed, way out, nearness, the object's speed."""
    if hand is None:
        return np.zeros((len(times), 8))
    evidence = context.evidence
    part = hand.part(evidence.samples((times[0] - 0.2, times[-1] + 0.2)))
    known, boxes = evidence.times[hand.first + part.start : hand.first + part.stop], hand.boxes[part]
    size, speed, seen = np.sqrt(np.median(areas(boxes))) + 1e-3, hand.speed[part] * hand.seen[part], hand.seen[part]
    way = np.hypot(*(centres(boxes) - centres(boxes[0])).T)
    things = boxes_at(evidence.tracks[thing].keyframes if thing >= 0 else (), known)
    moved = np.hypot(*np.diff(centres(things), axis=0, prepend=centres(things[:1])).T) * evidence.rate / size
    curves = [seen, hand.held[part] >= 0, hand.openness[part], np.tanh(speed / 2), speed / (speed.max() + 1e-3)]
    curves += [way / (way.max() + 1e-3), seen * np.exp(-3 * gap_between(boxes, things) / size), np.tanh(moved)]
    return interpolate(times, known, np.nan_to_num(np.column_stack(curves)))

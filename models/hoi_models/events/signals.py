"""What one person's hands and the picture do at each sample, as numbers that carry over between videos."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hoi_models.evidence import Evidence, HandSignal
from hoi_models.geometry import Array, areas, boxes_at, centres, sizes
from hoi_models.scene import SIDES, Side

HAND_COLUMNS = 11
SETTLED_SECONDS = 30.0


@dataclass(frozen=True, eq=False)
class Signals:
    times: Array
    hands: dict[Side, Array]
    shared: Array

    def lane(self, first: Side, part: slice = slice(None)) -> Array:
        """That hand's columns, the other's, and then what belongs to neither."""
        return np.hstack([self.hands[first][part], self.hands[SIDES[first == "left"]][part], self.shared[part]])


def person_signals(evidence: Evidence, owner: str | None) -> Signals:
    """Over the time in which the person's hands are seen. With no owner, only the picture's own motion."""
    hands = {hand.side: hand for hand in evidence.hands if hand.owner == owner}
    margin = round(evidence.rate)
    first = max(0, min((hand.first for hand in hands.values()), default=0) - margin)
    stop = max((hand.stop for hand in hands.values()), default=len(evidence.times)) + margin
    times = evidence.times[first:stop]
    frame = np.tile([0.0, 0.0, evidence.video.width, evidence.video.height], (len(times), 1))
    for track in evidence.tracks:
        if track.id == owner and track.label:  # a body is in view, so its hands are placed relative to it
            body = boxes_at(track.keyframes, times)
            frame = np.where(np.isnan(body), frame, body)
    columns = {side: _hand_columns(hands.get(side), first, frame) for side in SIDES}
    apart = np.hypot(*(columns["left"][:, 1:3] - columns["right"][:, 1:3]).T)
    grid = evidence.motion_grid[first:stop].astype(np.float32)
    shared = np.column_stack([apart, np.tanh(10 * evidence.camera_velocity[first:stop]), np.tanh(8 * grid)])
    settled = {side: _less_usual(values, times) for side, values in columns.items()}
    return Signals(times, settled, _less_usual(shared, times))


def settled_share(times: Array) -> float:
    """In a long video, the mean is the camera's place and the room. In a short one it is the action, so it stays."""
    return min(1.0, float(times[-1] - times[0]) / SETTLED_SECONDS)


def _less_usual(values: Array, times: Array) -> Array:
    return (values - settled_share(times) * values.mean(axis=0)).astype(np.float32)


def _hand_columns(hand: HandSignal | None, first: int, frame: Array) -> Array:
    if hand is None:
        return np.zeros((len(frame), HAND_COLUMNS))
    own = frame[hand.first - first : hand.stop - first]
    size, seen = np.maximum(sizes(own), 1), hand.seen[:, None]
    place = [(centres(hand.boxes) - centres(own)) / size, np.sqrt(areas(hand.boxes) / size.prod(axis=1))]
    motion = np.tanh(np.column_stack([hand.velocity, hand.speed]) / 2) * seen
    columns = np.column_stack([seen, *place, hand.openness, hand.pointing, motion, hand.held >= 0])
    padded = np.pad(columns, ((hand.first - first, first + len(frame) - hand.stop), (0, 0)), mode="edge")
    outside = np.ones(len(padded), bool)
    outside[hand.first - first : hand.stop - first] = False
    padded[outside, 0] = padded[outside, -4:] = 0
    return padded


def window_means(times: Array, values: Array, edges: Array) -> Array:
    """The mean between each two edges, or the nearest value where there is none between them."""
    cuts = np.searchsorted(times, edges).tolist()
    means = np.empty((len(cuts) - 1, values.shape[1]), np.float32)
    for row, (first, stop) in enumerate(pairwise(cuts)):
        if first == stop:
            first, stop = max(first - 1, 0), stop + 1
        means[row] = values[first:stop].mean(axis=0, dtype=np.float32)
    return means


def before_and_after(values: Array, reach: int) -> tuple[Array, Array]:
    """At each row, the mean of the `reach` rows before it, and of those from it on."""
    padded = np.concatenate([values[:1].repeat(reach, axis=0), values, values[-1:].repeat(reach, axis=0)])
    sums = np.concatenate([np.zeros_like(values[:1]), padded.cumsum(axis=0, dtype=float)])
    means = ((sums[reach:] - sums[:-reach]) / reach).astype(np.float32)
    return means[: len(values)], means[reach : reach + len(values)]

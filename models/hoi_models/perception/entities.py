"""Joining tracklets that are one person or one thing."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hoi_models.geometry import Array, box_around, bridged_runs, centres, interpolate, iou, share_inside, sizes
from hoi_models.perception.observations import BoxTracklet
from hoi_models.perception.probes import Probes

MAX_OCCLUSION_SECONDS = 3.0
MAX_BRIDGE_SECONDS = 0.8
SAME_LOOK = 0.8


@dataclass(eq=False)
class Trail:
    """Boxes at the samples from `first` on; NaN where there is none."""

    first: int
    boxes: Array

    @property
    def stop(self) -> int:
        return self.first + len(self.boxes)

    @property
    def visible(self) -> Array:
        return ~np.isnan(self.boxes[:, 0])

    def over(self, first: int, stop: int) -> Array:
        boxes = np.full((stop - first, 4), np.nan)
        low, high = max(first, self.first), min(stop, self.stop)
        if low < high:
            boxes[low - first : high - first] = self.boxes[low - self.first : high - self.first]
        return boxes

    def bridged(self, longest_gap: int) -> "Trail":
        known = np.flatnonzero(self.visible)
        boxes = self.boxes.copy()
        for first, stop in bridged_runs(self.visible, longest_gap):
            boxes[first:stop] = interpolate(np.arange(first, stop), known, self.boxes[known])
        return Trail(self.first, boxes)

    @classmethod
    def layered(cls, trails: list["Trail"]) -> "Trail":
        """Later trails cover earlier ones."""
        first = min(trail.first for trail in trails)
        boxes = np.full((max(trail.stop for trail in trails) - first, 4), np.nan)
        for trail in trails:
            boxes[trail.first - first : trail.stop - first][trail.visible] = trail.boxes[trail.visible]
        return cls(first, boxes)

    @classmethod
    def enclosing(cls, trails: list["Trail"]) -> "Trail":
        union = cls.layered(trails)
        for trail in trails:
            part = union.boxes[trail.first - union.first : trail.stop - union.first]
            part[:, :2], part[:, 2:] = np.fmin(part, trail.boxes)[:, :2], np.fmax(part, trail.boxes)[:, 2:]
        return union

    @classmethod
    def of(cls, tracklet: BoxTracklet) -> "Trail":
        return cls(tracklet.first, np.array(tracklet.boxes, float))


@dataclass(eq=False)
class Entity:
    members: list[BoxTracklet]
    trail: Trail
    hand_crops: list[Array] = field(default_factory=list)

    @classmethod
    def of(cls, members: list[BoxTracklet]) -> "Entity":
        return cls(members, Trail.layered([Trail.of(member) for member in sorted(members, key=lambda m: m.score)]))

    @cached_property
    def hits(self) -> list[float]:
        return [score for member in self.members for score in member.hits.values()]

    @property
    def embeddings(self) -> list[Array]:
        return [embedding for member in self.members for embedding in member.embeddings.values()] + self.hand_crops


class Overlaps:
    """Which of a video's tracklets are there during a stretch. An hour has tens of thousands."""

    def __init__(self, tracklets: list[BoxTracklet]) -> None:
        self._tracklets = tracklets
        self._firsts, self._stops = np.array([(one.first, one.stop) for one in tracklets]).reshape(-1, 2).T

    def during(self, trail: Trail) -> list[BoxTracklet]:
        return [self._tracklets[at] for at in np.flatnonzero((self._firsts < trail.stop) & (trail.first < self._stops))]


def distinct(tracklets: list[BoxTracklet]) -> list[BoxTracklet]:
    """Drop each tracklet that mostly repeats a better-supported one."""
    kept, overlaps = dict[BoxTracklet, Trail](), Overlaps(tracklets)
    for tracklet in sorted(tracklets, key=lambda tracklet: -sum(tracklet.hits.values())):
        trail = Trail.of(tracklet)
        repeats = np.zeros(len(trail.boxes), bool)
        for rival in filter(kept.__contains__, overlaps.during(trail)):
            other = kept[rival].over(trail.first, trail.stop)
            overlap = iou(trail.boxes, other)
            is_part = (share_inside(trail.boxes, other) > 0.88) | (share_inside(other, trail.boxes) > 0.88)
            is_part &= rival.class_votes.argmax() == tracklet.class_votes.argmax()
            repeats |= (overlap > 0.65) | is_part & ((tracklet.score < rival.score - 0.08) | (overlap > 0.45))
        if repeats.mean() < 0.6:
            kept[tracklet] = trail
    return sorted(kept, key=lambda tracklet: tracklet.first)


def stitched(tracklets: list[BoxTracklet], probes: Probes, rate: float) -> list[Entity]:
    """Continue a tracklet with one of its class and look that starts nearby soon after it ends."""
    chains: list[list[BoxTracklet]] = []
    open_chains: list[list[BoxTracklet]] = []
    for tracklet in sorted(tracklets, key=lambda tracklet: tracklet.first):
        open_chains = [
            chain for chain in open_chains if tracklet.first - chain[-1].stop <= MAX_OCCLUSION_SECONDS * rate
        ]
        fits = [_continuity(chain[-1], tracklet, probes, rate) for chain in open_chains]
        if fits and max(fits) > 0.1:
            open_chains[int(np.argmax(fits))].append(tracklet)
        else:
            chains.append([tracklet])
            open_chains.append(chains[-1])
    return [Entity.of(chain) for chain in chains]


def _continuity(earlier: BoxTracklet, later: BoxTracklet, probes: Probes, rate: float) -> float:
    if max(earlier.hits) >= min(later.hits) or earlier.class_votes.argmax() != later.class_votes.argmax():
        return 0.0
    looks = [probes.pooled(list(tracklet.embeddings.values())) for tracklet in (earlier, later)]
    if earlier.embeddings and later.embeddings and looks[0] @ looks[1] < SAME_LOOK:
        return 0.0
    slack = 1.5 + 0.5 * max(later.first - earlier.stop, 0) / rate
    ends = [box_around(centres(box), sizes(box) * slack) for box in (earlier.boxes[-1], later.boxes[0])]
    return float(iou(*ends))

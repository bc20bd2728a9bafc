"""From hand tracklets to one left and one right hand for each person."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from hoi_models.geometry import Array, centres, gap_between, share_inside, sizes, smooth, unit
from hoi_models.perception.entities import Entity, Trail
from hoi_models.perception.observations import BoxTracklet, HandTracklet, Observations
from hoi_models.perception.people import SURELY_ARM_LOGIT, People
from hoi_models.perception.probes import Probes
from hoi_models.scene import SIDES, Side

MIN_QUALITY = 0.7
MIN_SAMPLES = 3


@dataclass(frozen=True, slots=True)
class Sighting:
    box: Array
    grasp: Array
    pointing: Array
    openness: float
    rightness_logit: float
    embedding: Array | None = None
    raised: float = 0.0


@dataclass(eq=False)
class Hand:
    """`owner` is None for the person whose body is out of view."""

    owner: Entity | None
    side: Side
    sightings: dict[int, Sighting] = field(default_factory=dict)

    @property
    def trail(self) -> Trail:
        first = min(self.sightings)
        boxes = np.full((max(self.sightings) + 1 - first, 4), np.nan)
        for index, sighting in self.sightings.items():
            boxes[index - first] = sighting.box
        return Trail(first, boxes)


def sided_hands(seen: Observations, people: People, probes: Probes) -> list[Hand]:
    quality = {tracklet: _quality(tracklet, probes) for tracklet in seen.hands if not tracklet.from_body}
    owned: dict[Entity | None, list[HandTracklet]] = defaultdict(list)
    hands = {(owner, side): Hand(owner, side) for owner in (None, *people.bodies) for side in SIDES}
    for tracklet in seen.hands:
        if tracklet.from_body and (owner := _owner(tracklet, people.bodies)):
            _add(hands, owner, tracklet, np.array([6 * (pose.rightness - 0.5) for pose in tracklet.poses]))
    for tracklet in sorted(quality, key=lambda tracklet: -quality[tracklet]):
        if quality[tracklet] > MIN_QUALITY and sum(pose.presence > 0 for pose in tracklet.poses) >= MIN_SAMPLES:
            owner = _owner(tracklet, people.bodies)
            placed = [hands[owner, side].sightings for side in SIDES]
            if np.mean([any(at in side for side in placed) for at in range(tracklet.first, tracklet.stop)]) > 0.5:
                continue
            if owner or people.close_up or quality[tracklet] > 4 * MIN_QUALITY:
                owned[owner].append(tracklet)
    for owner, tracklets in owned.items():
        for tracklet, logits in _rightness(tracklets, first_person=owner is None).items():
            _add(hands, owner, tracklet, logits)
    _fill_from_arms(hands[None, "left"], hands[None, "right"], people.arms, probes, seen.size)
    return [hand for hand in hands.values() if len(hand.sightings) >= MIN_SAMPLES]


def _add(
    hands: dict[tuple[Entity | None, Side], Hand], owner: Entity | None, tracklet: HandTracklet, logits: Array
) -> None:
    for index, (pose, logit) in enumerate(zip(tracklet.poses, logits, strict=True), tracklet.first):
        look = tracklet.embeddings.get(index)
        sighting = Sighting(pose.box, pose.grasp, pose.pointing, pose.openness, logit, look, pose.raised)
        hands[owner, SIDES[bool(logit > 0)]].sightings.setdefault(index, sighting)


def _quality(tracklet: HandTracklet, probes: Probes) -> float:
    """The landmark network will follow a fold of cloth for seconds, so the palm detector and the encoder vote too."""
    presence = float(np.mean([pose.presence for pose in tracklet.poses]))
    looks = float(probes.pooled(list(tracklet.embeddings.values())) @ probes.is_hand)
    return looks + 4 * (presence - 0.6) + 4 * (min(tracklet.palm_hits / len(tracklet.poses), 0.5) - 0.15)


def _owner(tracklet: HandTracklet, bodies: list[Entity]) -> Entity | None:
    boxes = np.array([pose.box for pose in tracklet.poses])
    fits = {}
    for body in (body for body in bodies if body.trail.first < tracklet.stop and tracklet.first < body.trail.stop):
        around = body.trail.over(tracklet.first, tracklet.stop)
        reach = gap_between(boxes, around) / sizes(around).max(axis=1)
        fits[body] = np.nan_to_num(np.exp(-5 * reach) + share_inside(boxes, around)).mean()
    best = max(fits, key=fits.__getitem__, default=None)
    return best if best and fits[best] > 0.2 else None


def _rightness(tracklets: list[HandTracklet], first_person: bool) -> dict[HandTracklet, Array]:
    """A logit at each sample: the network's vote, the arm's direction, and that two hands cannot share a side."""
    logits = {}
    together: dict[int, list[HandTracklet]] = defaultdict(list)
    for tracklet in tracklets:
        votes = np.array([4 * (pose.rightness - 0.5) * pose.presence for pose in tracklet.poses])
        if first_person:
            # Seen from its owner's eyes, a right hand comes from below and points to the left.
            pointing = np.array([pose.pointing for pose in tracklet.poses])
            votes -= 2 * pointing[:, 0] * np.clip(0.3 - pointing[:, 1], 0, 1)
        logits[tracklet] = (smooth(votes, 21) + votes.mean()) / 2
        for index in range(tracklet.first, tracklet.stop):
            together[index].append(tracklet)
    for index, present in together.items():
        if len(present) > 1:
            one, other = present[:2]
            mine, theirs = index - one.first, index - other.first
            lead = logits[one][mine] - logits[other][theirs]
            if first_person:
                lead += np.sign(one.poses[mine].joints[0, 0] - other.poses[theirs].joints[0, 0])
            logits[one][mine], logits[other][theirs] = lead, -lead
    return {tracklet: smooth(values, 15) for tracklet, values in logits.items()}


def _fill_from_arms(left: Hand, right: Hand, arms: list[BoxTracklet], probes: Probes, size: tuple[int, int]) -> None:
    """The hand networks miss a hand that is half out of the picture; the detector still boxes it as a person."""
    known = [sizes(sighting.box).max() for hand in (left, right) for sighting in hand.sightings.values()]
    largest = 2 * float(np.median(known)) if known else np.inf
    for arm in arms:
        if probes.pooled(list(arm.embeddings.values())) @ probes.is_only_an_arm < SURELY_ARM_LOGIT:
            continue
        boxes = dict(enumerate(arm.boxes, arm.first))
        inside = [
            {
                index
                for index, box in boxes.items()
                if (at := hand.sightings.get(index)) and share_inside(at.box, box) > 0.3
            }
            for hand in (left, right)
        ]
        lean = len(inside[1]) - len(inside[0]) or centres(np.array(arm.boxes))[:, 0].mean() - size[0] / 2
        for index, box in boxes.items():
            recently_detected = any(near in arm.hits for near in range(index - 2, index + 3))
            if recently_detected and not any(index in hand for hand in inside) and sizes(box).max() < largest:
                inward = unit(np.array(size) / 2 - centres(box))
                sighting = Sighting(box, centres(box) + 0.4 * inward * sizes(box), inward, 0.5, 0.5 * np.sign(lean))
                (right if lean > 0 else left).sightings.setdefault(index, sighting)

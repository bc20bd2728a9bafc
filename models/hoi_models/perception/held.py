"""The thing in each hand, chosen among boxes of any class by where they sit and how they move."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from hoi_models.geometry import Array, areas, box_around, centres, gap_between, iou, runs, sigmoid, sizes, smooth
from hoi_models.perception.entities import Entity, Trail
from hoi_models.perception.hand_sides import Hand
from hoi_models.perception.observations import BoxTracklet
from hoi_models.perception.probes import Probes

EMPTY_HAND_FIT = 0.22
HANGING_HAND_FIT = 0.5
SWITCH_COST_SECONDS = 0.12
MIN_HOLD_SECONDS = 0.3
MAX_REGRASP_SECONDS = 1.5
UNBOXED_HOLD_LOGIT = 1.2
SAME_THING_LOOK = 0.88


@dataclass(eq=False)
class Hold:
    hand: Hand
    thing: BoxTracklet
    first: int
    fits: Array

    @property
    def stop(self) -> int:
        return self.first + len(self.fits)

    @property
    def hand_crops(self) -> list[Array]:
        """Crops of the hand show the thing too."""
        sightings = (self.hand.sightings.get(index) for index in range(self.first, self.stop))
        return [at.embedding for at in sightings if at and at.embedding is not None]


def find_holds(hand: Hand, things: list[BoxTracklet], probes: Probes, rate: float) -> list[Hold]:
    trail = hand.trail
    grasps = np.full((len(trail.boxes), 2), np.nan)
    raised = np.zeros(len(trail.boxes))
    for index, sighting in hand.sightings.items():
        grasps[index - trail.first], raised[index - trail.first] = sighting.grasp, sighting.raised
    holding = _holding_logits(hand, trail, probes) + raised
    # A hanging hand overlaps whatever stands behind it, so only a very good fit counts there.
    empty_fits = EMPTY_HAND_FIT * (1.3 - 0.6 * sigmoid(holding)) + HANGING_HAND_FIT * np.maximum(-raised, 0)
    options: list[dict[BoxTracklet | None, float]] = [{None: fit} for fit in empty_fits.tolist()]
    for thing in things:
        low, high = max(thing.first, trail.first) - trail.first, min(thing.stop, trail.stop) - trail.first
        if high - low > 1:
            boxes = Trail.of(thing).over(trail.first + low, trail.first + high)
            fits = _fit(trail.boxes[low:high], grasps[low:high], boxes, rate) * _credibility(thing)
            if fits.max() > EMPTY_HAND_FIT:
                for step, fit in enumerate(fits.tolist(), low):
                    options[step][thing] = fit
    holds, unexplained, step = [], trail.visible & (holding > UNBOXED_HOLD_LOGIT), 0
    for chosen, group in groupby(_best_path(options, SWITCH_COST_SECONDS * rate)):
        length = len(list(group))
        if chosen and length >= MIN_HOLD_SECONDS * rate:
            fits = np.array([option[chosen] for option in options[step : step + length]])
            holds.append(Hold(hand, chosen, trail.first + step, fits))
            unexplained[step : step + length] = False
        step += length
    for low, high in runs(unexplained):
        if high - low >= 0.7 * rate:
            holds.append(_unboxed_hold(hand, trail.first + low, trail.boxes[low:high], grasps[low:high]))
    return sorted(holds, key=lambda hold: hold.first)


def held_entities(holds: list[list[Hold]], others: list[Entity], probes: Probes, rate: float) -> list[Entity]:
    """Join the tracklets of one thing, which break when fingers cover it or it changes hands."""
    by_time = sorted((hold for of_hand in holds for hold in of_hand), key=lambda hold: hold.first)
    group = {hold.thing: [hold.thing] for hold in by_time}
    for entity in others:
        if any(member in group for member in entity.members):
            group |= dict.fromkeys(entity.members, entity.members)
    pairs = [pair for of_hand in holds for pair in pairwise(of_hand)]
    pairs += [(one, other) for at, one in enumerate(by_time) for other in by_time[at + 1 : at + 4]]
    for one, other in pairs:
        mine, theirs = group[one.thing], group[other.thing]
        if mine is not theirs and _same_thing(one, other, probes, rate) and not _seen_apart(mine, theirs, rate):
            group |= dict.fromkeys(mine + theirs, mine + theirs)
    in_hand: dict[BoxTracklet, list[Hold]] = defaultdict(list)
    for hold in by_time:
        in_hand[hold.thing].append(hold)
    entities = [Entity.of(members) for members in {id(members): members for members in group.values()}.values()]
    for entity in entities:
        its_holds = [hold for member in entity.members for hold in in_hand[member]]
        parts = [Trail(hold.first, Trail.of(hold.thing).over(hold.first, hold.stop)) for hold in its_holds]
        entity.trail = Trail.layered([entity.trail, *parts])
        entity.hand_crops = [crop for hold in its_holds for crop in hold.hand_crops]
    return entities


def _holding_logits(hand: Hand, trail: Trail, probes: Probes) -> Array:
    looks = {index: at.embedding for index, at in sorted(hand.sightings.items()) if at.embedding is not None}
    if not looks:
        return np.zeros(len(trail.boxes))
    logits = smooth(np.array(list(looks.values()), np.float32) @ probes.is_holding, 3)
    return np.interp(np.arange(trail.first, trail.stop), list(looks), logits)


def _fit(hands: Array, grasps: Array, boxes: Array, rate: float) -> Array:
    """From 0 to 1 at each sample: at the fingertips, of a handy size, not the hand itself, and moving with it."""
    hand_size = np.sqrt(areas(hands))
    at_fingers = np.exp(-np.square(gap_between(np.tile(grasps, 2), boxes) / (0.3 * hand_size)))
    ratio = np.log(np.maximum(np.sqrt(areas(boxes)), 1) / hand_size)
    handy = np.exp(-np.square(np.maximum(ratio - 0.2, 0) / 1.0) - np.square(np.minimum(ratio + 0.5, 0) / 1.2))
    apart_from_hand = np.clip((0.75 - iou(hands, boxes)) / 0.3, 0.1, 1)
    slip = np.hypot(*np.gradient(centres(boxes) - centres(hands), axis=0).T) * rate / hand_size
    together = np.exp(-smooth(np.nan_to_num(slip), 5) / 4)
    return np.nan_to_num(at_fingers * handy * apart_from_hand * together)


def _credibility(thing: BoxTracklet) -> float:
    return float(max(thing.hits.values()) ** 0.35 * (1 - 0.4 / len(thing.hits)))


def _best_path(options: list[dict[BoxTracklet | None, float]], switch_cost: float) -> list[BoxTracklet | None]:
    """Viterbi with one price for every change."""
    totals: list[dict[BoxTracklet | None, float]] = [{None: 0.0}]
    for option in options:
        switched = max(totals[-1].values()) - switch_cost * (len(totals) > 1)
        totals.append({thing: fit + max(totals[-1].get(thing, -np.inf), switched) for thing, fit in option.items()})
    path: list[BoxTracklet | None] = []
    for total in totals[:0:-1]:
        best = max(total, key=total.__getitem__)
        path.append(path[-1] if path and total.get(path[-1], -np.inf) >= total[best] - switch_cost else best)
    return path[::-1]


def _unboxed_hold(hand: Hand, first: int, hands: Array, grasps: Array) -> Hold:
    """The encoder sees something in the hand and the detector offers no box: put one at the fingertips."""
    boxes = box_around(grasps + 0.3 * (grasps - centres(hands)), 0.7 * sizes(hands).max(axis=1, keepdims=True))
    thing = BoxTracklet(first, list(boxes), False, np.zeros(1), {first: EMPTY_HAND_FIT})
    return Hold(hand, thing, first, np.full(len(boxes), EMPTY_HAND_FIT))


def _same_thing(one: Hold, other: Hold, probes: Probes, rate: float) -> bool:
    if other.first - one.stop > MAX_REGRASP_SECONDS * rate:
        return False
    looks = [probes.pooled([*hold.thing.embeddings.values(), *hold.hand_crops]) for hold in (one, other)]
    last = one.thing.boxes[min(other.first, one.stop - 1) - one.thing.first]
    overlap = float(iou(last, other.thing.boxes[other.first - other.thing.first]))
    likeness = float(looks[0] @ looks[1]) or SAME_THING_LOOK - 0.03
    return likeness + 0.2 * overlap > SAME_THING_LOOK


def _seen_apart(mine: list[BoxTracklet], theirs: list[BoxTracklet], rate: float) -> bool:
    apart = 0.0
    for one in mine:
        for other in theirs:
            first, stop = max(min(one.hits), min(other.hits)), min(max(one.hits), max(other.hits)) + 1
            if first < stop:
                apart += np.sum(iou(Trail.of(one).over(first, stop), Trail.of(other).over(first, stop)) < 0.1)
    return apart > rate

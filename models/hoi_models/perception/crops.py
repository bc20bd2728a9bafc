"""Which crops are worth the encoder's time. A few sharp ones name an object better than many small ones."""

import numpy as np

from hoi_models.geometry import Array, box_around, centres, gap_between, iou, sizes
from hoi_models.perception.observations import BoxTracklet, HandPose, HandTracklet, Observations

FRAME_SECONDS = 3.9
RESTING_HAND_SECONDS = 1.4
MOVED_HAND_IOU = 0.5
SMALLEST_CROP = 96.0
PERSON_CROP_HITS = (1, 8, 30)
HELD_CROP_HITS = (3, 10)


def wanted_crops(
    seen: Observations, things: list[BoxTracklet], hands: list[HandTracklet]
) -> list[tuple[dict[int, Array], Array]]:
    """Boxes in the latest sample, each with the place where its embedding goes."""
    now = len(seen.times) - 1
    wanted = [(hand.embeddings, _grasp_box(hand.poses[-1])) for hand in hands if _hand_is_due(hand, seen)]
    detected = [thing for thing in things if now in thing.hits]
    due = [thing for thing in detected if thing.is_person and thing.score > 0.6 and _is_due(thing, PERSON_CROP_HITS)]
    for hand in hands:
        if (held := _likeliest_held(hand.poses[-1], detected)) and _is_due(held, HELD_CROP_HITS) and held not in due:
            due.append(held)
    wanted += [(thing.embeddings, thing.boxes[-1]) for thing in due]
    if _seconds_since(seen.frame_embeddings, seen) > FRAME_SECONDS:
        wanted.append((seen.frame_embeddings, np.array([0, 0, *seen.size], float)))
    return wanted


def _grasp_box(pose: HandPose) -> Array:
    """The hand and whatever is at its fingers."""
    return box_around(
        0.75 * pose.grasp + 0.25 * centres(pose.box), max(1.7 * float(sizes(pose.box).max()), SMALLEST_CROP)
    )


def _seconds_since(embeddings: dict[int, Array], seen: Observations) -> float:
    return seen.times[-1] - seen.times[next(reversed(embeddings))] if embeddings else np.inf


def _hand_is_due(hand: HandTracklet, seen: Observations) -> bool:
    if not hand.poses[-1].presence:
        return False
    if _seconds_since(hand.embeddings, seen) > RESTING_HAND_SECONDS:
        return True
    then = hand.poses[next(reversed(hand.embeddings)) - hand.first]
    return not hand.from_body and bool(iou(then.box, hand.poses[-1].box) < MOVED_HAND_IOU)


def _is_due(thing: BoxTracklet, schedule: tuple[int, ...]) -> bool:
    taken = len(thing.embeddings)
    return taken < len(schedule) and len(thing.hits) >= schedule[taken]


def _likeliest_held(pose: HandPose, detected: list[BoxTracklet]) -> BoxTracklet | None:
    grasp, reach = _grasp_box(pose), 0.3 * sizes(pose.box).max()
    near = [t for t in detected if not t.is_person and gap_between(np.tile(pose.grasp, 2), t.boxes[-1]) < reach]
    return max(near, key=lambda thing: iou(thing.boxes[-1], grasp) * thing.score**0.35, default=None)

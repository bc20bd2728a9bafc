"""The pose network as a second witness. In a small picture, the detector can take a person for a chair."""

import numpy as np

from hoi_models.geometry import Array, box_around, centres, iou, sizes
from hoi_models.perception.hand_nets import HandNets
from hoi_models.perception.observations import Detections

SURE_DETECTION = 0.8
WITNESSED_OBJECTNESS = 0.92
SAME_PERSON_IOU = 0.4
LANDMARKS = [11, 12, 23, 24, 25, 26]  # shoulders, hips and knees
MIN_VISIBILITY = 0.8
MAX_SEARCHES = 4
FIRST_SEARCHES, WINDOWS_BETWEEN_SEARCHES = 2, 8


class MissedPeople:
    def __init__(self, nets: HandNets, person_class: int) -> None:
        self._nets, self._person_class, self._windows = nets, person_class, 0

    def added_to(self, detections: Detections, picture: Array, expected: list[Array]) -> Detections:
        """Looks where bodies were a moment ago and, now and then, in the middle of the picture."""
        size = np.array(picture.shape[1::-1])
        places = list(expected)
        if self._windows < FIRST_SEARCHES or self._windows % WINDOWS_BETWEEN_SEARCHES == 0:
            places.append(box_around(size / 2, np.array([0.3, 0.8]) * size.min()))
        self._windows += 1
        for place in places[-MAX_SEARCHES:]:
            if not _has_person(detections, place) and (box := self._body_at(picture, place)) is not None:
                detections = detections if _has_person(detections, box) else self._with(detections, box)
        return detections

    def _body_at(self, picture: Array, box: Array) -> Array | None:
        """Twice, since the network finds a body almost anywhere, but finds a false one again less often."""
        for _ in range(2):
            body = self._nets.read_body(picture, box)
            if body is None or body.visibility[LANDMARKS].mean() < MIN_VISIBILITY:
                return None
            joints = np.concatenate([body.joints.min(axis=0), body.joints.max(axis=0)])
            box = box_around(centres(joints) - [0, 0.03 * sizes(joints)[1]], sizes(joints) + 0.1 * sizes(joints).max())
        return box

    def _with(self, detections: Detections, box: Array) -> Detections:
        kept = iou(detections.boxes, box) < SAME_PERSON_IOU
        classes = WITNESSED_OBJECTNESS * (np.arange(detections.class_probabilities.shape[1]) == self._person_class)
        added = box, WITNESSED_OBJECTNESS, classes, True
        return Detections(
            *(np.concatenate([[new], old[kept]]) for new, old in zip(added, vars(detections).values(), strict=True))
        )


def _has_person(detections: Detections, box: Array) -> bool:
    sure = detections.is_person & (detections.objectness > SURE_DETECTION)
    return bool((iou(detections.boxes[sure], box) > SAME_PERSON_IOU).any())

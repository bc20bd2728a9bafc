"""Detect rarely and follow the flow in between.

A window runs from one detected sample to the next. Known boxes are carried forwards through it and new detections
backwards; they are matched where they agree, and the two paths are blended.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from hoi_models.geometry import Array, box_around, centres, clip_boxes, gap_between, iou, share_inside, sizes
from hoi_models.perception.observations import BoxTracklet, Detections
from hoi_models.perception.sample import Sample

BIRTH_OBJECTNESS = 0.6
MIN_AFFINITY = 0.25
MAX_UNSEEN_SECONDS = 1.6
MIN_SHARE_IN_VIEW = 0.4


class BoxTracker:
    def __init__(self) -> None:
        self.tracklets: list[BoxTracklet] = []
        self.live: dict[BoxTracklet, float] = {}  # when each was last detected
        self._unclaimed: dict[int, Callable[[], None]] = {}

    def advance(self, window: list[Sample], detections: Detections) -> None:
        """`window[0]` is the previous detected sample and `detections` belong to `window[-1]`."""
        cut = max((step for step, sample in enumerate(window) if step and sample.after_cut), default=0)
        if cut:
            self.close()
            window = window[cut:]
        live, last = list(self.live), window[-1]
        forwards = [np.array([tracklet.boxes[-1] for tracklet in live]).reshape(-1, 4)]
        backwards = [detections.boxes]
        for ahead, behind in zip(window[1:], window[:0:-1], strict=True):
            forwards.append(ahead.from_previous.carry(forwards[-1]))
            backwards.insert(0, behind.to_previous.carry(backwards[0]))
        forward, backward = np.stack(forwards, axis=1), np.stack(backwards, axis=1)
        matches = _match(live, forward, backward, detections)
        height, width = last.rgb.shape[:2]
        view = np.array([0, 0, width, height])
        for row, tracklet in enumerate(live):
            if (column := matches.get(row)) is not None:
                self._extend(tracklet, forward[row], backward[column])
                self._record_hit(tracklet, detections, column, last)
            elif (
                last.t - self.live[tracklet] > MAX_UNSEEN_SECONDS
                or share_inside(forward[row, -1], view) < MIN_SHARE_IN_VIEW
            ):
                self._retire(tracklet)
            else:
                tracklet.boxes.extend(forward[row, 1:])
        self._unclaimed = {
            column: partial(self._start, detections, column, backward[column, len(window) // 2 :], last)
            for column in range(len(backward))
            if column not in matches.values()
        }
        self._start_some(np.flatnonzero(detections.objectness >= BIRTH_OBJECTNESS))

    def follow_things_at(self, hand_boxes: list[Array], detections: Detections) -> None:
        """Start tracklets for the best few unsure detections of the latest window at each hand."""
        for hand in hand_boxes:
            self._start_some(np.flatnonzero((gap_between(detections.boxes, hand) == 0) & ~detections.is_person)[:4])

    def _start_some(self, columns: Array) -> None:
        for column in columns.tolist():
            if start := self._unclaimed.pop(column, None):
                start()

    def _start(self, detections: Detections, column: int, path: Array, sample: Sample) -> None:
        height, width = sample.rgb.shape[:2]
        in_view = share_inside(path, np.array([0, 0, width, height])) >= MIN_SHARE_IN_VIEW
        path = clip_boxes(path[np.argmax(in_view) :], width, height)
        votes = np.zeros_like(detections.class_probabilities[column])
        born = BoxTracklet(sample.index + 1 - len(path), list(path), bool(detections.is_person[column]), votes, {})
        self.tracklets.append(born)
        self._record_hit(born, detections, column, sample)

    def close(self) -> None:
        for tracklet in list(self.live):
            self._retire(tracklet)

    def _extend(self, tracklet: BoxTracklet, forward: Array, backward: Array) -> None:
        weight = np.linspace(0, 1, len(forward))[:, None]
        # While unseen the box drifted; spread the correction back to where it was last detected.
        unseen = tracklet.stop - 1 - max(tracklet.hits)
        if unseen:
            drift = (backward[0] - forward[0]) * unseen / (unseen + len(forward) - 1)
            for step in range(1, unseen + 1):
                tracklet.boxes[-step] = tracklet.boxes[-step] + drift * (unseen + 1 - step) / unseen
            forward = forward + drift
        tracklet.boxes.extend(((1 - weight) * forward + weight * backward)[1:])

    def _record_hit(self, tracklet: BoxTracklet, detections: Detections, column: int, sample: Sample) -> None:
        tracklet.hits[sample.index] = float(detections.objectness[column])
        tracklet.class_votes += detections.class_probabilities[column]
        self.live[tracklet] = sample.t

    def _retire(self, tracklet: BoxTracklet) -> None:
        del self.live[tracklet]
        del tracklet.boxes[max(tracklet.hits) + 3 - tracklet.first :]


def _match(live: list[BoxTracklet], forward: Array, backward: Array, detections: Detections) -> dict[int, int]:
    """Rows of `forward` to rows of `backward`. Sure detections choose first, so noise cannot steal a track."""
    if not live or not len(backward):
        return {}
    # Padding lets small, fast things match although they barely overlap.
    padded = [box_around(centres(path), sizes(path) * 1.2 + 6) for path in (forward, backward)]
    affinity = iou(padded[0][:, None], padded[1][None]).mean(axis=-1)
    votes = np.array([tracklet.class_votes / tracklet.class_votes.sum() for tracklet in live])
    likeness = np.sqrt(votes) @ np.sqrt(detections.class_probabilities / detections.objectness[:, None]).T
    affinity *= (0.75 + 0.25 * likeness) * (np.array([t.is_person for t in live])[:, None] == detections.is_person)
    matches: dict[int, int] = {}
    is_sure = detections.objectness >= BIRTH_OBJECTNESS
    for tier, least in ((is_sure, MIN_AFFINITY), (~is_sure, 1.6 * MIN_AFFINITY)):
        usable = affinity * tier * (affinity >= least)
        usable[list(matches)] = 0
        seniority = np.array([min(len(tracklet.hits), 4) for tracklet in live])[:, None]
        rows, columns = linear_sum_assignment(usable * (1 + 0.05 * seniority), maximize=True)
        matches |= {int(row): int(column) for row, column in zip(rows, columns, strict=True) if usable[row, column]}
    return matches

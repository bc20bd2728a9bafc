"""The hands of people seen whole. They are too small for the hand networks, so the body's skeleton places them."""

from dataclasses import replace

import numpy as np

from hoi_models.geometry import Array, box_around, sizes, unit
from hoi_models.perception.hand_nets import HandNets
from hoi_models.perception.observations import BoxTracklet, HandPose, HandTracklet
from hoi_models.perception.sample import Sample

MAX_BODIES = 3
MIN_HEIGHT_SHARE = 0.3
MIN_VISIBILITY = 0.5
HAND_TO_TORSO = 0.36
# Left then right: elbow, wrist, and the knuckles of the little and index fingers.
ARM_JOINTS = ((13, 15, 17, 19), (14, 16, 18, 20))


class BodyHands:
    def __init__(self, nets: HandNets) -> None:
        self._nets = nets
        self.tracklets: list[HandTracklet] = []
        self._live: dict[tuple[BoxTracklet, int], HandTracklet] = {}
        self.bodies: list[Array] = []  # the boxes of those whose skeleton was found in the latest sample

    @property
    def live(self) -> list[HandTracklet]:
        return list(self._live.values())

    def advance(self, window: list[Sample], things: list[BoxTracklet]) -> None:
        """`things` already reach the window's last sample."""
        last = window[-1]
        people = [thing for thing in things if thing.is_person and _may_be_whole(thing, last)]
        self.bodies = []
        for person in sorted(people, key=lambda person: -sizes(person.boxes[-1])[1])[:MAX_BODIES]:
            if not (at_end := self._hands(person, last)):
                continue
            self.bodies.append(person.boxes[-1])
            for sample in window[-3:0:-2][::-1]:
                if sample.index >= person.first:
                    self._record(person, sample.index, self._hands(person, sample))
            self._record(person, last.index, at_end)
        self._live = {key: tracklet for key, tracklet in self._live.items() if tracklet.stop > last.index}

    def _hands(self, person: BoxTracklet, sample: Sample) -> dict[int, HandPose]:
        if (body := self._nets.read_body(sample.rgb, person.boxes[sample.index - person.first])) is None:
            return {}
        joints, visibility = body
        size = HAND_TO_TORSO * float(np.linalg.norm(joints[[11, 12]].mean(axis=0) - joints[[23, 24]].mean(axis=0)))
        hands = {}
        for side, (elbow, wrist, little, index) in enumerate(ARM_JOINTS):
            if visibility[wrist] >= MIN_VISIBILITY and visibility[[11, 12]].max() >= MIN_VISIBILITY:
                knuckles = (joints[little] + joints[index]) / 2
                # A stand-in for the hand's own joints: its extent, and fingertips just past the knuckles.
                points = np.tile(knuckles + 0.2 * size * unit(knuckles - joints[elbow]), (21, 1))
                points[[1, 2]] = box_around(knuckles, max(size, 4.0)).reshape(2, 2)
                raised = float(np.clip((0.72 - unit(joints[wrist] - joints[elbow])[1]) / 0.15, -1, 1))
                hands[side] = HandPose(points, float(visibility[wrist]), float(side), 0.5, raised)
        return hands

    def _record(self, person: BoxTracklet, index: int, hands: dict[int, HandPose]) -> None:
        for side, pose in hands.items():
            if (tracklet := self._live.get((person, side))) is None:
                self._live[person, side] = HandTracklet(index, [pose], from_body=True)
                self.tracklets.append(self._live[person, side])
                continue
            steps = np.linspace(tracklet.poses[-1].joints, pose.joints, index - tracklet.stop + 2)[1:]
            tracklet.poses += [replace(pose, joints=joints) for joints in steps]


def _may_be_whole(person: BoxTracklet, sample: Sample) -> bool:
    width, height = sizes(person.boxes[-1])
    return person.hits.get(sample.index, 0) > 0.9 and height > max(1.2 * width, MIN_HEIGHT_SHARE * len(sample.rgb))

"""The hands of people seen whole. They are too small for the hand networks, so the body's skeleton places them."""

from dataclasses import replace

import numpy as np

from hoi_models.geometry import Array, box_around, unit
from hoi_models.perception.bodies import MAX_FOLLOWED, Bodies, is_upright
from hoi_models.perception.hand_nets import Body
from hoi_models.perception.observations import BoxTracklet, HandPose, HandTracklet
from hoi_models.perception.sample import Sample

MIN_VISIBILITY = 0.5
HAND_TO_TORSO = 0.36
# Left then right: elbow, wrist, and the knuckles of the little and index fingers.
ARM_JOINTS = ((13, 15, 17, 19), (14, 16, 18, 20))


class BodyHands:
    def __init__(self) -> None:
        self.tracklets: list[HandTracklet] = []
        self._live: dict[tuple[BoxTracklet, int], HandTracklet] = {}
        self.bodies: list[Array] = []  # the boxes of those whose skeleton was found in the latest sample

    @property
    def live(self) -> list[HandTracklet]:
        return list(self._live.values())

    def advance(self, last: Sample, bodies: Bodies) -> None:
        self.bodies = []
        for person, read in list(bodies.latest.items())[:MAX_FOLLOWED]:
            if is_upright(person, last) and self._hands(read[last.index]):
                self.bodies.append(person.boxes[-1])
                for index, body in read.items():
                    self._record(person, index, self._hands(body))
        self._live = {key: tracklet for key, tracklet in self._live.items() if tracklet.stop > last.index}

    def _hands(self, body: Body) -> dict[int, HandPose]:
        joints, visibility = body.joints, body.visibility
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

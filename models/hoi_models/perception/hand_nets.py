"""The palm detector and the two landmark networks, with the crops that they expect."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from hoi_models.geometry import Array, box_around, iou, sigmoid
from hoi_models.perception.hand_weights import BODY, LANDMARKS, PALM, hand_weights
from hoi_models.perception.observations import HandPose

PALM_SIDE, LANDMARK_SIDE, BODY_SIDE = 192, 224, 256
MIN_BODY_PRESENCE = 0.9
MIN_PALM_SCORE = 0.2
PALMS_PER_VIEW = 4
# The wrist and the two lowest joints of each finger: the part of a hand that keeps its shape.
STEADY_JOINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
# Nose, ears and mouth; then left and right shoulder, elbow, wrist, index finger, hip, knee and ankle.
SKELETON_JOINTS = [0, 7, 8, 9, 11, 12, 13, 14, 15, 16, 19, 20, 23, 24, 25, 26, 27, 28]


@dataclass(frozen=True)
class View:
    """A square of the picture, turned so that `up` is its top."""

    centre: Array
    side: float
    up: Array

    @classmethod
    def upright(cls, box: Array) -> "View":
        return cls((box[:2] + box[2:]) / 2, float((box[2:] - box[:2]).max()), np.array([0.0, -1.0]))

    @classmethod
    def of_hand(cls, joints: Array) -> "View":
        up = _direction((joints[5] + joints[13]) / 4 + joints[9] / 2 - joints[0])
        axes = np.array([[-up[1], up[0]], -up])
        turned = joints[STEADY_JOINTS] @ axes.T
        low, high = turned.min(axis=0), turned.max(axis=0)
        return cls((low + high) / 2 @ axes + 0.1 * (high - low)[1] * up, 2 * float((high - low).max()), up)

    @property
    def box(self) -> Array:
        return box_around(self.centre, self.side)

    def to_picture(self, pixels: int) -> Array:
        """The 2x3 map from a crop of `pixels` a side to the picture."""
        linear = np.array([[-self.up[1], -self.up[0]], [self.up[0], -self.up[1]]]) * self.side / pixels
        return np.column_stack([linear, self.centre - linear @ [pixels / 2, pixels / 2]])


@dataclass(frozen=True, eq=False)
class Body:
    """A person's 33 joints in the picture, and how surely each is in view. `mask` marks the person in `crop`."""

    joints: Array
    visibility: Array
    crop: Array
    crop_joints: Array
    mask: Array

    @property
    def skeleton(self) -> Array:
        return np.column_stack([self.joints, self.visibility])[SKELETON_JOINTS].astype(np.float32)


class HandNets:
    def __init__(self, folder: Path) -> None:
        weights = hand_weights(folder)
        networks = [Interpreter(model_content=weights[name], num_threads=1) for name in (PALM, LANDMARKS, BODY)]
        for network in networks:
            network.allocate_tensors()
        self._palm, self._landmarks, self._body = networks
        self._anchors = np.concatenate([_anchor_grid(cells=24, per_cell=2), _anchor_grid(cells=12, per_cell=6)])

    def find_palms(self, image: Array, view: View) -> list[tuple[float, View]]:
        """Scored views of whole hands, best first."""
        offsets, logits = _run(self._palm, _cropped(image, view, PALM_SIDE))
        scores = sigmoid(logits[:, 0])
        order = np.argsort(-scores)[: np.count_nonzero(scores > MIN_PALM_SCORE)]
        transform = view.to_picture(PALM_SIDE)
        found: list[tuple[float, View]] = []
        while len(order) and len(found) < PALMS_PER_VIEW:
            boxes = box_around(self._anchors[order] + offsets[order, :2], offsets[order, 2:4])
            same = iou(boxes, boxes[0]) > 0.3
            same[0] = True
            points = offsets[order[same]].reshape(-1, 9, 2)[:, [0, 2, 4]] + self._anchors[order[same], None]
            centre, wrist, knuckle = _mapped(np.average(points, axis=0, weights=scores[order[same]]), transform)
            side = float(offsets[order[same], 2:4].mean()) * view.side / PALM_SIDE
            up = _direction(knuckle - wrist)
            found.append((float(scores[order[0]]), View(centre + 0.5 * side * up, 2.6 * side, up)))
            order = order[~same]
        return found

    def read_pose(self, image: Array, view: View) -> HandPose:
        joints, presence, rightness, metric = _run(self._landmarks, _cropped(image, view, LANDMARK_SIDE))
        metric = metric.reshape(21, 3)
        reach = np.linalg.norm(metric[[8, 12, 16, 20]] - metric[0], axis=1).mean()
        palm = np.linalg.norm(metric[[5, 9, 13, 17]] - metric[0], axis=1).mean()
        return HandPose(
            joints=_mapped(joints.reshape(21, 3)[:, :2], view.to_picture(LANDMARK_SIDE)),
            presence=float(presence[0]),
            rightness=float(rightness[0]),
            openness=float(np.clip(reach / max(palm, 1e-6) - 0.9, 0, 1)),
        )

    def read_body(self, image: Array, person: Array) -> Body | None:
        """None when the box holds no body."""
        upright = View.upright(person)
        view = View(upright.centre, 1.3 * upright.side, upright.up)
        crop = _cropped(image, view, BODY_SIDE)
        joints, presence, mask, *_ = _run(self._body, crop)
        if presence[0] < MIN_BODY_PRESENCE:
            return None
        joints = joints.reshape(-1, 5)[:33]
        placed, visibility = (
            _mapped(joints[:, :2], view.to_picture(BODY_SIDE)),
            sigmoid(joints[:, 3]) * sigmoid(joints[:, 4]),
        )
        return Body(placed, visibility, crop, joints[:, :2], sigmoid(mask[..., 0]))


def _cropped(image: Array, view: View, pixels: int) -> Array:
    return cv2.warpAffine(
        image, view.to_picture(pixels), (pixels, pixels), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )


def _run(network: Interpreter, crop: Array) -> list[Array]:
    network.set_tensor(network.get_input_details()[0]["index"], crop[None] * np.float32(1 / 255))
    network.invoke()
    return [network.get_tensor(output["index"])[0] for output in network.get_output_details()]


def _anchor_grid(cells: int, per_cell: int) -> Array:
    steps = (np.arange(cells) + 0.5) * PALM_SIDE / cells
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2).repeat(per_cell, axis=0)


def _mapped(points: Array, transform: Array) -> Array:
    return points @ transform[:, :2].T + transform[:, 2]


def _direction(vector: Array) -> Array:
    return vector / max(float(np.linalg.norm(vector)), 1e-6)

"""Dense optical flow between samples. It carries boxes between detections, at a fiftieth of the detector's cost."""

from dataclasses import dataclass

import cv2
import numpy as np

from hoi_models.evidence import MOTION_GRID
from hoi_models.geometry import Array, box_around, centres, sizes

FLOW_SIDE = 384
_STEPS = np.linspace(-0.32, 0.32, 5)
_PROBES = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_MIDDLE = len(_PROBES) // 2


@dataclass(frozen=True)
class Flow:
    field: Array
    scale: Array

    def at(self, points: Array) -> Array:
        height, width = self.field.shape[:2]
        cells = np.clip(points * self.scale, 0, [width - 1, height - 1]).astype(int)
        return self.field[cells[..., 1], cells[..., 0]] / self.scale

    def shift(self, boxes: Array) -> Array:
        """The median motion inside each box."""
        moves = self.at(centres(boxes)[..., None, :] + _PROBES * sizes(boxes)[..., None, :])
        return np.partition(moves, _MIDDLE, axis=-2)[..., _MIDDLE, :]

    def carry(self, boxes: Array) -> Array:
        return box_around(centres(boxes) + self.shift(boxes), sizes(boxes))

    @property
    def camera(self) -> Array:
        return np.median(self.field[::8, ::8].reshape(-1, 2), axis=0) / self.scale

    @property
    def grid(self) -> Array:
        """Each cell's mean motion across, down and in any direction, in picture widths, less the camera's."""
        own = (self.field[::4, ::4] - self.camera * self.scale).astype(np.float32) / self.field.shape[1]
        return cv2.resize(np.dstack([own, np.hypot(*own.T).T]), MOTION_GRID, interpolation=cv2.INTER_AREA).ravel()


class FlowMeter:
    def __init__(self) -> None:
        self._estimator = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._estimator.setFinestScale(1)
        self._previous: Array | None = None
        self._colours: Array | None = None

    def step(self, image: Array) -> tuple[Flow, Flow, bool]:
        """Flow from the previous picture to this one, flow back, and whether a cut lies between them."""
        size = np.array(image.shape[1::-1])
        shape = np.maximum(np.round(size * FLOW_SIDE / size.max()), 64).astype(int)
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), tuple(shape), interpolation=cv2.INTER_LINEAR)
        previous = grey if self._previous is None else self._previous
        colours = cv2.calcHist([image[::8, ::8]], [0, 1, 2], None, [6, 6, 6], [0, 256] * 3).ravel()
        colours /= colours.sum()
        is_cut = self._colours is not None and np.minimum(colours, self._colours).sum() < 0.45
        self._previous, self._colours = grey, colours
        forward, backward = self._estimator.calc(previous, grey, None), self._estimator.calc(grey, previous, None)
        return Flow(forward, shape / size), Flow(backward, shape / size), bool(is_cut)

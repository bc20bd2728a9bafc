"""Between seconds and the frames of the source file, counted from 0. The editor's frames are in labelstudio/grid.py."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hoi_backend.labelstudio.grid import SEEK_SLACK
from hoi_models.geometry import Array, boxes_at
from hoi_models.scene import Box, Keyframe, Span

MAX_FPS = 1000


@dataclass(frozen=True, eq=False)
class Clock:
    """`stamps` are the times of the pictures, where these are uneven."""

    fps: float
    stamps: Array | None = None

    @property
    def _slack(self) -> float:
        return min(SEEK_SLACK, 0.49 / self.fps)

    def seconds(self, frame: int) -> float:
        if self.stamps is None:
            return round(frame / self.fps, 6)
        known = min(frame, len(self.stamps) - 1)
        return round(float(self.stamps[known]) + (frame - known) / self.fps, 6)

    def frame_at(self, seconds: float) -> int:
        """The picture that is on screen at that time."""
        return self._shown(seconds + self._slack)

    def frames(self, span: Span) -> tuple[int, int]:
        """The first and the last picture that the span shows."""
        first = self.frame_at(span[0])
        return first, max(first, self._shown(span[1] - self._slack))

    def count(self, duration: float) -> int:
        return round(duration * self.fps) if self.stamps is None else len(self.stamps)

    def keyframes(self, boxes: Mapping[int, Box]) -> tuple[Keyframe, ...]:
        """A frame without a box is a gap."""
        last = max(boxes, default=0)
        return tuple(Keyframe(self.seconds(at), boxes[at], at < last and at + 1 not in boxes) for at in sorted(boxes))

    def boxes(self, keyframes: Sequence[Keyframe]) -> dict[int, list[float]]:
        """The box on every frame on which the track is visible."""
        by_frame = {self.frame_at(keyframe.t): keyframe for keyframe in keyframes}
        if not by_frame:
            return {}
        frames = np.arange(min(by_frame), max(by_frame) + 1)
        dense = boxes_at([keyframe._replace(t=at) for at, keyframe in by_frame.items()], frames)
        visible = ~np.isnan(dense[:, 0])
        return dict(zip(frames[visible].tolist(), dense[visible].round(2).tolist(), strict=True))

    def _shown(self, seconds: float) -> int:
        if self.stamps is None:
            return max(0, math.floor(seconds * self.fps))
        return max(0, int(np.searchsorted(self.stamps, seconds, side="right")) - 1)


# From a video's name and the rate that a label file states for it, if any.
ClockFinder = Callable[[str, float | None], Clock]

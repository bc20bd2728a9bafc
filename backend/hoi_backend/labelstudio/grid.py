"""Between seconds and pixels, and the editor's frames and percentages.

An editor frame is a time: frame N, counted from 1, shows the picture at (N - 1) / rate on the player's clock.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, NotRequired

from pydantic import FiniteFloat
from typing_extensions import TypedDict

from hoi_models.scene import Keyframe, Span
from hoi_models.video import VideoInfo

DEFAULT_RATE = 24.0
SEEK_SLACK = 0.002  # the editor seeks this far past a frame's time


class EditorKeyframe(TypedDict):
    frame: FiniteFloat
    x: FiniteFloat
    y: FiniteFloat
    width: FiniteFloat
    height: FiniteFloat
    enabled: NotRequired[bool]
    rotation: NotRequired[FiniteFloat]
    t: NotRequired[FiniteFloat]  # ours: the exact time, which the editor carries along


def task_value(attribute: str, data: dict[str, Any]) -> Any:
    """An attribute such as `$video` or `$meta.fps`, resolved against the task's data as the editor does."""

    def look_up(variable: str) -> Any:
        value: Any = data
        for step in [variable[1:]] if variable[1:] in data else re.findall(r"\w+", variable):
            if isinstance(value, list):
                value = {str(index): entry for index, entry in enumerate(value)}
            value = value.get(step) if isinstance(value, dict) else None
        return value

    variable = r"\$[\w\[\].{}]+"
    if re.fullmatch(variable, attribute):
        return look_up(attribute)
    return re.sub(variable, lambda match: str(look_up(match[0])), attribute)


def editor_rate(attribute: str, data: dict[str, Any]) -> float:
    """Anything that is not a number silently means 24, and a number below 1 is a frame's length."""
    try:
        rate = float(task_value(attribute, data))
    except (TypeError, ValueError):
        return DEFAULT_RATE
    if not math.isfinite(rate) or rate <= 0:
        return DEFAULT_RATE
    return rate if rate >= 1 else 1 / rate


@dataclass(frozen=True)
class FrameGrid:
    rate: float
    video: VideoInfo

    @property
    def frame_count(self) -> int:
        return max(1, round((self.video.duration + self.video.lead_in) * self.rate))

    def seconds(self, frame: float) -> float:
        return max(0.0, round((frame - 1) / self.rate - self.video.lead_in, 4))

    def frame(self, seconds: float) -> int:
        """The first frame that shows the picture of that time, or a later picture."""
        return min(self._unclamped(seconds), self.frame_count)

    def frames(self, span: Span) -> tuple[int, int]:
        """The first and last frame, inclusive."""
        first = self.frame(span[0])
        return first, max(first, min(self._unclamped(span[1]) - 1, self.frame_count))

    def sequence(self, keyframes: tuple[Keyframe, ...]) -> list[EditorKeyframe]:
        across, down = 100 / self.video.width, 100 / self.video.height
        by_frame: dict[int, EditorKeyframe] = {}
        for t, (x0, y0, x1, y1), gap_after in keyframes:
            frame = self.frame(t)
            by_frame[frame] = {
                "frame": frame,
                "enabled": not gap_after and t != keyframes[-1].t,
                "rotation": 0,
                "x": round(x0 * across, 5),
                "y": round(y0 * down, 5),
                "width": round((x1 - x0) * across, 5),
                "height": round((y1 - y0) * down, 5),
                "t": t,
            }
        return list(by_frame.values())

    def keyframes(self, sequence: list[EditorKeyframe]) -> tuple[Keyframe, ...]:
        keyframes = []
        for entry in sorted(sequence, key=lambda entry: entry["frame"]):
            # A keyframe that the annotator adds inherits its neighbour's extra keys.
            t = (
                entry["t"]
                if "t" in entry and self.frame(entry["t"]) == entry["frame"]
                else self.seconds(entry["frame"])
            )
            keyframes.append(Keyframe(t, self._pixels(entry), not entry.get("enabled", True)))
        if keyframes and not keyframes[-1].gap_after and (end := self.seconds(self.frame_count)) > keyframes[-1].t:
            keyframes.append(keyframes[-1]._replace(t=end))  # the editor shows it to the end
        return (*keyframes[:-1], keyframes[-1]._replace(gap_after=False)) if keyframes else ()

    def _unclamped(self, seconds: float) -> int:
        return max(1, math.ceil((seconds + self.video.lead_in - SEEK_SLACK) * self.rate) + 1)

    def _pixels(self, entry: EditorKeyframe) -> tuple[float, float, float, float]:
        """The upright box around a rectangle that is turned about its first corner."""
        across, down = self.video.width / 100, self.video.height / 100
        width, height, turn = entry["width"] * across, entry["height"] * down, math.radians(entry.get("rotation", 0))
        cos, sin = math.cos(turn), math.sin(turn)
        x, y = entry["x"] * across, entry["y"] * down
        xs, ys = (width * cos, -height * sin), (width * sin, height * cos)
        return (
            round(x + min(xs[0], 0) + min(xs[1], 0), 2),
            round(y + min(ys[0], 0) + min(ys[1], 0), 2),
            round(x + max(xs[0], 0) + max(xs[1], 0), 2),
            round(y + max(ys[0], 0) + max(ys[1], 0), 2),
        )

"""What is drawn on one picture: boxes, the relations between them, and the captions."""

import textwrap
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw

from hoi_backend.formats.lanes import Bar, Lane, Wording
from hoi_backend.labelstudio.grid import SEEK_SLACK
from hoi_backend.labelstudio.slots import track_name
from hoi_backend.render.canvas import COLOURS, INK, Pen
from hoi_backend.render.timeline import bars_within
from hoi_models.geometry import Array, boxes_at, centres
from hoi_models.scene import HAND, Relation, Scene, Track

MAX_CAPTION_LINES = 4
MAX_RELATION_LINES = 6


@dataclass(frozen=True)
class Overlay:
    scene: Scene
    lanes: list[Lane]
    pen: Pen

    def draw(self, image: Image.Image, t: float) -> None:
        draw, scale = ImageDraw.Draw(image), [image.width / self.scene.width, image.height / self.scene.height] * 2
        boxes = {track.id: box * scale for track in self.scene.tracks if (box := _box(track, t)) is not None}
        for track in (track for track in self.scene.tracks if track.id in boxes):
            left, top, right, bottom = boxes[track.id].tolist()
            colour = COLOURS[f"{track.hand.value} hand" if track.role == HAND and track.hand.value else track.role]
            draw.rectangle((*np.minimum((left, top), (right, bottom)), right, bottom), None, colour, 3)
            self.pen.tag(image, left, top - self.pen.height, track_name(track), colour)
        now = [bar for lane in self.lanes for bar in bars_within(lane, (t + SEEK_SLACK, t + 1.01 * SEEK_SLACK))]
        letters = max(10, round(image.width / (0.45 * self.pen.height)))
        lines = [line for bar in now if bar.item.KIND == "caption" for line in textwrap.wrap(bar.text, letters)]
        for row, line in enumerate(reversed(lines[:MAX_CAPTION_LINES]), 1):
            x, y = (image.width - self.pen.width(line)) / 2, image.height - row * self.pen.height - 6
            self.pen.tag(image, x, y, line, INK)
        self._relations(image, now, boxes, image.height - len(lines[:MAX_CAPTION_LINES]) * self.pen.height - 10)

    def _relations(self, image: Image.Image, now: list[Bar], boxes: dict[str, Array], bottom: int) -> None:
        """A line between the two boxes, and the words above `bottom`, where those of many pairs stay legible."""
        predicates: dict[tuple[str, str], list[str]] = defaultdict(list)
        for item in (bar.item for bar in now if isinstance(bar.item, Relation)):
            predicates[item.subject.value or "?", item.object.value or "?"].append(item.predicate.value or "?")
        for subject, target in (pair for pair in predicates if boxes.keys() >= set(pair)):
            ImageDraw.Draw(image).line((*centres(boxes[subject]), *centres(boxes[target])), COLOURS["relations"], 2)
        name = self._wording.name
        lines = [f"{name(a)} {', '.join(words)} {name(b)}" for (a, b), words in sorted(predicates.items())]
        if more := len(lines[MAX_RELATION_LINES:]):
            lines[MAX_RELATION_LINES:] = [f"and {more} more pairs"]
        for row, line in enumerate(lines):
            self.pen.tag(image, 6, bottom - (len(lines) - row) * self.pen.height, line, COLOURS["relations"])

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.scene)


def _box(track: Track, t: float) -> Array | None:
    keyframes = track.boxes.value or ()
    if not keyframes or not keyframes[0].t - SEEK_SLACK <= t <= keyframes[-1].t + SEEK_SLACK:
        return None
    after = bisect_right(keyframes, t, key=lambda keyframe: keyframe.t)
    box = boxes_at(keyframes[max(0, after - 1) : after + 1], np.array([t]))[0]
    return None if np.isnan(box[0]) else box

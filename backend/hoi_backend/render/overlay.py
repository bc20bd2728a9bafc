"""What is drawn on one picture: boxes, the relations between them, and the captions."""

import textwrap
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from hoi_backend.formats.lanes import Bar, Lane
from hoi_backend.labelstudio.grid import SEEK_SLACK
from hoi_backend.labelstudio.slots import track_name
from hoi_backend.render.canvas import COLOURS, INK, Pen
from hoi_backend.render.timeline import bars_within
from hoi_models.geometry import Array, boxes_at, centres
from hoi_models.scene import HAND, Relation, Scene, Track

MAX_CAPTION_LINES = 4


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
        self._relations(image, now, boxes)
        letters = max(10, round(image.width / (0.45 * self.pen.height)))
        lines = [line for bar in now if bar.item.KIND == "caption" for line in textwrap.wrap(bar.text, letters)]
        for row, line in enumerate(reversed(lines[:MAX_CAPTION_LINES]), 1):
            x, y = (image.width - self.pen.width(line)) / 2, image.height - row * self.pen.height - 6
            self.pen.tag(image, x, y, line, INK)

    def _relations(self, image: Image.Image, now: list[Bar], boxes: dict[str, Array]) -> None:
        """A line from subject to object, with the predicates nearer to the subject."""
        predicates: dict[tuple[str, str], list[str]] = defaultdict(list)
        for item in (bar.item for bar in now if isinstance(bar.item, Relation)):
            predicates[item.subject.value or "", item.object.value or ""].append(item.predicate.value or "?")
        drawn = [
            (centres(boxes[a]), centres(boxes[b]), words)
            for (a, b), words in predicates.items()
            if {a, b} <= boxes.keys()
        ]
        for start, end, _ in drawn:
            ImageDraw.Draw(image).line((*start, *end), COLOURS["relations"], 2)
        for start, end, words in drawn:
            (x, y), text = start + 0.25 * (end - start), ", ".join(words)
            self.pen.tag(image, x - self.pen.width(text) / 2, y - self.pen.height / 2, text, COLOURS["relations"])


def _box(track: Track, t: float) -> Array | None:
    keyframes = track.boxes.value or ()
    if not keyframes or not keyframes[0].t - SEEK_SLACK <= t <= keyframes[-1].t + SEEK_SLACK:
        return None
    after = bisect_right(keyframes, t, key=lambda keyframe: keyframe.t)
    box = boxes_at(keyframes[max(0, after - 1) : after + 1], np.array([t]))[0]
    return None if np.isnan(box[0]) else box

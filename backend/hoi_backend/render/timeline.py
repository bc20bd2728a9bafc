"""Lanes of spans along a time axis. A filled bar was reviewed, a hollow one was not; a diamond is the onset."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

from PIL import Image, ImageDraw

from hoi_backend.formats.lanes import Bar, Lane
from hoi_backend.formats.provenance import REVIEWED
from hoi_backend.render.canvas import COLOURS, FAINT, INK, PAPER, Pen
from hoi_models.scene import Event, Span

TICKS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)
PICTURE_WIDTH = 1600
SECONDS_A_STRIP = 30
MAX_PICTURE_HEIGHT = 12_000
MAX_PICTURE_LANES = 100


def bars_within(lane: Lane, window: Span) -> list[Bar]:
    first = bisect_right(lane.bars, window[0], key=lambda bar: bar.span[1])
    return lane.bars[first : bisect_left(lane.bars, window[1], key=lambda bar: bar.span[0])]


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    pen: Pen
    width: int

    @property
    def height(self) -> int:
        return self._pitch * (len(self.lanes) + 1)

    @property
    def _pitch(self) -> int:
        return self.pen.height + 10

    @cached_property
    def _margin(self) -> int:
        return min(self.width // 4, 12 + max((self.pen.width(lane.name) for lane in self.lanes), default=0))

    def strip(self, window: Span, now: float | None = None) -> Image.Image:
        image = Image.new("RGB", (self.width, self.height), PAPER)
        draw, scale = ImageDraw.Draw(image), (self.width - self._margin - 1) / (window[1] - window[0])

        def x_of(seconds: float) -> float:
            return self._margin + (min(max(seconds, window[0]), window[1]) - window[0]) * scale

        step = next((step for step in TICKS if step * scale >= 5 * self.pen.height), TICKS[-1])
        for tick in range(math.ceil(window[0] / step), math.ceil(window[1] / step)):
            draw.line((x_of(tick * step), 0, x_of(tick * step), self.height), FAINT)
            self.pen.write(image, x_of(tick * step) + 3, self.height - self._pitch, _clock_time(tick * step), INK)
        for row, lane in enumerate(self.lanes):
            top, colour = row * self._pitch + 6, COLOURS[lane.group]
            self.pen.write(image, 6, top, lane.name, colour, self._margin - 8)
            bars = bars_within(lane, window)
            for item, span, text in bars:
                is_reviewed = item.start.review in REVIEWED
                left, right = x_of(span[0]), max(x_of(span[0]), x_of(span[1]) - 1)
                draw.rectangle((left, top, right, top + self.pen.height), colour if is_reviewed else PAPER, colour)
                self.pen.write(image, left + 3, top, text, PAPER if is_reviewed else INK, right - left - 4)
            for onset in (bar.item.onset.value for bar in bars if isinstance(bar.item, Event)):
                if onset is not None and window[0] <= onset < window[1]:
                    x = x_of(onset)
                    draw.polygon([(x - 5, top - 1), (x, top - 6), (x + 5, top - 1), (x, top + 4)], INK, PAPER)
        if now is not None:
            draw.line((x_of(now), 0, x_of(now), self.height), COLOURS["person"], 2)
        return image


def timeline_picture(lanes: list[Lane], pen: Pen, duration: float) -> Image.Image:
    """A long video wraps into strips, and these grow longer when the picture would be too tall."""
    timeline = Timeline(lanes[:MAX_PICTURE_LANES], pen, PICTURE_WIDTH)
    count = max(1, min(math.ceil(duration / SECONDS_A_STRIP), MAX_PICTURE_HEIGHT // timeline.height))
    picture, length = (
        Image.new("RGB", (PICTURE_WIDTH, count * timeline.height + pen.height + 6), PAPER),
        duration / count,
    )
    for number in range(count):
        picture.paste(timeline.strip((number * length, (number + 1) * length)), (0, number * timeline.height))
    legend = "\N{BLACK SQUARE} reviewed; \N{WHITE SQUARE} not reviewed; \N{BLACK DIAMOND} onset"
    hidden = len(lanes) - len(timeline.lanes)
    pen.write(picture, 6, count * timeline.height, legend + f"; {hidden} more lanes are not shown" * bool(hidden), INK)
    return picture


def _clock_time(seconds: float) -> str:
    return f"{seconds:g} s" if seconds < 60 else f"{int(seconds // 60)}:{'0' * (seconds % 60 < 10)}{seconds % 60:g}"

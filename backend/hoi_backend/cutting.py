"""Cutting a long recording into parts, between two pictures."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path

from pydantic import BaseModel, Field

from hoi_backend.formats.clock import MAX_FPS
from hoi_models.scene import Span
from hoi_models.video import TIME_SLACK, Picture, read_pictures


class Original(BaseModel, allow_inf_nan=False):
    """The recording that a part was cut from. `offset` is when it shows the part's first picture."""

    name: str
    sha256: str
    offset: float = Field(ge=0)
    duration: float = Field(gt=0)
    fps: float = Field(gt=0, le=MAX_FPS)
    covers: Span | None = None  # the stretch whose pictures the part has, so that adding again fills only the gaps


def missing_parts(duration: float, longest: float | None, present: Iterable[Span]) -> list[Span]:
    """What the present parts leave out, each stretch in parts of equal length."""
    parts: list[Span] = []
    reached = 0.0
    for start, end in [*sorted(present), (duration, duration)]:
        if (gap := start - reached) > TIME_SLACK:
            count = math.ceil((gap - TIME_SLACK) / longest) if longest else 1
            parts += pairwise(round(reached + gap * number / count, 6) for number in range(count + 1))
        reached = max(reached, end)
    return parts


def pictures_by_part(path: Path, parts: list[Span], duration: float) -> Iterator[tuple[Span, Iterator[Picture]]]:
    """In one pass. Each picture is in one part at most, and a part in which none begins is left out."""
    ahead = parts[::-1]

    def part_of(picture: Picture) -> Span | None:
        moment = min(picture.t + TIME_SLACK, duration - TIME_SLACK)
        while ahead and ahead[-1][1] <= moment:
            ahead.pop()
        return ahead[-1] if ahead and ahead[-1][0] <= moment else None

    for part, pictures in groupby(read_pictures(path), part_of) if parts else ():
        if part:
            yield part, pictures

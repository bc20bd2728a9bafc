"""Moving, cutting and renaming whole scenes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hoi_backend.labelstudio.grid import SEEK_SLACK
from hoi_models.geometry import boxes_at
from hoi_models.scene import EMPTY, Event, Item, Keyframe, Scene, Span, Timed, Track

TIMES = ("start", "onset", "end")
LINKS = ("subject", "object", "owner")


def changed(item: Item, names: tuple[str, ...], change: Callable[[Any], Any]) -> Item:
    """With other values in those fields, and the same provenance."""
    fields = {name: field for name, field in item.fields.items() if name in names and field.value is not None}
    return item.with_fields({name: replace(field, value=change(field.value)) for name, field in fields.items()})


def renamed(scene: Scene, new_id: Callable[[Item], str]) -> Scene:
    ids = {(item.KIND, item.id): new_id(item) for item in scene}
    items = [changed(item, LINKS, lambda link: ids.get((Track.KIND, link), link)) for item in scene]
    return scene.with_items([replace(item, id=ids[item.KIND, item.id]) for item in items])


def shifted(scene: Scene, seconds: float) -> Scene:
    def later(t: float) -> float:
        return max(0.0, round(t + seconds, 6))

    def later_boxes(keyframes: tuple[Keyframe, ...]) -> tuple[Keyframe, ...]:
        return tuple(keyframe._replace(t=later(keyframe.t)) for keyframe in keyframes)

    items = [changed(changed(item, TIMES, later), ("boxes",), later_boxes) for item in scene]
    return replace(scene.with_items(items), labelled=tuple((later(a), later(b)) for a, b in scene.labelled))


def cut(scene: Scene, part: Span, period: float) -> Scene:
    """What falls within a part, on that part's clock. `period` is the length of its last picture."""
    return shifted(replace(scene, labelled=()).with_items(list(_within(scene, part, period))), -part[0])


def last_moment(scene: Scene) -> float:
    times = [field.value or 0.0 for item in scene for name, field in item.fields.items() if name in TIMES]
    return max([0.0, *times, *(track.boxes.value[-1].t for track in scene.tracks if track.boxes.value)])


def _within(scene: Scene, part: Span, period: float) -> Iterator[Item]:
    first, stop = part[0] - SEEK_SLACK, part[1] - SEEK_SLACK
    for item in scene:
        if isinstance(item, Event) and not first <= (item.onset.value or 0) < stop:
            item = replace(item, onset=EMPTY)
        if isinstance(item, Timed) and item.span and item.span[0] < stop and item.span[1] > part[0] + SEEK_SLACK:
            yield changed(item, TIMES, lambda t: min(max(t, part[0]), part[1]))
        elif isinstance(item, Track) and (boxes := _boxes_within(item.boxes.value or (), part[0], part[1] - period)):
            yield replace(item, boxes=replace(item.boxes, value=boxes))


def _boxes_within(keyframes: tuple[Keyframe, ...], first: float, last: float) -> tuple[Keyframe, ...]:
    inside = [keyframe for keyframe in keyframes if first - SEEK_SLACK <= keyframe.t <= last + SEEK_SLACK]
    edges = [
        Keyframe(t, tuple(box.tolist()))
        for t, box in zip((first, last), boxes_at(keyframes, np.array([first, last])), strict=True)
        if not np.isnan(box[0]) and all(abs(keyframe.t - t) > SEEK_SLACK for keyframe in inside)
    ]
    return tuple(sorted(inside + edges))

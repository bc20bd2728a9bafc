"""One slot's value, between the scene and the editor."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import EditorKeyframe, FrameGrid
from hoi_backend.labelstudio.regions import SLOTS, Region
from hoi_models.control.authority import is_shown
from hoi_models.ontology import NO_OBJECT
from hoi_models.scene import PERSON, Authority, Event, Item, Keyframe, Timed, Track

REFERENCES = ("subject", "object")


def track_name(track: Track) -> str:
    if track.identity.value and is_shown(track.identity):
        return track.identity.value
    if track.role == PERSON or not track.category.value or track.category.authority is Authority.HUMAN_ONLY:
        return track.id
    return " ".join(filter(None, [track.id, track.hand.value, track.category.value]))


@dataclass(frozen=True)
class _Boxes:
    digest: str
    sequence: list[EditorKeyframe] = field(compare=False)


@lru_cache(maxsize=1024)
def _keyframes(grid: FrameGrid, boxes: _Boxes) -> tuple[Keyframe, ...]:
    """Every refresh sends all tracks again, and they seldom change."""
    return grid.keyframes(boxes.sequence)


class Slots:
    def __init__(self, config: EditorConfig, grid: FrameGrid, tracks: Iterable[Track] = ()) -> None:
        self._config, self._grid = config, grid
        self._tracks = {track.id: track for track in tracks}
        self._called: dict[str, set[str]] = defaultdict(set)
        for track in self._tracks.values():
            for name in (track.id, track_name(track), track.category.value or "") if track.active else ():
                self._called[name.casefold()].add(track.id)

    def read(self, region: Region, slot: str) -> tuple[Any, ...]:
        """The values of the slot's scene fields."""
        value = region.values[slot]
        if slot == "span":
            frames = [frame for part in value for frame in part]
            return self._grid.seconds(min(frames)), self._grid.seconds(max(frames) + 1)
        if slot == "boxes":
            return (_keyframes(self._grid, _Boxes(region.values[slot], region.sequence)),)
        if slot == "onset":
            return (self._grid.seconds(value),)
        if slot == "hand":
            return (value[0].casefold(),)
        if slot == "noun" and value[0].casefold() == NO_OBJECT:
            return (None,)
        return (self.resolve(value[0]) if slot in REFERENCES else " ".join(value) if slot == "caption" else value[0],)

    def resolve(self, text: str) -> str:
        """The id of the one track that the text names; otherwise the text, which is then flagged."""
        if text in self._tracks:
            return text
        for name in (text.strip(), text.split()[0]):
            if len(ids := self._called.get(name.casefold(), ())) == 1:
                return next(iter(ids))
        return text

    def show(self, item: Item, slot: str) -> Any:
        """What the editor should hold for a control or a span; None leaves it empty."""
        if slot == "span":
            return [list(self._grid.frames(item.span))] if isinstance(item, Timed) and item.span else None
        field, control = getattr(item, SLOTS[item.KIND][slot][0]), self._config.controls.get(slot)
        if control is None:
            return None
        if isinstance(item, Track) and slot == "entity":
            return [track_name(item)]
        if not field.filled or (field.authority is Authority.HUMAN_ONLY and not field.locked):
            return None
        if isinstance(item, Event) and slot == "onset":
            frame = self._grid.frame(field.value)
            return frame if field.locked or not item.span else min(frame, self._grid.frames(item.span)[1])
        if slot in REFERENCES:
            return [track_name(track) if (track := self._tracks.get(field.value)) else field.value]
        if control.tag == "textarea":
            return [field.value]
        option = control.spelling(NO_OBJECT if field.value is None else field.value)
        return option and [option]

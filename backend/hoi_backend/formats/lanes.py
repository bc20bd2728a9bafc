"""A scene's spans in words, and in lanes where none overlap: ELAN's tiers and the rows of a timeline."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hoi_backend.labelstudio.grid import SEEK_SLACK
from hoi_backend.labelstudio.slots import track_name
from hoi_models.scene import Caption, Event, Relation, Scene, Span, Timed

GROUPS = ("left hand", "right hand", "events", "relations", "captions")


class Bar(NamedTuple):
    item: Timed
    span: Span
    text: str


@dataclass(frozen=True)
class Lane:
    """`row` counts from 1 among the lanes that one group of one subject needs. Its bars are in order of time."""

    group: str
    subject: str
    row: int
    bars: list[Bar]

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.subject, self.group, str(self.row) if self.row > 1 else ""]))


class Wording:
    def __init__(self, scene: Scene) -> None:
        self._names = {track.id: track_name(track) for track in scene.tracks}

    def name(self, link: str | None) -> str:
        return self._names.get(link or "", link or "")

    def text(self, item: Timed) -> str:
        if isinstance(item, Event):
            return " ".join(filter(None, [item.verb.value or "?", item.noun.value if item.noun.filled else "?"]))
        if isinstance(item, Relation):
            parts = self.name(item.subject.value), item.predicate.value, self.name(item.object.value)
            return " ".join(part or "?" for part in parts)
        return (item.text.value or "") if isinstance(item, Caption) else ""


def lanes_of(scene: Scene, placed: Iterable[tuple[Timed, Span]]) -> list[Lane]:
    """Hands get lanes for each person once there are several."""
    wording, several = Wording(scene), len({event.subject.value for event in scene.events} - {None}) > 1
    groups: dict[tuple[str, str], list[Bar]] = defaultdict(list)
    for item, span in placed:
        side = item.hand.value if isinstance(item, Event) else None
        subject = wording.name(item.subject.value) if several and isinstance(item, Event) else ""
        groups[f"{side} hand" if side else f"{item.KIND}s", subject].append(Bar(item, span, wording.text(item)))
    return [
        Lane(group, subject, row, bars)
        for group, subject in sorted(groups, key=lambda pair: (max(GROUPS.index(pair[0]), 1), pair[1], pair[0]))
        for row, bars in enumerate(_packed(groups[group, subject]), 1)
    ]


def _packed(bars: list[Bar]) -> list[list[Bar]]:
    """Each bar goes in the first row that is free."""
    rows: list[list[Bar]] = []
    free: list[int] = []
    busy: list[tuple[float, int]] = []
    for bar in sorted(bars, key=lambda bar: bar.span):
        while busy and busy[0][0] <= bar.span[0] + SEEK_SLACK / 10:
            heapq.heappush(free, heapq.heappop(busy)[1])
        if not free:
            free.append(len(rows))
            rows.append([])
        rows[row := heapq.heappop(free)].append(bar)
        heapq.heappush(busy, (max(bar.span[1], bar.span[0] + SEEK_SLACK), row))
    return rows

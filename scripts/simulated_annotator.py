"""A simulated annotator who brings a draft to the reference with the fewest actions that it can think of.

Each click, drag, hotkey, seek and typed word is one action. `tests/browser` performs each step in the real editor.
"""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from editor_model import Editor
from hoi_models.geometry import span_iou
from hoi_models.metrics.events import match_spans

ACTIONS = {
    "play": 1,
    "draw": 3,  # press 1, scroll the timeline there, drag
    "scroll while drawing": 1,
    "select": 1,
    "word": 1,
    "edge": 2,  # scroll the timeline there, drag
    "delete": 2,  # select, press Backspace
    "accept": 1,
    "refresh": 2,  # click refresh, press Enter
    "submit": 1,
}
FRAMES_IN_VIEW = 38
GOOD_IOU = 0.5
WORDS = ("verb", "noun")


@dataclass(frozen=True)
class Wanted:
    frames: tuple[int, int]
    verb: str
    noun: str

    @property
    def span(self) -> tuple[float, float]:
        return self.frames[0], self.frames[1] + 1


@dataclass
class Annotator:
    """`refresh` asks the backend from a region. `oversight` is the share of errors that go unnoticed."""

    editor: Editor
    refresh: Callable[[str], None]
    accepts: bool = False
    oversight: float = 0.0
    chance: random.Random = field(default_factory=random.Random)
    steps: Counter[str] = field(default_factory=Counter)
    frames_rewatched: int = 0
    violations: int = 0
    _seen_right: set[str] = field(default_factory=set)
    _decided: dict[tuple[str, str], object] = field(default_factory=dict)

    @property
    def actions(self) -> int:
        return sum(ACTIONS[step] * count for step, count in self.steps.items())

    def work(self, wanted: list[Wanted]) -> None:
        """Plays the clip once, and looks again at whatever needs a change."""
        self.steps.update(["play", "submit"])
        done: dict[str, Wanted] = {}
        for at, event in enumerate(wanted):
            region = self._partners(wanted[at:], done).get(0)
            if region is not None:
                self._correct(region, event, later=wanted[at + 1 :])
            elif self._notices():
                region = self._draw(event)
            if region:
                done[region] = event
        for region, event in done.items():  # a refresh may have changed what had been right and was left open
            if changed := self._wrong_words(region, event) if region in self._seen_right else []:
                self.steps["select"] += 1
                for name in changed:
                    self._set_word(region, name, event)
        for region in self._shown():
            if region not in done and self._notices():
                self.steps["delete"] += 1
                del self.editor.regions[region]

    def complete_matches(self, wanted: list[Wanted]) -> tuple[int, int]:
        """How many events are right in span, verb and noun, and how many there are."""
        shown = self._shown()
        pairs = match_spans([event.span for event in wanted], [self._span(region) for region in shown], GOOD_IOU)
        return sum(not self._wrong_words(shown[mine], wanted[theirs]) for theirs, mine in pairs.items()), len(shown)

    def _partners(self, wanted: list[Wanted], done: dict[str, Wanted]) -> dict[int, str]:
        free = [region for region in self._shown() if region not in done]
        pairs = match_spans([event.span for event in wanted], [self._span(region) for region in free], 0.05)
        return {theirs: free[mine] for theirs, mine in pairs.items()}

    def _draw(self, event: Wanted) -> str:
        region = self.editor.draw("Event", *event.frames)
        self.steps.update(
            {"draw": 1, "select": 1, "scroll while drawing": int(event.span[1] - event.span[0] > FRAMES_IN_VIEW)}
        )
        self._decided[region, "span"] = event.frames
        self.frames_rewatched += event.frames[1] - event.frames[0]
        for name in WORDS:
            self._set_word(region, name, event)
        return region

    def _correct(self, region: str, event: Wanted, later: list[Wanted]) -> None:
        (first, last), words = (
            self.editor.get(region, "span"),
            [w for w in self._wrong_words(region, event) if self._notices()],
        )
        moves = [((first, last), 0), ((event.frames[0], last), 1), ((first, event.frames[1]), 1), (event.frames, 2)]
        frames, edges = next(move for move in moves if span_iou((move[0][0], move[0][1] + 1), event.span) >= GOOD_IOU)
        if edges and self._notices():
            self.steps["edge"] += edges
            self.editor.set(region, "span", frames)
            self._decided[region, "span"] = frames
        for name in words:
            self._set_word(region, name, event)
        if not self._wrong_words(region, event):
            self._seen_right.add(region)
        changed = bool(words) or (region, "span") in self._decided
        self.frames_rewatched += changed * (event.frames[1] - event.frames[0])
        self.steps["select"] += changed or self.accepts
        if self.accepts:
            self.steps["accept"] += 1
            self.editor.accept(region)
        # Worth its two actions when the same thing is in hand for a while yet.
        if "noun" in words and [other.noun for other in later[:2]] == [event.noun] * 2:
            self.steps["refresh"] += 1
            self.refresh(region)
            self.violations += sum(self.editor.get(*place) != value for place, value in self._decided.items())

    def _set_word(self, region: str, name: str, event: Wanted) -> None:
        self.steps["word"] += 1
        self.editor.set(region, name, getattr(event, name))
        self._decided[region, name] = getattr(event, name)

    def _wrong_words(self, region: str, event: Wanted) -> list[str]:
        return [name for name in WORDS if self.editor.get(region, name) != getattr(event, name)]

    def _shown(self) -> list[str]:
        return [region for region in self.editor.ids("Event") if not self.editor.get(region, "standing")]

    def _span(self, region: str) -> tuple[float, float]:
        first, last = self.editor.get(region, "span")
        return first, last + 1

    def _notices(self) -> bool:
        return self.chance.random() >= self.oversight

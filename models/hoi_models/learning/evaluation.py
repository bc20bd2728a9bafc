"""Scoring a model on lessons, against their reviewed values only."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hoi_models.events.draft import draft_events, fill_events
from hoi_models.events.model import EventModel
from hoi_models.events.onset import TOLERANCE_SECONDS
from hoi_models.geometry import span_iou
from hoi_models.learning.lessons import Lesson, is_reviewed
from hoi_models.metrics.events import match_spans
from hoi_models.scene import EMPTY, Event, Field, Review, Scene, Span

FIELDS = ("onset", "verb", "noun")
TOLERANCE_FRAMES = 5
COMPLETE_IOU = 0.5
F1_OVERLAPS = (0.1, 0.25, 0.5)

Rows = dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Examiner:
    """Each method gives, for each measure, one number for every event that it applies to."""

    model: EventModel
    lesson: Lesson

    def spans_given(self) -> Rows:
        """Every field at once, with nothing but the spans and the hands known."""
        rows: Rows = {}
        for guess, truth in zip(self._filled(self._blank()), self.lesson.events, strict=True):
            for name in self._asked(truth):
                self._score(rows, name, guess, truth)
        return rows

    def corrected_in_order(self, redecodes: bool = True) -> Rows:
        """Sequential Oracle-Correction (IMPACT-HOI section IV-E): onset, verb, noun, each locked before the next."""
        rows: Rows = {}
        known = self._blank()
        guesses = self._filled(known)
        for at, truth in enumerate(self.lesson.events):
            edits = []
            for name in self._asked(truth):
                edits.append(not self._score(rows, name, guesses[at], truth))
                locked = getattr(truth, name) if edits[-1] else getattr(guesses[at], name).confirm(Review.ACCEPTED)
                known[at] = known[at].with_fields({name: locked})
                guesses = self._filled(known) if redecodes else guesses
            if edits:
                rows.setdefault("zero_edit", []).append(not any(edits))
                rows.setdefault("action_reduction", []).extend(not edit for edit in edits)
        return rows

    def nothing_given(self) -> Rows:
        """F1 is the mean over predictions and references together of having a match. Hands are merged."""
        lesson, found = self.lesson, self._drafted()
        mine, theirs = _spans(found), _spans(lesson.events)
        rows: Rows = {"tiou": [], "complete_match": [0.0] * len(theirs)}
        for least in F1_OVERLAPS:
            matched = 2 * len(match_spans(mine, theirs, least))
            rows[f"f1_at_{least}"] = [1.0] * matched + [0.0] * (len(mine) + len(theirs) - matched)
        for guess, truth in match_spans(mine, theirs, F1_OVERLAPS[0]).items():
            reference, overlap = lesson.events[truth], span_iou(mine[guess], theirs[truth])
            names = [*self._asked(reference), *(["hand"] if is_reviewed(reference.hand) else [])]
            rows["tiou"].append(overlap)
            is_right = all(self._score({}, name, found[guess], reference) for name in names)
            rows["complete_match"][truth] = is_right and overlap >= COMPLETE_IOU
        return rows

    def outcomes(self) -> Iterator[tuple[str, float, bool]]:
        """Field, confidence and whether it is right: for words with spans given, and for the rest with nothing."""
        for guess, truth in zip(self._filled(self._blank()), self.lesson.events, strict=True):
            for name in self._asked(truth):
                yield name, getattr(guess, name).confidence or 0, self._score({}, name, guess, truth)
        found = self._drafted()
        matches = match_spans(_spans(found), _spans(self.lesson.events), COMPLETE_IOU)
        for at, guess in enumerate(found):
            for name in ("start", "end", "hand", "subject"):
                mine = getattr(guess, name)
                wanted = getattr(self.lesson.events[matches[at]], name) if at in matches else EMPTY
                if name in ("start", "end") and (at not in matches or is_reviewed(wanted)):
                    yield (
                        name,
                        mine.confidence or 0,
                        at in matches and abs(mine.value - (wanted.value or 0)) <= TOLERANCE_SECONDS,
                    )
                elif is_reviewed(wanted):
                    yield name, mine.confidence or 0, mine.value == wanted.value

    def _drafted(self) -> list[Event]:
        drafted = draft_events(replace(self.lesson.context, model=self.model), Scene(), self.lesson.cast)
        inside = self.lesson.is_labelled(np.array([sum(event.span or ()) / 2 for event in drafted]))
        return [event for event, is_inside in zip(drafted, inside, strict=True) if is_inside]

    def _blank(self) -> list[Event]:
        return [event.with_fields(dict.fromkeys(FIELDS, EMPTY)) for event in self.lesson.events]

    def _filled(self, events: list[Event]) -> tuple[Event, ...]:
        return fill_events(replace(self.lesson.context, model=self.model), self.lesson.cast, events)

    def _asked(self, truth: Event) -> list[str]:
        return [name for name in FIELDS if is_reviewed(getattr(truth, name))]

    def _score(self, rows: Rows, name: str, guess: Event, truth: Event) -> bool:
        mine: Field[Any] = getattr(guess, name)
        wanted = getattr(truth, name).value
        is_right = bool(mine.filled and mine.value == wanted)
        if name == "onset":
            error, fps = abs((mine.value or 0) - wanted), self.lesson.context.evidence.video.fps
            rows.setdefault("onset_error_seconds", []).append(error)
            rows.setdefault("onset_error_frames", []).append(error * fps)
            is_right = error * fps <= TOLERANCE_FRAMES + 1e-6
        rows.setdefault(name, []).append(is_right)
        return is_right


def _spans(events: list[Event]) -> list[Span]:
    return [event.span or (0, 0) for event in events]


def pooled(parts: list[Rows]) -> Rows:
    names = dict.fromkeys(name for rows in parts for name, values in rows.items() if values)
    return {name: [float(value) for rows in parts for value in rows.get(name, ())] for name in names}


def examine(model: EventModel, lesson: Lesson) -> dict[str, Rows]:
    examiner = Examiner(model, lesson)
    return {
        "spans given": examiner.spans_given(),
        "corrected in order": examiner.corrected_in_order(),
        "nothing given": examiner.nothing_given(),
    }


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float | None  # None for a score of the whole set
    high: float | None
    count: int


def estimate(values: list[float]) -> Estimate:
    """With a 95% interval that takes the values as independent: Wilson's for a share, else the normal one."""
    count, mean, z = len(values), float(np.mean(values)), 1.96
    if set(values) <= {0, 1}:
        centre = (count * mean + z**2 / 2) / (count + z**2)
        reach = z * np.sqrt(count * mean * (1 - mean) + z**2 / 4) / (count + z**2)
    else:
        centre, reach = mean, z * np.std(values) / np.sqrt(count)
    return Estimate(mean, float(max(centre - reach, 0)), float(centre + reach), count)


def report(examined: list[dict[str, Rows]]) -> dict[str, dict[str, Estimate]]:
    protocols = dict.fromkeys(protocol for each in examined for protocol in each)
    by_protocol = {protocol: pooled([each.get(protocol, {}) for each in examined]) for protocol in protocols}
    return {protocol: {name: estimate(rows[name]) for name in rows} for protocol, rows in by_protocol.items()}


def describe(name: str, found: Estimate) -> str:
    if found.low is None or found.high is None:
        return f"{100 * found.mean:.1f}"
    if "error" in name:
        return f"{found.mean:.2f} ({found.low:.2f}-{found.high:.2f})"
    return f"{found.mean:.0%} ({100 * found.low:.0f}-{100 * found.high:.0f})"

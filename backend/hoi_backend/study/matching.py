"""Pairing events by hand and overlap, and judging each pair (IMPACT-HOI section IV-B)."""

from collections.abc import Sequence
from typing import NamedTuple

from hoi_backend.formats.clock import Clock
from hoi_models.geometry import span_iou
from hoi_models.metrics.events import match_spans
from hoi_models.scene import SIDES, Event, Field, Span
from hoi_models.wording import key

ONSET_TOLERANCE_FRAMES = 5
LEAST_TIOU = 0.5
ANY_OVERLAP = 1e-4
ROUNDING = 1e-3  # times are rounded, so an overlap of exactly one half may come out just under it

Placed = tuple[str | None, Span]


class Judgement(NamedTuple):
    """None where the reference does not say, and for the error of an onset that is missing."""

    tiou: float
    onset_error_frames: int | None
    verb_right: bool | None
    noun_right: bool | None
    complete: bool


def match_by_hand(own: Sequence[Placed], other: Sequence[Placed], least_iou: float) -> dict[int, int]:
    """One to one, best overlaps first. Those of `other` that have no hand take what is left, of either hand."""
    matches: dict[int, int] = {}
    for side in (*SIDES, None):
        mine = [at for at, (hand, _) in enumerate(own) if at not in matches and side in (hand, None)]
        theirs = [at for at, (hand, _) in enumerate(other) if hand == side]
        pairs = match_spans([own[at][1] for at in mine], [other[at][1] for at in theirs], least_iou)
        matches |= {mine[i]: theirs[j] for i, j in pairs.items()}
    return matches


def judged(events: Sequence[Event], references: Sequence[Event], clock: Clock) -> dict[str, tuple[Event, Judgement]]:
    """By an event's id, its reference and how it compares."""
    own, theirs = ([(e.hand.value, e.span or (0, 0)) for e in listed] for listed in (events, references))
    return {
        events[i].id: (references[j], _judge(events[i], references[j], clock))
        for i, j in match_by_hand(own, theirs, ANY_OVERLAP).items()
    }


def _judge(event: Event, reference: Event, clock: Clock) -> Judgement:
    """Eqs. 22 and 23, and the complete match."""
    tiou, error = span_iou(event.span or (0, 0), reference.span or (0, 0)), None
    if event.onset.value is not None and reference.onset.value is not None:
        error = abs(clock.frame_at(event.onset.value) - clock.frame_at(reference.onset.value))
    onset_right = reference.onset.value is None or (error is not None and error <= ONSET_TOLERANCE_FRAMES)
    verb, noun = _same(event.verb, reference.verb), _same(event.noun, reference.noun)
    complete = tiou >= LEAST_TIOU - ROUNDING and onset_right and False not in (verb, noun)
    return Judgement(round(tiou, 4), error, verb, noun, complete)


def _same(own: Field[str], reference: Field[str]) -> bool | None:
    return (own.filled and key(own.value or "") == key(reference.value or "")) if reference.filled else None

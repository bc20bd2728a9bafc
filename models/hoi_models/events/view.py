"""The evidence that belongs to one event: its hand, its samples, its object and how they look."""

from dataclasses import dataclass

import numpy as np

from hoi_models.context import Context
from hoi_models.events.hop import HandWindow
from hoi_models.events.spans import held_track
from hoi_models.evidence import HandSignal
from hoi_models.geometry import Array
from hoi_models.scene import Event, Span
from hoi_models.tracks.draft import Cast

MIN_SEEN_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class EventView:
    """`hand` is None when no hand was seen; `part` indexes its arrays; `thing` indexes Evidence.tracks, or is -1."""

    span: Span
    hand: HandSignal | None
    part: slice
    thing: int
    look: Array
    window: HandWindow | None


def view_event(context: Context, cast: Cast, event: Event, span: Span) -> EventView:
    evidence = context.evidence
    samples = evidence.samples(span)
    hand = _acting_hand(context, cast, event, samples)
    if hand is None:
        return EventView(span, None, slice(0, 0), -1, context.look(None, span), None)
    part = hand.part(samples)
    seconds = max(span[1] - span[0], 1e-3)
    positions = np.clip((evidence.times[hand.first + part.start : hand.first + part.stop] - span[0]) / seconds, 0, 1)
    window = HandWindow(seconds, positions, hand.speed[part], hand.seen[part], float(hand.handedness[part].mean()))
    thing = held_track(hand, part)
    if event.object.locked:
        thing = next((index for index, track in cast.observed.items() if track.id == event.object.value), -1)
    return EventView(span, hand, part, thing, context.look(hand, span), window)


def _acting_hand(context: Context, cast: Cast, event: Event, samples: slice) -> HandSignal | None:
    """The hand that the event names or, when that one is out of sight, the one at work: our sides can be wrong."""
    ranked = []
    for hand in context.evidence.hands:
        part = hand.part(samples)
        seen = hand.seen[part].sum() / (samples.stop - samples.start)
        if seen >= MIN_SEEN_SHARE:
            work = seen * (0.3 + hand.contact[part].mean() + 0.3 * min(hand.speed[part].mean(), 2))
            is_subject = event.subject.filled and cast.owner_of(hand) == event.subject.value
            ranked.append(((is_subject, cast.side_of(hand) == event.hand.value, work), hand))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else None

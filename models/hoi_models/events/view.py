"""The evidence that belongs to one event. It depends on no label and no model, so every refresh reuses it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hoi_models.context import Context
from hoi_models.events.hop import TEMPLATES, HandWindow, OnsetPrior, onset_prior
from hoi_models.events.onset import moment_features, onset_positions
from hoi_models.events.signals import Signals, person_signals, window_means
from hoi_models.events.spans import held_track
from hoi_models.events.untrained import untrained_cues
from hoi_models.evidence import HandSignal
from hoi_models.geometry import Array, unit
from hoi_models.ontology import Family
from hoi_models.scene import Event, Span
from hoi_models.tracks.draft import Cast

MIN_SEEN_SHARE = 0.15
PARTS = 3
SURROUNDING_SECONDS = 0.7
AROUND_ONSET = np.array([-0.6, -0.2, 0.2, 0.6])


@dataclass(frozen=True, eq=False)
class EventView:
    """`hand` is None when no hand was seen; `thing` indexes Evidence.tracks, or is -1."""

    context: Context
    span: Span
    hand: HandSignal | None
    thing: int
    _priors: dict[tuple[Family, float], OnsetPrior | None] = field(default_factory=dict)
    _at_onset: dict[int, Array] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return max(self.span[1] - self.span[0], 1e-3)

    @cached_property
    def part(self) -> slice:
        return self.hand.part(self.context.evidence.samples(self.span)) if self.hand else slice(0, 0)

    @cached_property
    def window(self) -> HandWindow | None:
        if (hand := self.hand) is None:
            return None
        times = self.context.evidence.times[hand.first + self.part.start : hand.first + self.part.stop]
        positions, purity = np.clip((times - self.span[0]) / self.seconds, 0, 1), hand.handedness[self.part].mean()
        return HandWindow(self.seconds, positions, hand.speed[self.part], hand.seen[self.part], float(purity))

    @cached_property
    def look(self) -> Array:
        return self.context.look(self.hand, self.span)

    @cached_property
    def own_look(self) -> Array:
        """What sets this event's crops apart from the rest of the video."""
        return unit(self.look - self.context.usual_look)

    @cached_property
    def untrained(self) -> tuple[Array, Array]:
        return untrained_cues(self.context, self.hand, self.part, self.thing, self.look, self.seconds)

    @cached_property
    def positions(self) -> Array:
        return onset_positions(self.seconds)

    @cached_property
    def moments(self) -> Array:
        return moment_features(self.context, self.hand, self.thing, self.span, self.positions)

    @cached_property
    def blocks(self) -> dict[str, Array]:
        """The global and hand-local features of eq. 12. Those that need pixels are absent without them."""
        evidence, (start, end) = self.context.evidence, self.span
        edges = np.array([start - SURROUNDING_SECONDS, *np.linspace(start, end, PARTS + 1), end + SURROUNDING_SECONDS])
        signals, length = self._signals, np.full(12, np.log(self.seconds + 0.1))
        first, stop = np.searchsorted(signals.times, edges[[0, -1]]).tolist()
        near = slice(max(first - 1, 0), stop + 1)
        sides = window_means(signals.times[near], signals.lane("left", near), edges)
        acting = window_means(signals.times, signals.hands[self.hand.side if self.hand else "right"], edges)
        blocks = {"motion": np.concatenate([sides.ravel(), acting.ravel(), length], dtype=np.float32)}
        if evidence.has_pixels:
            layouts = window_means(evidence.layout_times, evidence.layouts, edges) - self.context.usual_layout
            blocks |= {"layout": layouts.ravel(), "look": self.look}
        return blocks

    def at_onset(self, index: int) -> Array:
        """The onset-local features of eq. 12, around one of `positions`."""
        if index not in self._at_onset:
            signals, edges = self._signals, self.span[0] + self.positions[index] * self.seconds + AROUND_ONSET
            columns = signals.hands[self.hand.side if self.hand else "right"], signals.shared
            self._at_onset[index] = np.hstack([window_means(signals.times, part, edges) for part in columns]).ravel()
        return self._at_onset[index]

    def prior(self, family: Family, confidence: float) -> OnsetPrior | None:
        if (key := (family, round(confidence, 1))) not in self._priors:
            self._priors[key] = onset_prior(self.window, TEMPLATES[family], key[1]) if self.window else None
        return self._priors[key]

    def nearest_position(self, position: float) -> int:
        return int(np.abs(self.positions - position).argmin())

    @property
    def _signals(self) -> Signals:
        return signals_of(self.context, self.hand.owner if self.hand else None)


def signals_of(context: Context, owner: str | None) -> Signals:
    return context.remembered(("signals", owner), lambda: person_signals(context.evidence, owner))


def view_event(context: Context, cast: Cast, event: Event, span: Span) -> EventView:
    hands = context.remembered(("hands", span), lambda: _hands_at_work(context, span))
    # The hand that the event names or, when that one is out of sight, the busiest: our sides can be wrong.
    hand, thing = max(
        hands,
        key=lambda found: (
            event.subject.filled and cast.owner_of(found[0]) == event.subject.value,
            cast.side_of(found[0]) == event.hand.value,
        ),
        default=(None, -1),
    )
    if hand and event.object.locked:
        thing = next((index for index, track in cast.observed.items() if track.id == event.object.value), -1)
    return context.remembered(("view", span, hand, thing), lambda: EventView(context, span, hand, thing))


def _hands_at_work(context: Context, span: Span) -> list[tuple[HandSignal, int]]:
    """Each hand in sight with the thing that it holds, the busiest first."""
    samples, ranked = context.evidence.samples(span), []
    for hand in context.evidence.hands:
        part = hand.part(samples)
        seen = hand.seen[part].sum() / (samples.stop - samples.start)
        if seen >= MIN_SEEN_SHARE:
            work = seen * (0.3 + hand.contact[part].mean() + 0.3 * min(hand.speed[part].mean(), 2))
            ranked.append((work, hand, held_track(hand, part)))
    return [(hand, thing) for _, hand, thing in sorted(ranked, key=lambda entry: -entry[0])]

"""A reviewed scene beside its evidence, and how far each of its values is trusted."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from hoi_models.context import Context
from hoi_models.events.adapter import EventState
from hoi_models.events.draft import event_state
from hoi_models.geometry import Array
from hoi_models.scene import EMPTY, Authority, Event, Field, Review, Scene, Span
from hoi_models.tracks.draft import Cast, draft_tracks

UNREVIEWED_TRUST = 0.2
MAX_UNREVIEWED_SHARE = 0.5  # of the reviewed values' total trust
TAUGHT_FIELDS = ("onset", "verb", "noun", "start")
ONSET, VERB, NOUN, SPAN = range(4)
LIKELY_PAUSE_SECONDS = 4.0
T = TypeVar("T")


def is_reviewed(field: Field[Any]) -> bool:
    return field.locked and field.review is not Review.SUBMITTED


def trust_in(field: Field[Any]) -> float:
    """A value that was only submitted is mostly our own output, and wholly so if nobody was even asked about it."""
    if is_reviewed(field):
        return 1.0
    return UNREVIEWED_TRUST if field.locked and field.authority is not Authority.SAFE_LOCAL else 0.0


@dataclass(frozen=True, eq=False)
class Lesson:
    """`name` is the same for the same video. `within` cuts the lesson down to a part of it."""

    name: str
    context: Context
    scene: Scene
    within: Span = (0.0, np.inf)
    views: tuple[Context, ...] = ()  # the same moments from other cameras

    @cached_property
    def cast(self) -> Cast:
        """Our own perception's tracks: what a person drew or named would give the nouns away."""
        return self.context.remembered("cast", lambda: draft_tracks(self.context, Scene()))

    @cached_property
    def events(self) -> list[Event]:
        end = min(self.within[1], self.context.evidence.video.duration)
        kept = [
            e for e in self.scene.events if e.active and e.has_locks and e.span and self.within[0] <= e.span[0] < end
        ]
        return sorted((replace(event, object=EMPTY) for event in kept), key=lambda event: event.span or (0, 0))

    @cached_property
    def states(self) -> list[EventState]:
        return [event_state(self.context, self.cast, event, event.span or (0, 0)) for event in self.events]

    @cached_property
    def trust(self) -> Array:
        """(events, TAUGHT_FIELDS). It is 0 for a word that the ontology lacks, and for an onset outside its span."""
        trust = np.zeros((len(self.events), len(TAUGHT_FIELDS)))
        for row, event, state in zip(trust, self.events, self.states, strict=True):
            (start, end), clamps = state.view.span, state.clamps
            usable = [start - 1e-3 <= (event.onset.value or 0) <= end, clamps.verb is not None, clamps.noun is not None]
            row[:] = np.array([trust_in(getattr(event, name)) for name in TAUGHT_FIELDS]) * [*usable, True]
        return trust

    @cached_property
    def labelled(self) -> list[Span]:
        """Where no event means that nothing happened. Unless the scene says, that is only close to its events."""
        spans = [state.view.span for state in self.states]
        near = [(start - LIKELY_PAUSE_SECONDS / 2, end + LIKELY_PAUSE_SECONDS / 2) for start, end in spans]
        return [(max(start, self.within[0]), min(end, self.within[1])) for start, end in self.scene.labelled or near]

    @cached_property
    def digest(self) -> str:
        """It changes when anything that would be learned changes."""
        taught = [
            (event.span, event.hand.value, event.onset.value, event.verb.value, event.noun.value)
            for event in self.events
        ]
        return digest_of((taught, self.trust.tolist(), self.scene.labelled))

    @cached_property
    def own_cast(self) -> Cast:
        """The scene's tracks, with whatever a person drew or corrected."""
        return draft_tracks(self.context, self.scene)

    def about(self, subject: Callable[["Lesson"], T]) -> T:
        """What it teaches of relations or of captions, worked out once."""
        return self.context.remembered((subject, self), lambda: subject(self))

    def is_labelled(self, times: Array) -> Array:
        starts, ends = np.array(self.labelled).reshape(-1, 2).T
        return np.searchsorted(np.sort(starts), times, "right") > np.searchsorted(np.sort(ends), times, "right")

    def split(self, count: int) -> list["Lesson"]:
        """Consecutive parts with about as many events each."""
        starts = sorted({state.view.span[0] for state in self.states})
        cuts = [self.within[0], *sorted({starts[len(starts) * n // count] for n in range(1, count)} - {starts[0]})]
        return [replace(self, within=part) for part in zip(cuts, [*cuts[1:], self.within[1]], strict=True)]


def digest_of(taught: object) -> str:
    return hashlib.sha256(repr(taught).encode()).hexdigest()[:16]


def capped(trust: Array) -> Array:
    """However many values were submitted unseen, together they weigh less than the reviewed ones."""
    reviewed = np.where(trust == 1, trust, 0)
    rest = trust - reviewed
    return reviewed + rest * np.minimum(1, MAX_UNREVIEWED_SHARE * reviewed.sum(axis=0) / (rest.sum(axis=0) + 1e-9))

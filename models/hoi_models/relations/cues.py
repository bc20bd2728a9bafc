"""How true each predicate is of a pair of tracks at each moment, from geometry, contact and image-text match."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hoi_models.context import Context
from hoi_models.geometry import (
    Array,
    areas,
    boxes_at,
    centres,
    gap_between,
    interpolate,
    runs,
    share_inside,
    sigmoid,
    sizes,
)
from hoi_models.lexicon import LOGIT_SCALE
from hoi_models.ontology import Cue
from hoi_models.scene import HAND, PERSON, Track
from hoi_models.tracks.draft import Cast

FIRM_CONTACT = 0.3
MIN_HOLD_SECONDS = 0.8
LOOK_MARGIN = 3.0
TREND_SECONDS = 0.5


class Glance(NamedTuple):
    """Pairs at moments, one a row. `earlier` is the subject's box TREND_SECONDS before."""

    times: Array
    boxes: Array
    others: Array
    earlier: Array
    contact: Array
    held: Array
    is_person: Array
    subject_bodiless: Array
    object_bodiless: Array


class Cues:
    def __init__(self, context: Context, cast: Cast, tracks: tuple[Track, ...]) -> None:
        self._context, self._cast = context, cast
        self.tracks = {track.id: track for track in tracks if track.active and track.boxes.value}
        self._boxes: dict[str, Array] = {}
        self.lifetimes = {
            track.id: context.evidence.samples((keyframes[0].t, keyframes[-1].t + 0.01))
            for track in self.tracks.values()
            if (keyframes := track.boxes.value)
        }
        self.observed = {track.id: context.evidence.tracks[at] for at, track in cast.observed.items()}
        self.bodiless = {name for name, track in self.observed.items() if track.role == PERSON and not track.label}

    @cached_property
    def paths(self) -> dict[str, Array]:
        """Each track's boxes over its lifetime, with gaps bridged."""
        paths = {}
        for name, life in self.lifetimes.items():
            times, boxes, _ = zip(*self.tracks[name].boxes.value or (), strict=True)
            paths[name] = interpolate(self._context.evidence.times[life], np.array(times), np.array(boxes))
        return paths

    def in_view(self, track_id: str, samples: slice) -> Array:
        return ~np.isnan(self._boxes_of(track_id, samples)[:, 0])

    def shared_time(self, subject: str, thing: str) -> slice:
        one, other = self.lifetimes[subject], self.lifetimes[thing]
        first = max(one.start, other.start)
        return slice(first, max(first, min(one.stop, other.stop)))

    def truth(self, subject: str, thing: str, samples: slice) -> Array:
        """(predicates, samples), from 0 to 1."""
        evidence, boxes = self._context.evidence, self._boxes_of(subject, samples)
        contact = self.contact(subject, thing, samples)
        glance = Glance(
            times=evidence.times[samples],
            boxes=boxes,
            others=self._boxes_of(thing, samples),
            earlier=boxes[np.maximum(np.arange(len(boxes)) - max(1, round(TREND_SECONDS * evidence.rate)), 0)],
            contact=contact,
            held=self.lasting(contact),
            is_person=np.array(self.tracks[subject].role == PERSON),
            subject_bodiless=np.array(subject in self.bodiless),
            object_bodiless=np.array(thing in self.bodiless),
        )
        return self.truth_at(glance).T

    def truth_at(self, glance: Glance) -> Array:
        """(rows, predicates), from 0 to 1."""
        cues, touches = [predicate.cue for predicate in self._context.ontology.predicates], glance.contact > 0
        truth = np.zeros((len(touches), len(cues)), np.float32)
        for cue in dict.fromkeys(cues):
            columns = [at for at, own in enumerate(cues) if own is cue]
            if cue is Cue.HOLD:
                truth[:, columns] = (glance.held * (0.6 + 0.3 * glance.contact))[:, None]
            elif cue is Cue.TOUCH:
                truth[:, columns] = (touches * (0.7 - 0.2 * glance.held))[:, None]
            elif cue is not Cue.LOOK:
                has_bodies = ~(glance.subject_bodiless | glance.object_bodiless)
                truth[:, columns] = (_geometry(cue, glance) * (1 - 0.5 * touches) * has_bodies)[:, None]
            elif self._context.evidence.has_pixels:
                engaged = touches | (share_inside(glance.others, glance.boxes) > 0.3) & ~glance.subject_bodiless
                rows = np.flatnonzero(engaged & glance.is_person)
                truth[rows[:, None], columns] = interpolate(
                    glance.times[rows], self._context.evidence.frame_times, self._frame_match[:, columns]
                )
        return truth

    @cached_property
    def in_contact(self) -> dict[tuple[str, str], list[tuple[int, Array]]]:
        """For a person and a thing: from which sample on, and how firmly, a hand has it."""
        pairs: dict[tuple[str, str], list[tuple[int, Array]]] = {}
        for hand in self._context.evidence.hands:
            owner = self._cast.owner_of(hand)
            for index in np.unique(hand.held).tolist():
                if owner in self.tracks and (thing := self._cast.observed.get(index)) and thing.id in self.tracks:
                    for first, stop in runs(hand.held == index):
                        pairs.setdefault((owner, thing.id), []).append(
                            (hand.first + first, hand.contact[first:stop] + 1e-3)
                        )
        return pairs

    def may_touch(self, subject: str, thing: str) -> bool:
        return (subject, thing) in self.in_contact or (thing not in self.observed and subject in self._hands)

    @cached_property
    def _hands(self) -> dict[str | None, list[str]]:
        hands: dict[str | None, list[str]] = {}
        for track in self.tracks.values():
            if track.role == HAND:
                hands.setdefault(track.owner.value, []).append(track.id)
        return hands

    def contact(self, subject: str, thing: str, samples: slice) -> Array:
        contact = np.zeros(samples.stop - samples.start)
        for first, strengths in self.in_contact.get((subject, thing), ()):
            low, high = max(first, samples.start), min(first + len(strengths), samples.stop)
            if low < high:
                part = contact[low - samples.start : high - samples.start]
                np.maximum(part, strengths[low - first : high - first], out=part)
        if thing not in self.observed:  # a box that only a person drew: judge by overlap with the hands
            for hand in self._hands.get(subject, ()):
                touching = gap_between(self._boxes_of(hand, samples), self._boxes_of(thing, samples)) == 0
                contact = np.maximum(contact, FIRM_CONTACT * touching)
        return contact

    def lasting(self, contact: Array) -> Array:
        held = np.zeros(len(contact), bool)
        for first, stop in runs(contact > 0):
            held[first:stop] = stop - first >= min(MIN_HOLD_SECONDS * self._context.evidence.rate, len(contact))
        return held

    @cached_property
    def _frame_match(self) -> Array:
        lexicon = self._context.lexicon
        contrast = lexicon.predicates - lexicon.anything
        return 0.9 * sigmoid(
            LOGIT_SCALE * self._context.evidence.frame_embeddings.astype(np.float32) @ contrast.T - LOOK_MARGIN
        )

    def _boxes_of(self, track_id: str, samples: slice) -> Array:
        life = self.lifetimes[track_id]
        if track_id not in self._boxes:
            self._boxes[track_id] = boxes_at(
                self.tracks[track_id].boxes.value or (), self._context.evidence.times[life]
            )
        boxes = np.full((samples.stop - samples.start, 4), np.nan)
        low, high = max(life.start, samples.start), min(life.stop, samples.stop)
        if low < high:
            boxes[low - samples.start : high - samples.start] = self._boxes[track_id][
                low - life.start : high - life.start
            ]
        return boxes


def _geometry(cue: Cue, glance: Glance) -> Array:
    """Comparisons with NaN are false, so nothing is true while either track is out of sight."""
    boxes, others = glance.boxes, glance.others
    scale = np.sqrt(np.minimum(areas(boxes), areas(others))) + 1
    gap = gap_between(boxes, others) / scale
    offset = (centres(boxes) - centres(others)) / ((sizes(boxes) + sizes(others)) / 2 + 1)
    across, down = offset[:, 0], offset[:, 1]
    if cue is Cue.NEAR:
        return 0.6 * ((gap < 0.6) & (np.abs(across) > 0.45) & (np.abs(down) < 0.7))
    if cue is Cue.INSIDE:
        return 0.5 * ((share_inside(boxes, others) > 0.95) & (areas(boxes) > 0.15 * areas(others)))
    if cue is Cue.ON:
        footing = (boxes[:, 3] - others[:, 1]) / (sizes(others)[:, 1] + 1)
        return 0.62 * ((np.abs(across) < 0.5) & (footing > 0) & (footing < 0.6) & (boxes[:, 1] < others[:, 1]))
    if cue in (Cue.TOWARDS, Cue.AWAY):
        moved = centres(boxes) - centres(glance.earlier)
        closing = -(moved * offset).sum(axis=1) / (np.hypot(across, down) + 1e-6) / scale
        return 0.58 * ((closing if cue is Cue.TOWARDS else -closing) > 0.3)
    beyond = {Cue.LEFT: -across, Cue.RIGHT: across, Cue.ABOVE: -down, Cue.BELOW: down}[cue]
    return 0.56 * ((beyond > 0.7) & (beyond >= np.abs(offset).max(axis=1)) & (gap < 3))

"""Choosing the tracks that are worth a reviewer's time, and merging them with the ones a person drew."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from hoi_models.context import Context
from hoi_models.evidence import Evidence, HandSignal, ObservedTrack, PersonSignal
from hoi_models.geometry import Array, boxes_at, iou, softmax
from hoi_models.reconcile import reconcile
from hoi_models.scene import EMPTY, HAND, OBJECT, PERSON, Field, Scene, Side, Track, suggested
from hoi_models.tracks.repairs import MERGED, SPLIT

MIN_HOLD_SECONDS = 0.8
MAX_PEOPLE = 12  # in each minute of video, like the two below
MAX_BYSTANDING_OBJECTS = 12
MAX_BYSTANDING_OBJECTS_AT_WORK = 3
SAME_TRACK_IOU = 0.5
NAME_TEMPERATURE = 1.3


@dataclass(frozen=True)
class Cast:
    """A scene's tracks, and which of them stands for each observed track that is still wanted."""

    tracks: tuple[Track, ...]
    observed: dict[int, Track]  # by position in Evidence.tracks
    by_observed_id: dict[str, Track]

    split_off: dict[str, list[Track]]  # by the id of the track that they were cut from, in order of time

    def at(self, track: Track | None, time: float) -> Track | None:
        """The part of a track that a person split."""
        for part in reversed(self.split_off.get(track.id, ())) if track else ():
            if part.boxes.value and part.boxes.value[0].t <= time:
                return part
        return track

    def sighting(self, evidence: Evidence, track: Track) -> PersonSignal | None:
        """What perception saw of a person's body while the track has a box: someone may have split or merged it."""
        source = (track.origin or "").partition(SPLIT)[0]
        parts = [
            one
            for one in evidence.people
            if (own := self.by_observed_id.get(one.track)) and (own.id == track.id or (source and own.origin == source))
        ]
        if not (parts and track.boxes.value):
            return None
        times, portraits = (
            np.concatenate(own) for own in zip(*((one.portrait_times, one.portraits) for one in parts), strict=True)
        )
        shown = (times > track.boxes.value[0].t - 0.05) & (times < track.boxes.value[-1].t + 0.05)
        return replace(parts[0], portrait_times=times[shown], portraits=portraits[shown]) if shown.any() else None

    def side_of(self, hand: HandSignal) -> Side:
        """A side that a person gave the hand's track overrules perception."""
        track = self.by_observed_id.get(hand.track)
        return track.hand.value if track and track.hand.value else hand.side

    def owner_of(self, hand: HandSignal) -> str | None:
        owner = self.by_observed_id.get(hand.owner)
        return owner.id if owner else None


def draft_tracks(context: Context, scene: Scene) -> Cast:
    observed = context.evidence.tracks
    if scene.tracks and not context.evidence.has_pixels:  # the evidence was made from these very tracks
        by_id = {track.id: track for track in scene.tracks if track.active}
        return Cast(
            scene.tracks, {at: by_id[seen.id] for at, seen in enumerate(observed) if seen.id in by_id}, by_id, {}
        )
    shown = _worth_showing(context)
    proposals = [_proposal(context, index) for index in shown]
    joined = {
        part: track.origin
        for track in scene.tracks
        if track.active and track.origin and MERGED in track.origin and SPLIT not in track.origin
        for part in track.origin.split(MERGED)
    }
    # Tracks that a person merged are one proposal, which stands for all of them.
    proposals = [replace(track, origin=joined.get(track.origin or "", track.origin)) for track in proposals]
    distinct = list({track.origin: track for track in proposals}.values())
    merged = reconcile(scene.tracks, distinct, _likeness(distinct, scene.tracks))
    standing = {distinct[row].origin: track for row, track in merged.stands_for.items() if track.active}
    by_index = {index: standing[p.origin] for index, p in zip(shown, proposals, strict=True) if p.origin in standing}
    split_off: dict[str, list[Track]] = defaultdict(list)
    for part in sorted((t for t in merged.items if t.active and t.boxes.value), key=lambda t: t.boxes.value or ()):
        source, is_split, _ = (part.origin or "").partition(SPLIT)
        if is_split and source in standing:
            split_off[standing[source].id].append(part)
    by_id = {observed[index].id: track for index, track in by_index.items()}
    owners = {by_id[hand.track].id: by_id.get(hand.owner) for hand in context.evidence.hands if hand.track in by_id}
    tracks = [
        track.propose(owner=suggested(owner.id, 0.8)) if (owner := owners.get(track.id)) else track
        for track in merged.items
    ]
    return Cast(tuple(tracks), by_index, by_id, dict(split_off))


def best_of(names: tuple[str | None, ...], probabilities: Array, chosen: int | None = None) -> Field[str]:
    """The likeliest name, or the chosen one, with the runners-up as candidates."""
    order = np.argsort(-probabilities, kind="stable")[:3].tolist()
    chosen = order[0] if chosen is None else chosen
    candidates = tuple((names[at], round(float(probabilities[at]), 2)) for at in order if probabilities[at] > 0.005)
    return suggested(names[chosen], probabilities[chosen], candidates)


def _worth_showing(context: Context) -> list[int]:
    evidence = context.evidence
    held_seconds = np.zeros(len(evidence.tracks))
    for hand in evidence.hands:
        held_seconds += np.bincount(hand.held[hand.held >= 0], minlength=len(held_seconds)) / evidence.rate
    handled = np.flatnonzero(held_seconds >= min(MIN_HOLD_SECONDS, 0.5 * held_seconds.max(initial=0) + 1e-6)).tolist()
    ranked = sorted(enumerate(evidence.tracks), key=lambda entry: -entry[1].score * entry[1].seconds_visible)
    minutes = max(1.0, evidence.video.duration / 60)
    owners = {hand.owner for hand in evidence.hands}
    people = [index for index, track in ranked if track.role == PERSON]
    people = people[: round(MAX_PEOPLE * minutes)] + [index for index in people if evidence.tracks[index].id in owners]
    # Objects that nobody handles matter only when the ontology has their class, and little when hands are at work.
    others = [index for index, track in ranked if track.role == OBJECT and track.label in context.detector_names]
    room = round(minutes * (MAX_BYSTANDING_OBJECTS_AT_WORK if handled or evidence.hands else MAX_BYSTANDING_OBJECTS))
    others = [index for index in others if index not in handled][:room]
    hands = [index for index, track in enumerate(evidence.tracks) if track.role == HAND]
    return [*sorted(set(people)), *hands, *sorted(handled + others)]


def _proposal(context: Context, index: int) -> Track:
    track = context.evidence.tracks[index]
    hand = next((hand for hand in context.evidence.hands if hand.track == track.id), None)
    return Track(
        id=track.id,
        origin=f"{track.id}@{track.keyframes[0].t:.1f}",
        boxes=suggested(track.keyframes, max(track.score, 0.3)),
        category=_category(context, index, track),
        hand=suggested(hand.side, hand.handedness[hand.seen].mean()) if hand else EMPTY,
    )


def _category(context: Context, index: int, track: ObservedTrack) -> Field[str]:
    if track.role != OBJECT:
        return suggested(track.role, max(track.score, 0.8))
    if not context.ontology.object_names:
        return suggested(OBJECT, track.score)
    return best_of(context.ontology.object_names, softmax(context.track_name_logits[index] / NAME_TEMPERATURE))


def _likeness(proposals: list[Track], existing: tuple[Track, ...]) -> Array:
    """Mean overlap at the existing track's own keyframes, for tracks that did not begin as one of these proposals."""
    likeness = np.zeros((len(proposals), len(existing)))
    origins = {proposal.origin for proposal in proposals}
    for column, track in enumerate(existing):
        if track.origin in origins or SPLIT in (track.origin or "") or not track.boxes.value:
            continue
        keyframes = track.boxes.value
        times = np.union1d([keyframe.t for keyframe in keyframes], np.linspace(keyframes[0].t, keyframes[-1].t, 50))
        boxes = boxes_at(keyframes, times)
        for row, proposal in enumerate(proposals):
            if proposal.role == track.role:
                overlaps = iou(boxes_at(proposal.boxes.value or (), times), boxes)
                shared = overlaps[~np.isnan(overlaps)]
                if len(shared) and shared.mean() > SAME_TRACK_IOU:
                    likeness[row, column] = shared.sum() / len(times)
    return likeness

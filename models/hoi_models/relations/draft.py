"""Timed relations with no training: the stretches in which a predicate's cue holds, the best of them shown."""

from dataclasses import replace

import numpy as np

from hoi_models.context import Context
from hoi_models.geometry import bridged_runs
from hoi_models.reconcile import reconcile_timed
from hoi_models.relations.cues import Cues
from hoi_models.scene import HAND, PERSON, Relation, Scene, Span, suggested
from hoi_models.tracks.draft import Cast, best_of

MIN_TRUTH = 0.55
MIN_SECONDS = 0.7
MAX_BREAK_SECONDS = 1.0
SECONDS_PER_RELATION = 4.0
FEWEST_SHOWN = 4
NEIGHBOURS = 3  # for each track, how many later ones are tried for spatial relations


def draft_relations(context: Context, scene: Scene, cast: Cast) -> tuple[Relation, ...]:
    if not context.ontology.predicates:
        return scene.relations
    cues = Cues(context, cast, list(scene.tracks))
    found = [relation for pair in _pairs(cues) for relation in _stretches(context, cues, *pair)]
    room = max(FEWEST_SHOWN, round(scene.duration / SECONDS_PER_RELATION))
    best = sorted(sorted(found, key=_worth, reverse=True)[:room], key=lambda relation: relation.span or (0, 0))
    proposals = [replace(relation, id=f"r{number}") for number, relation in enumerate(best, 1)]
    merged = reconcile_timed(scene.relations, proposals, ["subject", "predicate", "object"], scene.labelled)
    return tuple(
        _completed(context, cues, relation, scene.duration) if relation.active and relation.has_locks else relation
        for relation in merged
    )


def _worth(relation: Relation) -> float:
    start, end = relation.span or (0, 0)
    return (relation.predicate.confidence or 0) + 0.02 * min(end - start, 3)


def _pairs(cues: Cues) -> list[tuple[str, str]]:
    """Pairs in contact, and a bounded number of others, so that cost grows with the number of tracks."""
    tracks = [track for track in cues.tracks.values() if track.role != HAND and track.id not in cues.bodiless]
    tracks.sort(key=lambda track: cues.lifetimes[track.id].start)
    handled = {thing for _, thing in cues.in_contact}
    pairs = dict.fromkeys(cues.in_contact)
    for at, track in enumerate(tracks):
        for other in tracks[at + 1 : at + 1 + NEIGHBOURS]:
            # Boxes on handled things overlap for many reasons, so those get relations only with people.
            if PERSON in (track.role, other.role) or not {track.id, other.id} & handled:
                pairs[(other.id, track.id) if other.role == PERSON != track.role else (track.id, other.id)] = None
    people = [track for track in cues.tracks.values() if track.role == PERSON]
    drawn = [track for track in tracks if track.boxes.locked and track.role != PERSON]
    return list(pairs | dict.fromkeys((person.id, track.id) for person in people for track in drawn))


def _stretches(context: Context, cues: Cues, subject: str, thing: str) -> list[Relation]:
    evidence, samples = context.evidence, cues.shared_time(subject, thing)
    if samples.stop - samples.start < MIN_SECONDS * evidence.rate:
        return []
    truth = cues.truth(subject, thing, samples)
    leader = np.where(truth.max(axis=0) >= MIN_TRUTH, truth.argmax(axis=0), -1)
    found = []
    for row in np.unique(leader[leader >= 0]).tolist():
        name = context.ontology.predicates[row].name
        for first, stop in bridged_runs(leader == row, round(MAX_BREAK_SECONDS * evidence.rate)):
            if stop - first >= MIN_SECONDS * evidence.rate:
                start, end = evidence.span(samples.start + first, samples.start + stop)
                confidence = truth[row, first:stop].mean()
                found.append(
                    Relation(
                        id="",
                        origin=f"{subject} {name} {thing}@{start:.2f}",
                        start=suggested(start, confidence),
                        end=suggested(end, confidence),
                        subject=suggested(subject, confidence),
                        predicate=suggested(name, confidence),
                        object=suggested(thing, confidence),
                    )
                )
    return found


def _completed(context: Context, cues: Cues, relation: Relation, duration: float) -> Relation:
    """The best pair and predicate over the relation's span, among those that its locks allow."""
    names = tuple(predicate.name for predicate in context.ontology.predicates)
    relation = replace(relation, flags=_breaks(relation, cues, names))
    span: Span = (relation.start.value or 0.0, relation.end.value or duration)
    if not relation.span:
        relation = relation.propose(start=suggested(span[0], 0.2), end=suggested(span[1], 0.2))
    if relation.subject.locked and relation.predicate.locked and relation.object.locked:
        return relation
    samples = context.evidence.samples(span)
    pairs = _allowed_pairs(cues, relation, samples)
    if not pairs:
        return relation
    truth = np.array([cues.truth(subject, thing, samples).mean(axis=1) for subject, thing in pairs]) + 0.15
    if relation.predicate.locked and relation.predicate.value in names:
        truth = truth * [1.0 if name == relation.predicate.value else 0.1 for name in names]
    current = (relation.subject.value, relation.object.value)
    best = int((truth.max(axis=1) + [0.1 * (pair == current) for pair in pairs]).argmax())
    confidence = min(truth[best].max(), 0.9)
    return relation.propose(
        subject=suggested(pairs[best][0], confidence),
        predicate=best_of(names, np.minimum(truth[best], 0.9)),
        object=suggested(pairs[best][1], confidence),
    )


def _allowed_pairs(cues: Cues, relation: Relation, samples: slice) -> list[tuple[str, str]]:
    present = [
        track
        for track in cues.tracks.values()
        if cues.lifetimes[track.id].start < samples.stop and samples.start < cues.lifetimes[track.id].stop
    ]
    bodies = [track.id for track in present if track.role != HAND]
    people = [track.id for track in present if track.role == PERSON and track.id != relation.object.value]
    subjects = [relation.subject.value] if relation.subject.locked else people or bodies
    things = [relation.object.value] if relation.object.locked else bodies
    known = cues.tracks
    return [(one, other) for one in subjects for other in things if one in known and other in known and one != other]


def _breaks(relation: Relation, cues: Cues, predicates: tuple[str, ...]) -> tuple[str, ...]:
    ends = (relation.subject, relation.object)
    flags = [f"no track is called {end.value!r}" for end in ends if end.locked and end.value not in cues.tracks]
    if relation.predicate.locked and relation.predicate.value not in predicates:
        flags.append(f"the predicate {relation.predicate.value!r} is not in the ontology")
    return tuple(flags)

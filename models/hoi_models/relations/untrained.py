"""Relations with no training: the stretches in which a predicate's cue holds."""

from collections.abc import Collection

import numpy as np

from hoi_models.context import Context
from hoi_models.geometry import Array, bridged_runs
from hoi_models.relations.cues import Cues
from hoi_models.relations.learned import Question
from hoi_models.relations.proposals import Found
from hoi_models.relations.segments import Pair
from hoi_models.scene import HAND, PERSON

MIN_TRUTH = 0.55
MIN_SECONDS = 0.7
MAX_BREAK_SECONDS = 1.0
NEIGHBOURS = 3  # for each track, how many later ones are tried for spatial relations
BENEFIT_OF_DOUBT = 0.15  # a person drew the span, so something is true of it


def cued_relations(context: Context, cues: Cues, predicates: Collection[str]) -> list[Found]:
    """The best first."""
    found = [one for pair in (_pairs(cues) if predicates else ()) for one in _stretches(context, cues, *pair)]
    return sorted((one for one in found if one.predicate in predicates), key=_worth, reverse=True)


def cued_answer(context: Context, cues: Cues, question: Question) -> dict[Pair, Array]:
    samples = context.evidence.samples(question.span)
    pairs = _allowed_pairs(cues, question, samples)
    return {pair: cues.truth(*pair, samples).mean(axis=1) + BENEFIT_OF_DOUBT for pair in pairs}


def _worth(found: Found) -> float:
    return round(found.score, 2) + 0.02 * min(found.span[1] - found.span[0], 3)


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


def _stretches(context: Context, cues: Cues, subject: str, thing: str) -> list[Found]:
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
                span = evidence.span(samples.start + first, samples.start + stop)
                found.append(Found(float(truth[row, first:stop].mean()), subject, name, thing, span))
    return found


def _allowed_pairs(cues: Cues, question: Question, samples: slice) -> list[tuple[str, str]]:
    present = [
        track
        for track in cues.tracks.values()
        if cues.lifetimes[track.id].start < samples.stop and samples.start < cues.lifetimes[track.id].stop
    ]
    bodies = [track.id for track in present if track.role != HAND]
    people = [track.id for track in present if track.role == PERSON and track.id != question.thing]
    subjects = [question.subject] if question.subject else people or bodies
    things = [question.thing] if question.thing else bodies
    known = cues.tracks
    return [(one, other) for one in subjects for other in things if one in known and other in known and one != other]

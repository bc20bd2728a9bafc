"""An object is called what the events on it call it."""

from collections import Counter, defaultdict

from hoi_models.scene import OBJECT, Event, Track, suggested

CONFIRMED_VOTE = 100.0


def name_from_events(tracks: tuple[Track, ...], events: tuple[Event, ...]) -> tuple[Track, ...]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for event in events:
        if event.active and event.object.value and event.noun.value:
            weight = CONFIRMED_VOTE if event.noun.locked else event.noun.confidence or 0.0
            votes[event.object.value].update({event.noun.value: round(100 * weight)})
    return tuple(_named(track, votes[track.id]) if track.role == OBJECT else track for track in tracks)


def _named(track: Track, votes: Counter[str]) -> Track:
    if not votes:
        return track
    name, weight = votes.most_common(1)[0]
    confidence = min(0.95, weight / max(votes.total(), 100))
    return track.propose(category=suggested(name, confidence, track.category.candidates))

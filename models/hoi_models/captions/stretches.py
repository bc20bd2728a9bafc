"""Which stretches of each person's time get a caption."""

from collections import defaultdict
from collections.abc import Sequence

from hoi_models.captions.model import Grain
from hoi_models.context import Context
from hoi_models.scene import EMPTY, PERSON, Caption, Event, Scene, Span, Timed, suggested
from hoi_models.tracks.draft import Cast

MAX_PAUSE_SECONDS = 2.0
MAX_EVENTS_PER_SENTENCE = 4


def span_of(item: Timed) -> Span:
    return item.span or (0.0, 0.0)


def proposed_captions(
    context: Context, scene: Scene, cast: Cast, grain: Grain
) -> tuple[list[Caption], dict[str, list[Event]]]:
    """Captions without text, and by their origin the events that they tell. The scene's events are in order of time."""
    events = [] if grain is Grain.PERSON else list(scene.events)
    groups = {
        group[0].id: group for group in _interactions(events, 1 if grain is Grain.EVENT else MAX_EVENTS_PER_SENTENCE)
    }
    stretches = [_stretch(group) for group in groups.values()]
    busy, actors = {event.subject.value for event in events}, {event.subject.value for event in scene.events}
    for track in scene.tracks:
        if track.active and track.role == PERSON and track.id not in busy:
            own = [relation for relation in scene.relations if relation.subject.value == track.id]
            if own and grain is not Grain.PERSON:
                stretches.append(_stretch([max(own, key=lambda relation: span_of(relation)[1] - span_of(relation)[0])]))
            elif track.boxes.value and (own or track.id in actors or cast.sighting(context.evidence, track)):
                end = min(track.boxes.value[-1].t + 1 / context.evidence.rate, scene.duration)
                stretches.append(((track.boxes.value[0].t, round(end, 4)), track.id, track.id))
    captions = [
        Caption(
            id=f"c{number}",
            origin=origin,
            start=suggested(start, 0.5),
            end=suggested(end, 0.5),
            subject=suggested(subject, 0.9) if subject else EMPTY,
        )
        for number, ((start, end), origin, subject) in enumerate(sorted(stretches, key=lambda one: one[0]), 1)
    ]
    return captions, groups


def _stretch(group: Sequence[Timed]) -> tuple[Span, str, str | None]:
    return (span_of(group[0])[0], max(span_of(item)[1] for item in group)), group[0].id, group[0].subject.value


def _interactions(events: list[Event], longest: int) -> list[list[Event]]:
    """Runs of one person's events on one object. The words play no part, so correcting them moves no caption."""
    by_person: dict[str | None, list[list[Event]]] = defaultdict(list)
    for event in events:
        groups = by_person[event.subject.value]
        continued = (
            group
            for group in reversed(groups[-2:])
            if group[-1].object.value == event.object.value
            and span_of(event)[0] - span_of(group[-1])[1] <= MAX_PAUSE_SECONDS
            and len(group) < longest
        )
        if group := next(continued, None):
            group.append(event)
        else:
            groups.append([event])
    return [group for groups in by_person.values() for group in groups]

"""Captions with no training: one for each interaction, written from its events, relations and pixels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hoi_models.captions.sentences import Phraser
from hoi_models.context import Context
from hoi_models.geometry import span_cover
from hoi_models.reconcile import reconcile_timed
from hoi_models.scene import EMPTY, PERSON, Caption, Event, Relation, Scene, Span, Timed, suggested
from hoi_models.tracks.draft import Cast

TimedT = TypeVar("TimedT", bound=Timed)
MAX_PAUSE_SECONDS = 2.0
MAX_EVENTS_PER_SENTENCE = 4


def draft_captions(context: Context, scene: Scene, cast: Cast) -> tuple[Caption, ...]:
    events = sorted((event for event in scene.events if event.active and event.span), key=_span)
    relations = [
        item for item in scene.relations if item.active and item.span and item.predicate.value and item.object.value
    ]
    people = [track.id for track in scene.tracks if track.active and track.role == PERSON]
    interactions = {group[0].id: group for group in _interactions(events)}
    groups: list[Sequence[Timed]] = [*interactions.values()]
    busy = {event.subject.value for event in events}
    for person in people:
        own = [relation for relation in relations if relation.subject.value == person]
        if own and person not in busy:
            groups.append([max(own, key=lambda relation: _span(relation)[1] - _span(relation)[0])])
    groups.sort(key=lambda group: _span(group[0]))
    proposals = [_proposal(group, number) for number, group in enumerate(groups, 1)]
    phraser = Phraser(context, cast, scene.tracks)
    written = []
    for caption in reconcile_timed(scene.captions, proposals, ["subject"], scene.labelled):
        if caption.active:
            # While its span is ours it tells its own interaction, and not what the other hand does meanwhile.
            told = events if caption.start.locked else interactions.get(caption.origin or "", events)
            caption = _written(_spanned(caption, scene.duration), phraser, told, relations, people)
        written.append(caption)
    return tuple(written)


def _interactions(events: list[Event]) -> list[list[Event]]:
    """Runs of one person's events on one object. The words play no part, so correcting them moves no caption."""
    by_person: dict[str | None, list[list[Event]]] = defaultdict(list)
    for event in events:
        groups = by_person[event.subject.value]
        continued = (
            group
            for group in reversed(groups[-2:])
            if group[-1].object.value == event.object.value
            and _span(event)[0] - _span(group[-1])[1] <= MAX_PAUSE_SECONDS
            and len(group) < MAX_EVENTS_PER_SENTENCE
        )
        if group := next(continued, None):
            group.append(event)
        else:
            groups.append([event])
    return [group for groups in by_person.values() for group in groups]


def _proposal(group: Sequence[Timed], number: int) -> Caption:
    first = group[0]
    return Caption(
        id=f"c{number}",
        origin=first.id,
        start=suggested(_span(first)[0], 0.5),
        end=suggested(max(_span(item)[1] for item in group), 0.5),
        subject=suggested(first.subject.value, 0.9) if first.subject.value else EMPTY,
    )


def _spanned(caption: Caption, duration: float) -> Caption:
    if caption.span:
        return caption
    return caption.propose(start=suggested(0.0, 0.2), end=suggested(duration, 0.2))


def _written(
    caption: Caption, phraser: Phraser, events: list[Event], relations: list[Relation], people: list[str]
) -> Caption:
    events, relations = _during(events, _span(caption)), _during(relations, _span(caption))
    if not caption.subject.filled:
        actors = [item.subject.value for item in (*events, *relations) if item.subject.value in people] or people
        caption = caption.propose(subject=suggested(actors[0], 1 / len(set(actors))) if actors else EMPTY)
    subject = caption.subject.value
    events = [event for event in events if event.subject.value in (subject, None)]
    relations = [relation for relation in relations if relation.subject.value == subject]
    said = [field for event in events for field in (event.verb, event.noun)] or [item.predicate for item in relations]
    confidence = np.mean([1.0 if field.locked else field.confidence or 0 for field in said] or [0.3])
    text = suggested(phraser.sentence(subject, events, relations), max(float(confidence), 0.2))
    return caption.propose(text=text)


def _during(items: list[TimedT], span: Span) -> list[TimedT]:
    return [item for item in items if span_cover(_span(item), span) > 0.5]


def _span(item: Timed) -> Span:
    return item.span or (0.0, 0.0)

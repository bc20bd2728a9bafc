"""A scene's events: proposing spans, merging them with what is there, and filling in the open fields."""

from dataclasses import replace
from typing import Any

from hoi_models.context import Context
from hoi_models.events.adapter import EventState
from hoi_models.events.completion import Completion, complete_events
from hoi_models.events.decode import Clamps
from hoi_models.events.proposals import found_spans
from hoi_models.events.spans import SpanProposal
from hoi_models.events.view import EventView, view_event
from hoi_models.ontology import Ontology
from hoi_models.reconcile import reconcile_timed
from hoi_models.scene import EMPTY, PERSON, Event, Field, Review, Scene, Span, suggested
from hoi_models.tracks.draft import Cast, best_of

DEFAULT_SECONDS = 2.0


def draft_events(context: Context, scene: Scene, cast: Cast, keep_spans: bool = False) -> tuple[Event, ...]:
    """With `keep_spans`, the scene's own suggestions are the proposals: a newer model must not cut them up anew."""
    if not context.ontology.verbs:
        return scene.events
    if keep_spans:
        proposals = [event for event in scene.events if event.active and event.origin and not event.has_locks]
    else:
        proposals = [_proposal(cast, found, number) for number, found in enumerate(found_spans(context), 1)]
    merged = reconcile_timed(scene.events, proposals, ["hand", "subject"], scene.labelled)
    return fill_events(context, cast, [_spanned(event, scene) for event in merged])


def fill_events(context: Context, cast: Cast, events: list[Event]) -> tuple[Event, ...]:
    ontology, people = context.ontology, [track.id for track in cast.tracks if track.active and track.role == PERSON]
    states = {
        event.id: event_state(context, cast, event, event.span) for event in events if event.active and event.span
    }
    named = {
        track.id: ontology.noun_index[track.category.value]
        for track in cast.tracks
        if track.category.locked and track.category.value in ontology.nouns
    }
    completions = dict(zip(states, complete_events(context.event_model, list(states.values()), named), strict=True))

    def filled(event: Event, view: EventView) -> Event:
        fields = _participants(cast, people, view) | _decoded(ontology, view, completions[event.id])
        event = replace(event.propose(**fields), flags=ontology_breaks(event, ontology))
        return event.propose(object=EMPTY) if event.noun.filled and event.noun.value is None else event

    return tuple(filled(event, states[event.id].view) if event.id in states else event for event in events)


def event_state(context: Context, cast: Cast, event: Event, span: Span) -> EventState:
    """A locked word that the ontology lacks cannot constrain the others; it is kept and flagged."""
    view, ontology = view_event(context, cast, event, span), context.ontology
    moment = event.onset.value if event.onset.locked else None
    clamps = Clamps(
        onset=None if moment is None else view.nearest_position((moment - span[0]) / view.seconds),
        verb=ontology.verb_index.get(event.verb.value or "") if event.verb.locked else None,
        noun=ontology.noun_index.get(event.noun.value) if event.noun.locked else None,
    )
    person = view.hand.owner if view.hand else next((hand.owner for hand in context.evidence.hands), None)
    side = event.hand.value if event.hand.locked or not view.hand else cast.side_of(view.hand)
    track = cast.at(cast.observed.get(view.thing), sum(span) / 2)
    return EventState(view, clamps, person, side, event.noun.review is Review.EDITED, track.id if track else None)


def _proposal(cast: Cast, found: SpanProposal, number: int) -> Event:
    owner = cast.by_observed_id.get(found.owner or "")
    event = Event(
        id=f"e{number}",
        origin=f"{found.hand.track if found.hand else found.owner}@{found.span[0]:.2f}",
        start=suggested(found.span[0], found.confidence),
        end=suggested(found.span[1], found.confidence),
        subject=suggested(owner.id, 0.9) if owner else EMPTY,
    )
    return event.propose(hand=suggested(cast.side_of(found.hand), 0.5)) if found.hand else event


def _spanned(event: Event, scene: Scene) -> Event:
    """Give open bounds a value when no proposal did, and stretch them to hold a confirmed onset."""
    start, end, anchor = event.start.value, event.end.value, event.onset.value if event.onset.locked else None
    if start is None:
        start = max(0.0, end - DEFAULT_SECONDS if end is not None else (anchor or 0.0) - DEFAULT_SECONDS / 2)
    if end is None:
        end = max(min(start + DEFAULT_SECONDS, scene.duration), start + 0.1)
    if anchor is not None and 0 <= anchor < scene.duration:
        start, end = min(start, anchor), end if anchor < end else min(anchor + 0.1, scene.duration)
    bounds = {"start": start, "end": end}
    return event.propose(**{name: suggested(at, 0.2) for name, at in bounds.items() if at != event.fields[name].value})


def _participants(cast: Cast, people: list[str], view: EventView) -> dict[str, Field[Any]]:
    owner = cast.at(cast.by_observed_id.get(view.hand.owner), sum(view.span) / 2) if view.hand else None
    subject = (owner and owner.id) if view.hand else next(iter(people), None)
    thing = cast.at(cast.observed.get(view.thing), sum(view.span) / 2)
    side = cast.side_of(view.hand) if view.hand else "right"
    return {
        "hand": suggested(side, view.window.purity if view.window else 0.5),
        "subject": suggested(subject, 0.9 if view.hand else 1 / len(people)) if subject else EMPTY,
        "object": suggested(thing.id, 0.6) if thing else EMPTY,
    }


def _decoded(ontology: Ontology, view: EventView, completion: Completion | None) -> dict[str, Field[Any]]:
    if completion is None:
        return {"onset": suggested(round(sum(view.span) / 2, 3), 0.2), "verb": EMPTY, "noun": EMPTY}
    decoded, (start, end) = completion.decoded, view.span
    moment = round(start + float(view.positions[decoded.onset]) * (end - start), 4)
    return {
        "onset": suggested(moment, completion.onset_confidence),
        "verb": best_of(tuple(ontology.verb_index), decoded.verb_marginal, decoded.verb),
        "noun": best_of(tuple(ontology.noun_index), decoded.noun_marginal, decoded.noun) if ontology.nouns else EMPTY,
    }


def ontology_breaks(event: Event, ontology: Ontology) -> tuple[str, ...]:
    verb, noun = event.verb, event.noun
    flags = []
    if verb.locked and verb.value not in ontology.verb_index:
        flags.append(f"the verb {verb.value!r} is not in the ontology")
    if noun.locked and noun.value not in ontology.noun_index:
        flags.append(f"the noun {noun.value!r} is not in the ontology")
    if not flags and noun.locked and ontology.nouns:
        allowed = ontology.valid[:, ontology.noun_index[noun.value]]
        if not (allowed[ontology.verb_index[verb.value or ""]] if verb.locked else allowed.any()):
            doing = verb.value if verb.locked else "any verb"
            flags.append(f"the ontology does not allow {doing} with {noun.value or 'no object'}")
    if event.onset.locked and event.span and not event.span[0] - 1e-3 <= (event.onset.value or 0) <= event.span[1]:
        flags.append("the onset is outside the span")
    return tuple(flags)

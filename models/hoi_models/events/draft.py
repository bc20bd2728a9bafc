"""Lock-aware Partial Event Completion (IMPACT-HOI section III) for every event of a scene."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hoi_models.context import Context
from hoi_models.events import onset, untrained
from hoi_models.events.decode import Clamps, Scores, decode
from hoi_models.events.hop import TEMPLATES, onset_prior
from hoi_models.events.spans import SpanProposal, propose_spans
from hoi_models.events.view import EventView, view_event
from hoi_models.geometry import Array, log_softmax
from hoi_models.ontology import Ontology
from hoi_models.reconcile import reconcile_timed
from hoi_models.scene import EMPTY, PERSON, Event, Field, Scene, Span, suggested
from hoi_models.tracks.draft import Cast, best_of

NAMED_OBJECT_LOGIT = 6.0
DEFAULT_SECONDS = 2.0


def draft_events(context: Context, scene: Scene, cast: Cast) -> tuple[Event, ...]:
    if not context.ontology.verbs:
        return scene.events
    proposals = [_proposal(cast, found, number) for number, found in enumerate(propose_spans(context.evidence), 1)]
    events = [
        _spanned(event, scene)
        for event in reconcile_timed(scene.events, proposals, ["hand", "subject"], scene.labelled)
    ]
    views = {event.id: view_event(context, cast, event, event.span) for event in events if event.active and event.span}
    names = _confirmed_names(events, views, cast)
    completer = _Completer(context, cast)
    return tuple(
        completer.complete(event, view, names[view.thing]) if (view := views.get(event.id)) else event
        for event in events
    )


def _proposal(cast: Cast, found: SpanProposal, number: int) -> Event:
    owner = cast.owner_of(found.hand)
    return Event(
        id=f"e{number}",
        origin=f"{found.hand.track}@{found.span[0]:.2f}",
        start=suggested(found.span[0], found.confidence),
        end=suggested(found.span[1], found.confidence),
        hand=suggested(cast.side_of(found.hand), 0.5),
        subject=suggested(owner, 0.9) if owner else EMPTY,
    )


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


def _confirmed_names(events: list[Event], views: dict[str, EventView], cast: Cast) -> dict[int, set[str]]:
    """What a person called each observed thing, on its track or on any event with it."""
    names: dict[int, set[str]] = defaultdict(set)
    for event in events:
        if event.id in views and views[event.id].thing >= 0 and event.noun.locked and event.noun.value:
            names[views[event.id].thing].add(event.noun.value)
    for index, track in cast.observed.items():
        if track.category.locked and track.category.value:
            names[index].add(track.category.value)
    return names


class _Completer:
    def __init__(self, context: Context, cast: Cast) -> None:
        self._context, self._cast, self._ontology = context, cast, context.ontology
        self._templates = [TEMPLATES[verb.family] for verb in self._ontology.verbs]
        self._verb_noun = np.where(self._ontology.valid, 0.0, -np.inf)
        if not self._ontology.nouns:  # a project without nouns labels verbs alone
            self._verb_noun[:] = 0
        # Relative to its peak, so that a verb gains nothing from having a narrow onset.
        usual = np.log(onset.bell(np.array([template.ratio for template in self._templates]), onset.VERB_SPREAD))
        self._verb_onset = 0.5 * (usual - usual.max(axis=1, keepdims=True))

    def complete(self, event: Event, view: EventView, names: set[str]) -> Event:
        event = replace(event.propose(**self._participants(event, view)), flags=ontology_breaks(event, self._ontology))
        if not (event.onset.locked and event.verb.locked and event.noun.locked):
            event = event.propose(**self._decoded(event, view, names))
        return event.propose(object=EMPTY) if event.noun.filled and event.noun.value is None else event

    def _participants(self, event: Event, view: EventView) -> dict[str, Field[str]]:
        people = [track.id for track in self._cast.tracks if track.active and track.role == PERSON]
        subject = self._cast.owner_of(view.hand) if view.hand else next(iter(people), None)
        thing = self._cast.observed.get(view.thing)
        side = self._cast.side_of(view.hand) if view.hand else "right"
        return {
            "hand": suggested(side, view.window.purity if view.window else 0.5),
            "subject": suggested(subject, 0.9 if view.hand else 1 / len(people)) if subject else EMPTY,
            "object": suggested(thing.id, 0.6) if thing else EMPTY,
        }

    def _decoded(self, event: Event, view: EventView, names: set[str]) -> dict[str, Field]:
        ontology, (start, end) = self._ontology, view.span
        clamps = _clamps(event, ontology, view.span)
        nouns = untrained.noun_scores(self._context, view)
        for name in names & ontology.noun_index.keys():
            nouns[ontology.noun_index[name]] += NAMED_OBJECT_LOGIT
        verbs = untrained.verb_scores(self._context, view)
        scores = Scores(np.zeros(len(onset.POSITIONS)), verbs, log_softmax(nouns), self._verb_noun, self._verb_onset)
        coarse = decode(scores, clamps)
        if coarse is None:
            return _only_onset(view.span)
        scores = replace(scores, onset=self._onset_scores(view, coarse.verb, coarse.verb_marginal))
        # HOP was chosen by the coarse verb, so it must not vote on the verb again.
        timed = decode(scores, replace(clamps, verb=coarse.verb)) or coarse
        moment = round(start + float(onset.POSITIONS[timed.onset]) * (end - start), 3)
        return {
            "onset": suggested(moment, onset.onset_confidence(timed.onset_marginal, timed.onset, end - start)),
            "verb": best_of(tuple(ontology.verb_index), coarse.verb_marginal, coarse.verb),
            "noun": best_of(tuple(ontology.noun_index), coarse.noun_marginal, coarse.noun) if ontology.nouns else EMPTY,
        }

    def _onset_scores(self, view: EventView, verb: int, verb_marginal: Array) -> Array:
        template = self._templates[verb]
        confidence = float(verb_marginal[[other is template for other in self._templates]].sum())
        prior = onset_prior(view.window, template, confidence) if view.window else None
        return np.log(onset.prior_probabilities(prior))


def _clamps(event: Event, ontology: Ontology, span: Span) -> Clamps:
    """A locked word that the ontology lacks cannot constrain the others; it is kept and flagged."""
    moment = event.onset.value if event.onset.locked else None
    return Clamps(
        onset=None if moment is None else onset.nearest_position((moment - span[0]) / max(span[1] - span[0], 1e-3)),
        verb=ontology.verb_index.get(event.verb.value or "") if event.verb.locked else None,
        noun=ontology.noun_index.get(event.noun.value) if event.noun.locked else None,
    )


def _only_onset(span: Span) -> dict[str, Field]:
    return {"onset": suggested(round((span[0] + span[1]) / 2, 3), 0.2), "verb": EMPTY, "noun": EMPTY}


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

"""A scene's captions: which stretches of each person's time to tell, and the sentence for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from hoi_models.captions.model import Grain
from hoi_models.captions.rewriting import agreeing, facts_of, mentions_verb, with_identity
from hoi_models.captions.sentences import Phraser
from hoi_models.captions.stretches import proposed_captions, span_of
from hoi_models.context import Context
from hoi_models.errands import Clip, Errands
from hoi_models.events.draft import fill_events
from hoi_models.geometry import span_cover, span_iou
from hoi_models.reconcile import reconcile_timed
from hoi_models.scene import EMPTY, PERSON, Caption, Event, Relation, Scene, Span, Timed, suggested
from hoi_models.tracks.draft import Cast

TimedT = TypeVar("TimedT", bound=Timed)

DECODED_CONFIDENCE = 0.7
TRUSTED_WORD = 0.5  # a trained event model's word that is this sure overrules the decoder's


def draft_captions(context: Context, scene: Scene, cast: Cast, errands: Errands | None = None) -> tuple[Caption, ...]:
    events = sorted((event for event in scene.events if event.active and event.span), key=span_of)
    relations = [
        item for item in scene.relations if item.active and item.span and item.predicate.value and item.object.value
    ]
    grain = context.caption_model.settings.grain if context.caption_model else Grain.INTERACTION
    proposals, groups = proposed_captions(
        context, replace(scene, events=tuple(events), relations=tuple(relations)), cast, grain
    )
    main = cast.by_observed_id.get(context.evidence.main_actor or "")
    people = sorted(
        (t.id for t in scene.tracks if t.active and t.role == PERSON), key=lambda name: not main or name != main.id
    )
    phraser, captions = Phraser(context, cast, scene.tracks), list[Caption]()
    about: dict[int, tuple[list[Event], list[Relation]]] = {}
    # A drawn span may lie over anyone's proposal, which says nothing of whom it is about.
    unassigned = {caption.id for caption in scene.captions if not caption.subject.filled}
    for caption in reconcile_timed(scene.captions, proposals, ["subject"], scene.labelled):
        if caption.active:
            caption = replace(caption, subject=EMPTY) if caption.id in unassigned else caption
            caption = (
                caption
                if caption.span
                else caption.propose(start=suggested(0.0, 0.2), end=suggested(scene.duration, 0.2))
            )
            # While its span is ours it tells its own interaction, and not what the other hand does meanwhile.
            own = events if caption.start.locked else groups.get(caption.origin or "", events)
            caption, own, theirs = _written(caption, phraser, own, relations, people)
            about[len(captions)] = own, theirs
        captions.append(caption)
    if context.caption_model and errands:
        asked = [at for at in about if not captions[at].text.locked]
        observed = {track.id: name for name, track in cast.by_observed_id.items()}
        clips = [Clip(observed.get(captions[at].subject.value or ""), span_of(captions[at])) for at in asked]
        if grain is Grain.EVENT and context.event_model.verb_heads:
            drawn = [at for at in asked if captions[at].start.locked and not any(e.has_locks for e in about[at][0])]
            for at, event in zip(drawn, _as_events(context, cast, [captions[at] for at in drawn]), strict=True):
                about[at] = [event], about[at][1]
        for at, sentences in zip(asked, errands.tell(clips), strict=True):
            if sentence := _agreed(context, captions[at], sentences or (), *about[at]):
                text = with_identity(sentence, phraser.mention(captions[at].subject.value, opens_sentence=True))
                captions[at] = captions[at].propose(text=suggested(text, DECODED_CONFIDENCE))
    return tuple(captions)


def _as_events(context: Context, cast: Cast, captions: list[Caption]) -> tuple[Event, ...]:
    """Where a caption tells one event, its drawn span is a better guide to that event than any span of ours."""
    return fill_events(context, cast, [Event(id=c.id, start=c.start, end=c.end, subject=c.subject) for c in captions])


def _written(
    caption: Caption, phraser: Phraser, events: list[Event], relations: list[Relation], people: list[str]
) -> tuple[Caption, list[Event], list[Relation]]:
    """From templates; and the events and relations that it tells."""
    events, relations = _during(events, span_of(caption)), _during(relations, span_of(caption))
    if not caption.subject.filled:
        sure = [item.subject.value for item in (*events, *relations) if item.has_locks and item.subject.value in people]
        actors = sure or [name for name in people if any(event.subject.value == name for event in events)] or people
        actors = people if not sure and people and phraser.has_body(people[0]) else actors
        caption = caption.propose(subject=suggested(actors[0], max(1 / len(set(actors)), 0.3)) if actors else EMPTY)
    subject = caption.subject.value
    events = [event for event in events if event.subject.value in (subject, None)]
    relations = [relation for relation in relations if relation.subject.value == subject]
    said = [field for event in events for field in (event.verb, event.noun)] or [item.predicate for item in relations]
    confidence = np.mean([1.0 if field.locked else field.confidence or 0 for field in said] or [0.3])
    text = suggested(phraser.sentence(subject, events, relations), max(float(confidence), 0.2))
    return caption.propose(text=text), events, relations


def _agreed(
    context: Context, caption: Caption, sentences: Sequence[str], events: list[Event], relations: list[Relation]
) -> str | None:
    """The decoder's best sentence that fits what is known, if need be after a change of words. Else templates serve."""
    is_trained = bool(context.event_model.verb_heads)
    known = [
        facts
        for event in events
        if (
            facts := facts_of(
                event, TRUSTED_WORD if is_trained and span_iou(span_of(event), span_of(caption)) >= 0.5 else 2
            )
        )
    ]
    predicates = [
        item.predicate.value or ""
        for item in relations
        if item.predicate.locked and not any("verb" in f for f in known)
    ]
    options = []
    for sentence in sentences:
        changed: str | None = sentence
        for facts in known:
            changed = changed and agreeing(changed, facts, context.ontology)
        # Several events can undo each other's changes, so the result is checked again.
        fits = changed and all(agreeing(changed, facts, context.ontology) == changed for facts in known)
        if changed and fits and (not predicates or any(mentions_verb(changed, name) for name in predicates)):
            options.append((changed != sentence, changed))
    return min(options, key=lambda option: option[0])[1] if options else None


def _during(items: list[TimedT], span: Span) -> list[TimedT]:
    return [item for item in items if span_cover(span_of(item), span) > 0.5]

"""A scene's relations: proposing the best few, merging them with what is there, and filling in the open fields."""

from dataclasses import replace

import numpy as np

from hoi_models.context import Context
from hoi_models.control.authority import is_worth_offering
from hoi_models.control.policy import NO_HISTORY, Policy, is_audited
from hoi_models.geometry import Array
from hoi_models.reconcile import reconcile_timed
from hoi_models.relations.cues import Cues
from hoi_models.relations.inference import Inference
from hoi_models.relations.learned import Question, reason
from hoi_models.relations.model import RelationModel
from hoi_models.relations.proposals import Found
from hoi_models.relations.segments import Pair
from hoi_models.relations.untrained import cued_answer, cued_relations
from hoi_models.scene import HAND, OBJECT, PERSON, Relation, Scene, Track, suggested
from hoi_models.tracks.draft import Cast, best_of
from hoi_models.wording import key

SECONDS_PER_RELATION = 4.0
FEWEST_SHOWN = 4
MOST_PER_MINUTE = 60
LEAST_SCORE = 0.1


def draft_relations(context: Context, scene: Scene, cast: Cast, policy: Policy = NO_HISTORY) -> Scene:
    """The scene with its relations, and with the open categories that those suggest."""
    names, model = tuple(predicate.name for predicate in context.ontology.predicates), context.relation_model
    if not names:
        return scene
    cues = Cues(context, cast, scene.tracks)
    unfinished = [item for item in scene.relations if item.active and item.has_locks and _has_open_words(item)]
    questions = [_question(item, scene.duration) for item in unfinished]
    room = max(FEWEST_SHOWN, round(scene.duration / SECONDS_PER_RELATION))
    found = cued_relations(
        context, cues, [name for name in names if not model or key(name) not in model.predicate_index]
    )
    found, answers = found[:room], [dict[Pair, Array]() for _ in questions]
    if model:
        # As many as the team has ever labelled in a minute, within what a timeline can hold.
        room = max(room, round(min(model.settings.most, MOST_PER_MINUTE) * max(scene.duration / 60, 1)))
        reasoning = reason(
            Inference(context, model, cues, scene.relations), LEAST_SCORE, room + len(scene.relations), questions
        )
        found, answers = [*found, *_offered(reasoning.found, scene, policy, room)], reasoning.answers
        handled = {event.object.value for event in scene.events if event.active and event.noun.value}
        tracks = [
            _recategorised(context, model, track, reasoning.categories[track.id])
            if track.id in reasoning.categories and track.id not in handled
            else track
            for track in scene.tracks
        ]
        scene = replace(scene, tracks=tuple(tracks))
    proposals = [one.as_relation(number) for number, one in enumerate(sorted(found, key=lambda one: one.span), 1)]
    answered = dict(zip((item.id for item in unfinished), answers, strict=True))
    relations = []
    for item in reconcile_timed(scene.relations, proposals, ["subject", "predicate", "object"], scene.labelled):
        if item.active and item.has_locks:
            question = _question(item, scene.duration)
            item = replace(item, flags=_breaks(item, cues, names))
            if not item.span:
                item = item.propose(start=suggested(question.span[0], 0.2), end=suggested(question.span[1], 0.2))
            if _has_open_words(item):
                item = _completed(item, answered.get(item.id) or cued_answer(context, cues, question), names)
        relations.append(item)
    return replace(scene, relations=tuple(relations))


def _offered(found: list[Found], scene: Scene, policy: Policy, room: int) -> list[Found]:
    """Those that the controller would show. Its audits keep some coming, so that a poor record can mend."""
    offered = [
        one
        for one in found
        if is_worth_offering(policy, "relation.predicate", one.score)
        or (is_audited(one.origin) and is_worth_offering(NO_HISTORY, "", one.score))
    ]
    # Confirmed relations come first, being clamped, and should not crowd out the rest.
    return offered[: room + sum(item.active and item.predicate.locked for item in scene.relations)]


def _recategorised(context: Context, model: RelationModel, track: Track, marginals: Array) -> Track:
    """The graph knows only the categories that it was trained on, and perception has settled who is a person."""
    current = key(track.category.value or OBJECT)
    if track.category.locked or track.role != OBJECT or (current != OBJECT and current not in model.category_index):
        return track
    spelled = {key(name): name for name in context.ontology.object_names}
    spelled |= {} if track.category.filled else {PERSON: PERSON, HAND: HAND}
    known = [(spelled[name], at) for name, at in model.category_index.items() if name in spelled]
    if not known:
        return track
    names, positions = zip(*known, strict=True)
    shares, proposal = marginals[list(positions)], best_of(names, marginals[list(positions)])
    is_news = key(proposal.value or "") != current and shares.max() > (track.category.confidence or 0) * (
        current != OBJECT
    )
    return track.propose(category=proposal) if is_news else track


def _has_open_words(relation: Relation) -> bool:
    return not (relation.subject.locked and relation.predicate.locked and relation.object.locked)


def _question(relation: Relation, duration: float) -> Question:
    subject, thing = (end.value if end.locked else None for end in (relation.subject, relation.object))
    return Question(subject, thing, (relation.start.value or 0.0, relation.end.value or duration))


def _completed(relation: Relation, answer: dict[Pair, Array], names: tuple[str, ...]) -> Relation:
    """The best pair and predicate over the relation's span, among those that its locks allow."""
    if not answer:
        return relation
    pairs, truth = list(answer), np.array(list(answer.values()))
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


def _breaks(relation: Relation, cues: Cues, predicates: tuple[str, ...]) -> tuple[str, ...]:
    ends = (relation.subject, relation.object)
    flags = [f"no track is called {end.value!r}" for end in ends if end.locked and end.value not in cues.tracks]
    if relation.predicate.locked and relation.predicate.value not in predicates:
        flags.append(f"the predicate {relation.predicate.value!r} is not in the ontology")
    return tuple(flags)

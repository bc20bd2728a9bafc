"""Scoring relations against a lesson's reviewed ones, with its tracks given."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoi_models.geometry import interpolate
from hoi_models.learning.evaluation import Rows
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.metrics.relations import Instance, hits, relation_scores
from hoi_models.relations.association import FLOOR
from hoi_models.relations.inference import Inference
from hoi_models.relations.learned import Question, Reasoning, reason
from hoi_models.relations.model import RelationModel
from hoi_models.relations.proposals import Found
from hoi_models.relations.untrained import cued_answer, cued_relations
from hoi_models.scene import Relation, Track
from hoi_models.wording import key

RANKED = 200  # for each video, as in VidVRD


def as_found(relations: Iterable[Relation]) -> list[Found]:
    return [
        Found(r.predicate.confidence or 1, r.subject.value or "", r.predicate.value or "", r.object.value or "", r.span)
        for r in relations
        if r.active and r.span
    ]


def instances(found: Iterable[Found], tracks: Iterable[Track], fps: float) -> list[Instance]:
    by_id, listed = {track.id: track for track in tracks}, []
    keyframes = {
        name: list(map(np.array, zip(*t.boxes.value, strict=True))) for name, t in by_id.items() if t.boxes.value
    }
    for one in found:
        first, ends = round(one.span[0] * fps), (one.subject, one.thing)
        times = np.arange(first, max(round(one.span[1] * fps), first + 1)) / fps
        boxes = np.array([interpolate(times, *keyframes[name][:2]) for name in ends])
        subject, thing = (by_id[name].category.value or "" for name in ends)
        listed.append(Instance((key(subject), key(one.predicate), key(thing)), one.score, first, boxes))
    return listed


@dataclass(frozen=True, eq=False)
class RelationExaminer:
    """A model of None is the untrained one."""

    model: RelationModel | None
    taught: RelationLesson

    @cached_property
    def truths(self) -> list[Found]:
        return as_found(item for item, trust in self.taught.trusted.items() if trust == 1)

    @cached_property
    def reasoning(self) -> Reasoning:
        context, cues = self.taught.lesson.context, self.taught.cues
        questions = [Question(truth.subject, truth.thing, truth.span) for truth in self.truths]
        if self.model:
            return reason(Inference(context, self.model, cues, ()), FLOOR, RANKED, questions)
        found = cued_relations(context, cues, [predicate.name for predicate in context.ontology.predicates])
        return Reasoning(found[:RANKED], {}, [cued_answer(context, cues, question) for question in questions])

    def tracks_given(self) -> Rows:
        """Detection and tagging, and `predicate`: whether the likeliest one over a reference's span is its own."""
        rows = relation_scores(self._predicted, self._instances(self.truths))
        rows["predicate"] = [
            any(means.argmax() == self.taught.columns[key(truth.predicate)] for means in answer.values())
            for truth, answer in zip(self.truths, self.reasoning.answers, strict=True)
        ]
        return rows

    def outcomes(self) -> list[tuple[float, bool]]:
        """Each proposal's score, and whether it is right as a whole."""
        found = hits(self._predicted, self._instances(self.truths))
        return [(guess.score, bool(right)) for guess, right in zip(self._predicted, found, strict=True)]

    @cached_property
    def _predicted(self) -> list[Instance]:
        """Without those in time that nobody labelled, or whose like was only submitted."""
        unreviewed = self._instances(as_found(item for item, trust in self.taught.trusted.items() if trust < 1))
        within = [
            one
            for one in sorted(self.reasoning.found, key=lambda one: -one.score)
            if any(start <= sum(one.span) / 2 < end for start, end in self.taught.labelled)
        ]
        guesses = self._instances(within)
        return [guess for guess, is_alike in zip(guesses, hits(guesses, unreviewed), strict=True) if not is_alike]

    def _instances(self, found: list[Found]) -> list[Instance]:
        return instances(found, self.taught.cues.tracks.values(), self.taught.lesson.context.evidence.video.fps)

"""What a project's graph says of a scene: relations, the categories that they imply, and how to fill open fields."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array, softmax
from hoi_models.relations.association import associate
from hoi_models.relations.inference import Inference, Inferred
from hoi_models.relations.proposals import Found
from hoi_models.relations.segments import Pair
from hoi_models.scene import Span


class Question(NamedTuple):
    """Which predicates hold over a span. None stands for any track."""

    subject: str | None
    thing: str | None
    span: Span


@dataclass(frozen=True)
class Reasoning:
    """`found` is best first. Each question's answer has, for each pair, the mean marginals in the ontology's order."""

    found: list[Found]
    categories: dict[str, Array]
    answers: list[dict[Pair, Array]]


def reason(inference: Inference, least: float, most: int, questions: Sequence[Question] = ()) -> Reasoning:
    evidence, names = inference.context.evidence, inference.names
    found: list[Found] = []
    scores: dict[str, list[Array]] = defaultdict(list)
    answers: list[dict[Pair, Array]] = [{} for _ in questions]
    for batch in inference.batches():
        segments = batch.segments
        runs = associate(segments, batch.predicates, max(least, found[-1].score) if len(found) == most else least)
        known = np.flatnonzero(np.isin(runs.predicate, list(names)))
        for at in known[np.argsort(-runs.score[known], kind="stable")[:most]]:
            subject, thing = segments.pairs[runs.chain[at]]
            span = evidence.span(runs.first[at], runs.stop[at])
            found.append(Found(float(runs.score[at]), subject, names[runs.predicate[at]], thing, span))
        found = sorted(found, key=lambda relation: -relation.score)[:most]
        for (subject, _), mean in zip(segments.pairs, batch.categories, strict=True):
            scores[subject].append(mean)
        for question, answer in zip(questions, answers, strict=True):
            answer |= _answer(inference, batch, question)
    # A track has one category, so the scores of all its nodes are averaged.
    return Reasoning(found, {name: softmax(np.mean(own, axis=0)) for name, own in scores.items()}, answers)


def _answer(inference: Inference, batch: Inferred, question: Question) -> dict[Pair, Array]:
    segments, (ours, its) = batch.segments, inference.columns
    rows = segments.rows_of(question.subject, question.thing)
    shares = segments.covered(rows, question.span, inference.context.evidence.times) if len(rows) else rows
    if not len(rows := rows[shares > 0]):
        return {}
    (chains, starts), shares = np.unique(segments.chains[rows], return_index=True), shares[shares > 0, None]
    means = np.zeros((len(chains), len(inference.context.ontology.predicates)))
    means[:, ours] = (np.add.reduceat(shares * batch.predicates[rows], starts) / np.add.reduceat(shares, starts))[
        :, its
    ]
    return {segments.pairs[chain]: own for chain, own in zip(chains.tolist(), means, strict=True)}

"""Training the proposer. Its settings are chosen on videos that its head has not seen."""

from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np

from hoi_models.events.completion import links_between
from hoi_models.events.model import Proposer
from hoi_models.events.proposer import cut_lane, lane_features, lane_spans, lanes_of
from hoi_models.events.spans import propose_spans
from hoi_models.events.statistics import MEANWHILE
from hoi_models.geometry import Array
from hoi_models.learning.lessons import SPAN, Lesson
from hoi_models.learning.linear import Head, fit_ridge, spreads
from hoi_models.metrics.events import Tally, tally_spans
from hoi_models.scene import Span

MAX_KINDS = 16
MAX_SAMPLES = 24_000
MAX_TUNING_SAMPLES = 8_000
PARALLEL_SHARE = 0.1
BOUNDARY_SECONDS = 0.2
PENALTY = 15.0
SETTINGS = np.array(list(product((0.03, 0.06, 0.1, 0.16, 0.25), (0.0, 2.0, 4.0), (-0.1, 0.0, 0.1))))
# The tightest only breaks ties: a reviewer keeps a proposed span that is good enough, which flatters its proposer.
OVERLAPS = {0.25: 1.0, 0.5: 1.0, 0.75: 0.1}


@dataclass(frozen=True, eq=False)
class _Taught:
    """One lane of one lesson."""

    lesson: Lesson
    fold: int
    times: Array
    features: Array
    targets: Array
    trust: Array
    spans: list[Span]


def fit_proposer(folds: list[list[Lesson]]) -> Proposer | None:
    """None while the untrained proposer finds the spans as well. Spans that were only submitted favour its side."""
    lessons = [lesson for fold in folds for lesson in fold]
    states = [state for lesson in lessons for state in lesson.states]
    parallel = sum(link.kind == MEANWHILE for lesson in lessons for link in links_between(lesson.states))
    per_hand = parallel > PARALLEL_SHARE * len(states)
    common = Counter(state.clamps.verb for state in states).most_common(MAX_KINDS - 1)
    kinds = {verb: kind for kind, (verb, _) in enumerate(common, 2)}
    taught = [lane for at, fold in enumerate(folds) for each in fold for lane in _lanes(each, at, per_hand, kinds)]
    tallies, untrained, room = [[Tally()] * len(OVERLAPS) for _ in SETTINGS], [Tally()] * len(OVERLAPS), 0
    for at in range(len(folds)):
        head = _fit([lane for lane in taught if lane.fold != at])
        room += MAX_TUNING_SAMPLES // len(folds)
        for lesson in folds[at]:
            if head is None or room <= 0 or not (lesson.trust[:, SPAN] == 1).any():
                continue
            guessed = [proposal.span for proposal in propose_spans(lesson.context.evidence)]
            untrained = _added(untrained, lesson, guessed, [state.view.span for state in lesson.states])
            for lane in (lane for lane in taught if lane.lesson is lesson):
                room -= len(lane.times)
                cuts = cut_lane(head(lane.features), lesson.context.evidence.rate, SETTINGS)
                found = [lane_spans(lesson.context, lane.times, ranges) for ranges in cuts]
                tallies = [_added(sums, lesson, spans, lane.spans) for sums, spans in zip(tallies, found, strict=True)]
    scores = [_score(sums) for sums in tallies]
    best = int(np.argmax(scores))
    if scores[best] <= _score(untrained) or (head := _fit(taught)) is None:
        return None
    price, gain, bias = SETTINGS[best].tolist()
    return Proposer(head, per_hand, price, gain, bias, tallies[best][1].matched / max(tallies[best][1].predicted, 1))


def _score(sums: list[Tally]) -> float:
    return sum(weight * tally.f1 for weight, tally in zip(OVERLAPS.values(), sums, strict=True))


def _added(sums: list[Tally], lesson: Lesson, found: list[Span], wanted: list[Span]) -> list[Tally]:
    inside = lesson.is_labelled(np.array([sum(span) / 2 for span in found]))
    found = [span for span, is_inside in zip(found, inside, strict=True) if is_inside]
    return [tally + tally_spans(found, wanted, least) for tally, least in zip(sums, OVERLAPS, strict=True)]


def _lanes(lesson: Lesson, fold: int, per_hand: bool, kinds: dict[int | None, int]) -> list[_Taught]:
    taught = []
    for lane in lanes_of(lesson.context, per_hand):
        times, features = lane_features(lesson.context, lane)
        targets, spans = np.zeros((len(times), len(kinds) + 3), np.float32), []
        targets[:, 0], trust = 1, lesson.is_labelled(times) * lesson.trust[:, SPAN].mean()
        for state, weight in zip(lesson.states, lesson.trust[:, SPAN], strict=True):
            if state.person == lane.owner and (lane.hand is None or lane.hand is state.view.hand):
                spans.append(state.view.span)
                part = slice(*np.searchsorted(times, state.view.span))
                targets[part, :-1], trust[part] = np.arange(len(kinds) + 2) == kinds.get(state.clamps.verb, 1), weight
        if spans:
            edges = np.sort(np.ravel(spans))
            after = np.searchsorted(edges, times).clip(1, len(edges) - 1)
            nearest = np.minimum(np.abs(times - edges[after - 1]), np.abs(times - edges[after]))
            targets[:, -1] = np.exp(-0.5 * np.square(nearest / BOUNDARY_SECONDS))
        taught.append(_Taught(lesson, fold, times, features, targets, trust, spans))
    return taught


def _fit(lanes: list[_Taught]) -> Head | None:
    if not (count := sum(np.count_nonzero(lane.trust) for lane in lanes)):
        return None
    step = max(2, -(-count // MAX_SAMPLES))  # neighbouring samples say nearly the same
    rows = [np.flatnonzero(lane.trust)[::step] for lane in lanes]
    features, targets, trust = (
        np.concatenate([getattr(lane, name)[chosen] for lane, chosen in zip(lanes, rows, strict=True)])
        for name in ("features", "targets", "trust")
    )
    return fit_ridge(features, targets, trust, spreads(features), PENALTY)

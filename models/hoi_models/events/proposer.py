"""The learned proposer: it scores each moment as background or a kind of event, and cuts where that changes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hoi_models.context import Context
from hoi_models.events.model import Proposer
from hoi_models.events.signals import before_and_after
from hoi_models.events.spans import SpanProposal
from hoi_models.events.view import signals_of
from hoi_models.evidence import HandSignal
from hoi_models.geometry import Array
from hoi_models.scene import Span

REACH_SECONDS = (0.3, 0.8, 2.0)
MIN_SECONDS = 0.35


@dataclass(frozen=True, eq=False)
class Lane:
    """One hand's time or, in a project whose events never overlap, one person's."""

    owner: str | None
    hand: HandSignal | None


def lanes_of(context: Context, per_hand: bool) -> list[Lane]:
    hands = context.evidence.hands
    if per_hand:
        return [Lane(hand.owner, hand) for hand in hands]
    return [Lane(owner, None) for owner in dict.fromkeys(hand.owner for hand in hands)] or [Lane(None, None)]


def lane_features(context: Context, lane: Lane) -> tuple[Array, Array]:
    """The lane's times, and at each the level and the change of every signal at several reaches."""
    signals = signals_of(context, lane.owner)
    values, columns = signals.lane(lane.hand.side if lane.hand else "left"), []
    for seconds in REACH_SECONDS:
        before, after = before_and_after(values, max(1, round(seconds * context.evidence.rate)))
        columns += [before, after, np.abs(after - before)]
    return signals.times, np.hstack(columns)


def cut_lane(scores: Array, rate: float, settings: Array) -> list[list[tuple[int, int]]]:
    """Viterbi, for each row of `settings` (cut price, boundary gain, background bias): the ranges that are events."""
    price, gain, bias = settings.T[..., None]
    worth = np.repeat(scores[:, None, :-1], len(settings), axis=1)
    worth[..., 0] += bias[:, 0]
    costs = rate * price * np.exp(-gain * scores[:, -1, None, None])
    totals, leaders = np.zeros(worth.shape[1:]), np.zeros(worth.shape[:2], int)
    switched = np.zeros(worth.shape, bool)
    for at in range(len(worth)):
        leaders[at], fresh = totals.argmax(axis=1), totals.max(axis=1, keepdims=True) - costs[at]
        switched[at] = fresh > totals
        totals = np.maximum(totals, fresh) + worth[at]
    found = []
    for row, kind in enumerate(totals.argmax(axis=1).tolist()):
        cuts, kinds = [len(worth)], []
        for at in range(len(worth) - 1, -1, -1):
            if at == 0 or switched[at, row, kind]:
                cuts.append(at)
                kinds.append(kind)
                kind = leaders[at, row]
        ranges = zip(pairwise(cuts[::-1]), kinds[::-1], strict=True)
        found.append([(first, stop) for (first, stop), kind in ranges if kind and stop - first >= MIN_SECONDS * rate])
    return found


def lane_spans(context: Context, times: Array, ranges: list[tuple[int, int]]) -> list[Span]:
    offset = int(np.searchsorted(context.evidence.times, times[0]))
    return [context.evidence.span(offset + first, offset + stop) for first, stop in ranges]


def propose_learned(context: Context, proposer: Proposer) -> list[SpanProposal]:
    settings, proposals = np.array([[proposer.cut_price, proposer.boundary_gain, proposer.background_bias]]), []
    for lane in lanes_of(context, proposer.per_hand):
        times, features = lane_features(context, lane)
        ranges = cut_lane(proposer.head(features), context.evidence.rate, settings)[0]
        spans = lane_spans(context, times, ranges)
        proposals += [SpanProposal(lane.owner, lane.hand, span, proposer.precision) for span in spans]
    return sorted(proposals, key=lambda proposal: proposal.span)

"""Cutting a hand's time where its place, pose or object changes."""

from itertools import pairwise

import numpy as np

from hoi_models.evidence import HandSignal
from hoi_models.geometry import Array, areas, bridged_runs, centres, smooth

MAX_UNSEEN_SECONDS = 1.5
MIN_PIECE_SECONDS = 0.6
MAX_PIECE_SECONDS = 30.0
CUT_COST = 0.5  # in squared hand sizes times seconds


def find_pieces(hand: HandSignal, camera_velocity: Array, rate: float) -> Array:
    pieces: list[tuple[int, int]] = []
    for low, high in bridged_runs(hand.seen, round(MAX_UNSEEN_SECONDS * rate)):
        if high - low >= MIN_PIECE_SECONDS * rate:
            head_turn = camera_velocity[hand.first + low : hand.first + high].cumsum(axis=0) / rate
            pieces += pairwise(low + cut for cut in partition(_state(hand, slice(low, high), head_turn), rate))
    return np.array(pieces, np.int32).reshape(-1, 2)


def partition(states: Array, rate: float) -> list[int]:
    """The cuts, both ends included, that minimise variance within pieces plus a price for each cut."""
    shortest, longest = max(1, int(MIN_PIECE_SECONDS * rate + 0.5)), max(2, round(MAX_PIECE_SECONDS * rate))
    sums = np.vstack([np.zeros(states.shape[1]), states.cumsum(axis=0)])
    cost, start_of = np.full(len(sums), np.inf), np.zeros(len(sums), int)
    cost[0] = 0
    for stop in range(shortest, len(sums)):
        starts = np.arange(max(0, stop - longest), stop - shortest + 1)
        totals = cost[starts] - np.square(sums[stop] - sums[starts]).sum(axis=1) / (stop - starts) / rate
        start_of[stop], cost[stop] = starts[totals.argmin()], totals.min() + CUT_COST
    cuts = [len(states)]
    while cuts[-1]:
        cuts.append(int(start_of[cuts[-1]]))
    return cuts[::-1]


def _state(hand: HandSignal, part: slice, head_turn: Array) -> Array:
    size = np.sqrt(np.maximum(areas(hand.boxes[part]), 1))
    # Things get a code each, so that a change of object moves the state about as far whichever they are.
    codes = np.column_stack([np.sin(hand.held[part] * turn) for turn in (1.7, 2.9, 4.3, 5.9)])
    return np.column_stack(
        [
            centres(hand.boxes[part]) / np.median(size),
            2 * head_turn,
            np.log(size),
            0.5 * np.minimum(smooth(hand.speed[part], 3), 2),
            hand.openness[part],
            0.7 * (hand.held[part] >= 0),
            0.2 * codes,
        ]
    )

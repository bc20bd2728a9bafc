"""From each segment's marginals to relations with a start and an end."""

from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array
from hoi_models.relations.segments import Segments

FLOOR = 0.02
EDGE_SHARE = 0.25  # a relation ends where its marginal has fallen to this share of its peak,
MAX_EDGE = 0.3  # or to this
BRIDGED_SEGMENTS = 2
SHORT_SEGMENTS = 2.0


class Runs(NamedTuple):
    """Parallel arrays. `first` and `stop` are in samples."""

    chain: Array
    predicate: Array
    first: Array
    stop: Array
    score: Array


def associate(segments: Segments, marginals: Array, least: float) -> Runs:
    """Join a chain's consecutive segments that have a predicate; keep the runs that score at least `least`."""
    lowest = max(FLOOR * EDGE_SHARE, min(least * EDGE_SHARE, MAX_EDGE))
    labels, rows = np.divmod(np.flatnonzero(lowest <= marginals.T), len(segments))
    if not len(rows):
        return Runs(*[rows] * 5)

    def beginnings() -> Array:
        apart = np.diff(rows) > BRIDGED_SEGMENTS + 1
        return np.flatnonzero(np.append(True, apart | (np.diff(labels) != 0) | (np.diff(segments.chains[rows]) != 0)))

    heights, starts = marginals[rows, labels], beginnings()
    levels = np.minimum(EDGE_SHARE * np.maximum.reduceat(heights, starts), MAX_EDGE)
    levels = np.repeat(np.maximum(levels, lowest), np.diff(starts, append=len(rows)))
    rows, labels, heights, levels = (part[heights >= levels] for part in (rows, labels, heights, levels))
    starts = beginnings()
    first, last, label = rows[starts], rows[np.append(starts[1:], len(rows)) - 1], labels[starts]
    length, chain = last + 1 - first, segments.chains[first]
    # A short run in a long chain is more often a flicker than a relation.
    lasting = length / (length + SHORT_SEGMENTS * (1 - length / np.diff(segments.starts)[chain]))
    score = lasting * np.add.reduceat(heights, starts) / length
    middles, (low, high) = (segments.first + segments.stop) / 2, segments.bounds

    def crossing(inner: Array, step: int, limit: Array) -> Array:
        """Between the middles of the outermost segment and the next, or at the chain's end."""
        outer = (inner + step).clip(0, len(segments) - 1)
        above, below = marginals[inner, label], marginals[outer, label]
        share = ((above - levels[starts]) / np.maximum(above - below, 1e-6)).clip(0, 1)
        between = middles[inner] + share * (middles[outer] - middles[inner])
        return np.where((outer != inner) & (segments.chains[outer] == chain), between.round(), limit[inner]).astype(int)

    begin, end = crossing(first, -1, low), crossing(last, 1, high)
    kept = (score >= least) & (end > begin)
    return Runs(chain[kept], label[kept], begin[kept], end[kept], score[kept])

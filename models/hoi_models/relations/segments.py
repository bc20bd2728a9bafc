"""Which pairs of tracks are worth a graph, and the overlapping segments of the time that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoi_models.geometry import Array, bridged_runs, centres, gap_between
from hoi_models.layers import Tensor
from hoi_models.relations.cues import Cues
from hoi_models.relations.graph import TIME, time_kernel
from hoi_models.scene import HAND, Span

Pair = tuple[str, str]

STRIDE_SECONDS = 0.5  # a segment is two strides long: VidVRD's 30 frames
MAX_UNSEEN_SECONDS = 0.4
PAIR_BUDGET = 120  # pairs in view at once, which is all of them for 16 tracks
FEWEST_NEIGHBOURS = 3
ROWS_AT_ONCE = 1200
MIRROR = "mirror"


@dataclass(frozen=True, eq=False)
class Segments:
    """A chain is one ordered pair over an unbroken stretch. Its mirror, with the roles swapped, follows it."""

    pairs: list[Pair]  # of each chain
    starts: Array  # each chain's first row, then the number of rows
    first: Array  # of each row, in samples
    stop: Array
    rate: float

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def chains(self) -> Array:
        return np.repeat(np.arange(len(self.pairs)), np.diff(self.starts))

    @cached_property
    def steps(self) -> Array:
        return np.arange(len(self)) - self.starts[self.chains]

    @cached_property
    def mirrors(self) -> Array:
        return self.starts[self.chains ^ 1] + self.steps

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The first sample and the stop of each row's chain."""
        return self.first[self.starts[:-1]][self.chains], self.stop[self.starts[1:] - 1][self.chains]

    @cached_property
    def _rows_by_pair(self) -> dict[Pair, Array]:
        parts: dict[Pair, list[Array]] = {}
        for pair, first, stop in zip(self.pairs, self.starts, self.starts[1:], strict=False):
            parts.setdefault(pair, []).append(np.arange(first, stop))
        return {pair: np.concatenate(rows) for pair, rows in parts.items()}

    def rows_of(self, subject: str | None, thing: str | None) -> Array:
        """None stands for any track."""
        if subject and thing:
            return self._rows_by_pair.get((subject, thing), self.first[:0])
        fits = np.array([subject in (None, one) and thing in (None, other) for one, other in self.pairs])
        return np.flatnonzero(fits[self.chains])

    def covered(self, rows: Array, span: Span, times: Array) -> Array:
        """The share of each of those rows that lies in the span."""
        first, stop = np.searchsorted(times, np.array(span) - 0.5 / self.rate)
        inside = np.minimum(self.stop[rows], stop) - np.maximum(self.first[rows], first)
        return inside.clip(0) / (self.stop[rows] - self.first[rows])

    def kernels(self, sigma: float) -> dict[str, Tensor]:
        return {TIME: time_kernel(self.chains, sigma), MIRROR: mirror_kernel(self.mirrors)}


def mirror_kernel(mirrors: Array) -> Tensor:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(mirrors), np.float32), mirrors, np.arange(len(mirrors) + 1)))


def worthwhile_pairs(cues: Cues, with_hands: bool, wanted: Iterable[tuple[str | None, str | None]]) -> list[Pair]:
    """Unordered. In a crowd each track keeps only its nearest, so that cost grows with the number of tracks."""
    ids = [track.id for track in cues.tracks.values() if with_hands or track.role != HAND]
    firsts, stops = np.array([(cues.lifetimes[name].start, cues.lifetimes[name].stop) for name in ids]).reshape(-1, 2).T
    usual = np.array([cues.paths[name].mean(axis=0) for name in ids])
    pairs = [(one, other) for one, other in [*cues.in_contact, *wanted] if one in cues.tracks and other in cues.tracks]
    for at, name in enumerate(ids):
        met = np.flatnonzero((firsts < stops[at]) & (firsts[at] < stops) & (np.arange(len(ids)) != at))
        apart = gap_between(usual[met], usual[at]) + 0.1 * np.hypot(*(centres(usual[met]) - centres(usual[at])).T)
        room = max(FEWEST_NEIGHBOURS, 2 * PAIR_BUDGET // (len(met) + 1))
        pairs += [(name, ids[other]) for other in met[np.argsort(apart, kind="stable")[:room]]]
    return sorted({(min(one, other), max(one, other)) for one, other in pairs if one and other and one != other})


def segments_of(cues: Cues, pairs: list[Pair], rate: float) -> Iterator[Segments]:
    """In batches that fit a processor's cache. No edge joins two batches."""
    chains: list[tuple[Pair, Array]] = []
    rows = 0
    for one, other in pairs:
        shared = cues.shared_time(one, other)
        in_view = cues.in_view(one, shared) & cues.in_view(other, shared)
        for first, stop in bridged_runs(in_view, round(MAX_UNSEEN_SECONDS * rate)):
            if stop - first >= max(STRIDE_SECONDS * rate, 2):
                strides = max(2, round((stop - first) / max(STRIDE_SECONDS * rate, 1)))
                edges = shared.start + first + (np.arange(strides + 1) * (stop - first) + strides // 2) // strides
                chains += [((one, other), edges), ((other, one), edges)]
                rows += 2 * (strides - 1)
        if chains and (rows >= ROWS_AT_ONCE or (one, other) == pairs[-1]):
            yield Segments(
                pairs=[pair for pair, _ in chains],
                starts=np.cumsum([0, *(len(edges) - 2 for _, edges in chains)]),
                first=np.concatenate([edges[:-2] for _, edges in chains]),
                stop=np.concatenate([edges[2:] for _, edges in chains]),
                rate=rate,
            )
            chains, rows = [], 0

"""The statistics bundle of SCR (IMPACT-HOI eq. 14): weighted counts, and the smoothed tables that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoi_models.events.hop import TEMPLATES
from hoi_models.geometry import Array
from hoi_models.ontology import Family, Ontology, Phase

NEXT, MEANWHILE = 0, 1  # how two events of one person are linked
PAIR_SMOOTHING = 8.0
FOLLOW_SMOOTHING = 4.0
ONSET_SMOOTHING = 2.0
USUAL_ONSET_SPREAD = 0.2
# With no history: which phase follows which, and how often on the same object. Both in the order of Phase.
USUAL_FOLLOWS = np.array([[1, 4.5, 2.5, 2], [1.5, 4, 1.5, 3], [1, 3, 3, 3], [7, 1.5, 1, 0.5]]) / 10
USUAL_STAYS = np.array([[0.3, 8.5, 8.5, 8.5], [0.5, 8, 8, 8.5], [0.5, 8, 8, 8.5], [1.5, 3, 3, 0.5]]) / 10


@dataclass(frozen=True, eq=False)
class Counts:
    """In the ontology's order, with "no object" last among the nouns."""

    verbs: Array  # (verbs, 4): events, then the count, sum and sum of squares of their onsets' positions
    nouns: Array  # (nouns, 4), likewise
    pairs: Array  # (verbs, nouns)
    follows: Array  # (verbs, verbs, link, 2): on another object, and on the same

    @classmethod
    def zeros(cls, verbs: int, nouns: int) -> "Counts":
        shapes = (verbs, 4), (nouns, 4), (verbs, nouns), (verbs, verbs, 2, 2)
        return cls(*(np.zeros(shape, np.float32) for shape in shapes))


@dataclass(frozen=True, eq=False)
class Statistics:
    """Ratios are logs of how much likelier two things are together than apart, so that 0 is "nothing known"."""

    counts: Counts
    ontology: Ontology

    @cached_property
    def pair_ratio(self) -> Array:
        """(verbs, nouns). It covers a verb's tendency to take no object. A word with no examples gets 0."""
        pairs = self.counts.pairs
        expected = np.outer(pairs.sum(axis=1), pairs.sum(axis=0)) / max(pairs.sum(), 1)
        slack = PAIR_SMOOTHING / max(int(pairs.any(axis=0).sum()), 1)
        return np.log((pairs + slack) / (expected + slack))

    @cached_property
    def verb_onsets(self) -> tuple[Array, Array]:
        """Each verb's mean position and spread, which begin at its family's template."""
        return _moments(self.counts.verbs, np.array([TEMPLATES[verb.family].ratio for verb in self.ontology.verbs]))

    @cached_property
    def noun_onsets(self) -> tuple[Array, Array]:
        _, count, total, _ = self.counts.nouns.sum(axis=0)
        return _moments(self.counts.nouns, (total + 0.5) / (count + 1))

    @cached_property
    def families(self) -> Array:
        """Each verb's position in Family: as the ontology states it, or else nearest to where its onsets fall."""
        ratios = np.array([TEMPLATES[family].ratio for family in Family])
        nearest = np.abs(self.verb_onsets[0][:, None] - ratios).argmin(axis=1)
        stated = [verb.stated_family for verb in self.ontology.verbs]
        return np.array([list(Family).index(own) if own else at for own, at in zip(stated, nearest, strict=True)])

    @cached_property
    def follow_ratio(self) -> Array:
        """(link, verbs, verbs). A verb with few examples follows like its phase."""
        counts, phases = self.counts.follows.sum(axis=3).transpose(2, 0, 1), self._phases
        share = counts.sum(axis=1, keepdims=True) + 1
        share /= share.sum(axis=2, keepdims=True)
        usual = np.stack([USUAL_FOLLOWS, np.full((4, 4), 0.25)])
        by_phase = phases.T @ counts @ phases + FOLLOW_SMOOTHING * usual
        # With no history, every phase is taken to be as common as the others.
        common = by_phase.sum(axis=1, keepdims=True) / by_phase.sum(axis=(1, 2), keepdims=True)
        backoff = share * (phases @ (by_phase / common) @ phases.T)
        likely = counts + FOLLOW_SMOOTHING * backoff / backoff.sum(axis=2, keepdims=True)
        return np.log(likely / likely.sum(axis=2, keepdims=True) / share)

    @cached_property
    def stay_logit(self) -> Array:
        """(link, verbs, verbs): how much likelier the second event is on the first's object than on any one other."""
        (moved, stayed), phases = self.counts.follows.transpose(3, 2, 0, 1), self._phases
        usual = np.stack([USUAL_STAYS, np.full((4, 4), 0.4)])
        by_phase = (phases.T @ stayed @ phases + 2 * usual) / (phases.T @ (stayed + moved) @ phases + 2)
        stays = (stayed + 2 * phases @ by_phase @ phases.T) / (stayed + moved + 2)
        return np.log(stays / (1 - stays) * max(len(self.ontology.nouns) - 1, 1))

    @cached_property
    def _phases(self) -> Array:
        return np.array([[verb.phase is phase for phase in Phase] for verb in self.ontology.verbs], np.float32)


def _moments(sums: Array, usual: Array | float) -> tuple[Array, Array]:
    _, count, total, squares = sums.T
    mean = (total + ONSET_SMOOTHING * usual) / (count + ONSET_SMOOTHING)
    scatter = squares - 2 * mean * total + count * mean**2 + ONSET_SMOOTHING * USUAL_ONSET_SPREAD**2
    return mean, np.maximum(np.sqrt(scatter / (count + ONSET_SMOOTHING)), 0.04)

"""Clamp and re-decode (IMPACT-HOI section III-D): the best onset, verb and noun among all that the locks allow."""

from dataclasses import dataclass

import numpy as np

from hoi_models.geometry import Array


@dataclass(frozen=True)
class Scores:
    """The terms of eq. 16, as logs. The last noun is "no object", which stands for the existence term."""

    onset: Array  # (onsets,)
    verb: Array  # (verbs,)
    noun: Array  # (nouns,)
    verb_noun: Array  # (verbs, nouns); minus infinity for a pair that the ontology forbids
    verb_onset: Array  # (verbs, onsets)


@dataclass(frozen=True)
class Clamps:
    onset: int | None = None
    verb: int | None = None
    noun: int | None = None


@dataclass(frozen=True)
class Decoded:
    onset: int
    verb: int
    noun: int
    joint_probability: float
    onset_marginal: Array
    verb_marginal: Array
    noun_marginal: Array


def decode(scores: Scores, clamps: Clamps) -> Decoded | None:
    """Eq. 16, exactly: given the verb, noun and onset are independent. None when the feasible set is empty."""
    verb = _clamped(scores.verb, clamps.verb)
    by_noun = scores.verb_noun + _clamped(scores.noun, clamps.noun)
    by_onset = scores.verb_onset + _clamped(scores.onset, clamps.onset)
    best_noun, best_onset = by_noun.max(axis=1), by_onset.max(axis=1)
    peak = verb + best_noun + best_onset
    feasible = np.flatnonzero(np.isfinite(peak))
    if not len(feasible):
        return None
    noun_mass = np.exp(by_noun[feasible] - best_noun[feasible, None])
    onset_mass = np.exp(by_onset[feasible] - best_onset[feasible, None])
    noun_total, onset_total = noun_mass.sum(axis=1), onset_mass.sum(axis=1)
    mass = np.exp(peak[feasible] - peak.max()) * noun_total * onset_total
    share = mass / mass.sum()
    verb_marginal = np.zeros(len(verb))
    verb_marginal[feasible] = share
    winner = int(peak.argmax())
    return Decoded(
        onset=int(by_onset[winner].argmax()),
        verb=winner,
        noun=int(by_noun[winner].argmax()),
        joint_probability=float(1 / mass.sum()),
        onset_marginal=(share / onset_total) @ onset_mass,
        verb_marginal=verb_marginal,
        noun_marginal=(share / noun_total) @ noun_mass,
    )


def _clamped(scores: Array, index: int | None) -> Array:
    return scores if index is None else np.where(np.arange(len(scores)) == index, 0.0, -np.inf)

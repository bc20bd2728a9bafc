"""Clamp and re-decode (IMPACT-HOI section III-D): the best onset, verb and noun among all that the locks allow."""

from dataclasses import dataclass

import numpy as np

from hoi_models.geometry import Array


@dataclass(frozen=True)
class Scores:
    """The terms of eq. 16, as logs. The last noun is "no object", which stands for the existence term."""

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
    """The marginals are over verb and noun, with each verb at its best onset."""

    onset: int
    verb: int
    noun: int
    joint_probability: float
    verb_marginal: Array
    noun_marginal: Array


def decode(scores: Scores, clamps: Clamps) -> Decoded | None:
    """Eq. 16, exactly: given the verb, noun and onset are independent. None when the feasible set is empty."""
    by_onset = scores.verb_onset + _clamped(np.zeros(scores.verb_onset.shape[1]), clamps.onset)
    verbs = _clamped(scores.verb, clamps.verb) + by_onset.max(axis=1)
    joint = scores.verb_noun + _clamped(scores.noun, clamps.noun) + verbs[:, None]
    verb, noun = divmod(int(joint.argmax()), joint.shape[1])
    if not np.isfinite(joint[verb, noun]):
        return None
    shares = np.exp(joint - joint[verb, noun], dtype=np.float32)
    shares /= shares.sum()
    onset = int(by_onset[verb].argmax())
    return Decoded(onset, verb, noun, float(shares[verb, noun]), shares.sum(axis=1), shares.sum(axis=0))


def _clamped(scores: Array, index: int | None) -> Array:
    return scores if index is None else np.where(np.arange(len(scores)) == index, 0.0, -np.inf)

"""Scores for where in an event the onset falls. Positions are shares of the event."""

import numpy as np

from hoi_models.events.hop import OnsetPrior
from hoi_models.geometry import Array

POSITIONS = np.arange(40) / 40
VERB_SPREAD = 0.2
TOLERANCE_SECONDS = 0.2


def nearest_position(position: float) -> int:
    return int(np.abs(POSITIONS - position).argmin())


def bell(mean: Array | float, spread: Array | float) -> Array:
    """A Gaussian over POSITIONS that sums to one, for each mean."""
    weights = np.exp(-0.5 * np.square((POSITIONS - np.asarray(mean)[..., None]) / np.asarray(spread)[..., None])) + 1e-3
    return weights / weights.sum(axis=-1, keepdims=True)


def prior_probabilities(prior: OnsetPrior | None) -> Array:
    """HOP's band, trusted as far as it is reliable. An abstention leaves the timeline alone to decide."""
    flat = np.full(len(POSITIONS), 1 / len(POSITIONS))
    if prior is None:
        return flat
    spread = max((prior.band[1] - prior.band[0]) / 2, 0.03)
    return prior.reliability * bell(prior.position, spread) + (1 - prior.reliability) * flat


def onset_confidence(marginal: Array, chosen: int, seconds: float) -> float:
    """The probability that the onset is within the tolerance of the chosen position."""
    return float(marginal[np.abs(POSITIONS - POSITIONS[chosen]) * seconds <= TOLERANCE_SECONDS].sum())

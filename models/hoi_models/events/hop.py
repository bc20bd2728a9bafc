"""The Hand-guided Onset Prior (IMPACT-HOI section III-B), with its constants in seconds or shares of the event."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array
from hoi_models.ontology import Family

STILL = 0.28  # motion below this share of the event's range
SETTLE_SHARE = 0.18
MIN_TRACKED_SECONDS = 0.25
MIN_COVERAGE = 0.28
MIN_PURITY = 0.6
MIN_RELIABILITY = 0.55
UNSEEN_PENALTY = 0.06


class Template(NamedTuple):
    ratio: float
    search: float
    band: float
    kind_prior: tuple[float, float, float, float]  # boundary, peak, valley, start of a still run


TEMPLATES = {
    Family.BOUNDARY: Template(0.02, 0.14, 0.08, (0.98, 0.18, 0.62, 0.80)),
    Family.EARLY: Template(0.24, 0.18, 0.12, (0.42, 0.32, 0.96, 0.84)),
    Family.MID: Template(0.45, 0.22, 0.14, (0.18, 0.54, 0.94, 0.76)),
    Family.LATE: Template(0.66, 0.18, 0.12, (0.08, 0.38, 0.84, 0.92)),
}


@dataclass(frozen=True)
class HandWindow:
    """One hand during one event (eq. 4). `positions` are the samples' shares of the event, from 0 to below 1."""

    seconds: float
    positions: Array
    motion: Array
    seen: Array
    purity: float


@dataclass(frozen=True)
class OnsetPrior:
    """Eq. 11, in shares of the event."""

    position: float
    band: tuple[float, float]
    reliability: float


def onset_prior(window: HandWindow, template: Template, family_confidence: float) -> OnsetPrior | None:
    """Eqs. 6 to 11. None is an abstention."""
    coverage = float(window.seen.mean())
    if len(window.seen) < 3 or coverage * window.seconds < MIN_TRACKED_SECONDS:
        return None
    if coverage < MIN_COVERAGE or window.purity < MIN_PURITY:
        return None
    closeness = 1 - np.abs(window.positions - template.ratio) / template.search
    scores = _candidate_scores(window, template, closeness)
    by_sample = scores.max(axis=0)
    best = int(by_sample.argmax())
    if not np.isfinite(by_sample[best]):
        return None
    position = float(window.positions[best])
    nearby = np.abs(window.positions - position) <= template.band
    margin = by_sample[best] - by_sample[~nearby].max(initial=0.0)
    dominance = min(1.0, window.motion.max() / max(3 * window.motion.mean(), 1e-6))
    quality = 0.35 * coverage + 0.25 * window.purity + 0.20 * family_confidence + 0.20 * dominance
    reliability = (
        0.32 * quality
        + 0.24 * by_sample[best]
        + 0.16 * max(closeness[best], 0)
        + 0.14 * min(1.0, margin / 0.2)
        + 0.14 * window.seen[nearby].mean()
    )
    if reliability < MIN_RELIABILITY:
        return None
    support = window.positions[nearby & (by_sample > by_sample[best] - 0.1)]
    slack = template.band / 2
    return OnsetPrior(position, (max(support[0] - slack, 0), min(support[-1] + slack, 1)), float(reliability))


def _candidate_scores(window: HandWindow, template: Template, closeness: Array) -> Array:
    """Eqs. 7 and 8: (kinds, samples), minus infinity where a sample is no candidate of that kind."""
    count = len(window.motion)
    motion = (window.motion - window.motion.min()) / max(np.ptp(window.motion), 1e-6)
    still, at = motion <= STILL, np.arange(count)
    ahead = np.minimum(at + max(1, round(SETTLE_SHARE * count)) + 1, count)
    stills = np.concatenate([[0], still.cumsum()])
    settled = (stills[ahead] - stills[at]) / (ahead - at)
    run_length = (np.minimum.accumulate(np.where(still, count, at)[::-1])[::-1] - at) / count
    before, after = np.concatenate([motion[:1], motion[:-1]]), np.concatenate([motion[1:], motion[-1:]])
    approach = np.maximum.accumulate(motion)
    near, calm = np.maximum(closeness, 0), 1 - motion
    boundary, peak, valley, stable = template.kind_prior
    scores = np.array(
        [
            0.40 * boundary + 0.30 * (1 - window.positions / 0.14) + 0.20 * settled + 0.10 * calm,
            0.34 * peak + 0.26 * near + 0.22 * motion + 0.18 * settled,
            0.36 * valley + 0.24 * near + 0.22 * calm + 0.18 * (0.55 * approach + 0.45 * settled),
            0.34 * stable + 0.22 * near + 0.18 * calm + 0.16 * settled + 0.10 * run_length,
        ]
    )
    searched = (closeness >= 0) | ((template.ratio > 0.6) & (window.positions > template.ratio))
    kinds = [
        window.positions <= 0.14,
        (motion > before) & (motion >= after),
        (motion < before) & (motion <= after),
        still & (before > STILL),
    ]
    return np.where(np.array(kinds) & searched, scores - UNSEEN_PENALTY * ~window.seen, -np.inf)

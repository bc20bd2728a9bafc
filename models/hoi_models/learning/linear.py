"""The two learners: ridge regression on frozen features, and a softmax over candidates that share their weights."""

from dataclasses import dataclass

import numpy as np

from hoi_models.geometry import Array

RIDGE_PENALTY = 0.3  # as a share of the rows' mean square length


@dataclass(frozen=True, eq=False)
class Head:
    """Scores that are zero on average over the examples, so that a label without any is neither helped nor hurt."""

    centre: Array
    weights: Array

    def __call__(self, features: Array) -> Array:
        return (features - self.centre) @ self.weights


def fit_ridge(features: Array, targets: Array, trust: Array, scale: Array, penalty: float = RIDGE_PENALTY) -> Head:
    """`scale` divides each feature. It solves in the smaller of the two spaces, examples or features."""
    from scipy.linalg import solve

    centre, root = np.average(features, axis=0, weights=trust).astype(np.float32), np.sqrt(trust, dtype=np.float32)
    rows = (features - centre) / scale * root[:, None]
    wanted = (targets - np.average(targets, axis=0, weights=trust)).astype(np.float32) * root[:, None]
    is_wide = rows.shape[0] < rows.shape[1]
    gram = (rows @ rows.T if is_wide else rows.T @ rows).astype(float)
    gram[np.diag_indices_from(gram)] += penalty * max(np.trace(gram) / trust.sum(), 1e-6)
    solved = solve(gram, wanted if is_wide else rows.T @ wanted, assume_a="pos").astype(np.float32)
    return Head(centre, (rows.T @ solved if is_wide else solved) / scale[:, None].astype(np.float32))


def spreads(features: Array) -> Array:
    """Each feature's deviation, with a floor so that one that barely varied is not blown up."""
    deviations = features.std(axis=0)
    return np.maximum(deviations, 0.1 * deviations.mean() + 1e-6)


def main_directions(rows: Array, count: int) -> Array:
    """(count, features): the principal axes, and zeros where the rows have fewer."""
    _, spread, directions = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    directions = directions[:count][spread[:count] > 1e-4 * spread[0]]
    return np.pad(directions, ((0, count - len(directions)), (0, 0)))


@dataclass(frozen=True, eq=False)
class Choice:
    """One decision: the cues of each candidate, and the share of the truth that each has."""

    cues: Array
    truth: Array
    trust: float


def fit_softmax(choices: list[Choice], usual: Array, leeway: Array) -> Array:
    """The likeliest cue weights under a Gaussian prior around `usual`, by Newton's method."""
    if not choices:
        return usual
    counts = np.array([len(choice.truth) for choice in choices])
    starts = counts.cumsum() - counts
    cues = np.concatenate([choice.cues for choice in choices], dtype=np.float32)
    trust = np.array([choice.trust for choice in choices], np.float32)
    row_trust, precision = trust.repeat(counts), 1 / np.square(leeway)
    observed = (np.concatenate([choice.truth for choice in choices]) * row_trust).astype(np.float32) @ cues

    def loss(weights: Array) -> tuple[float, Array]:
        scores = cues @ weights.astype(np.float32)
        peaks = np.maximum.reduceat(scores, starts)
        masses = np.exp(scores - peaks.repeat(counts))
        totals = np.add.reduceat(masses, starts)
        fit = trust @ (peaks + np.log(totals)).astype(float) - observed @ weights
        return fit + 0.5 * precision @ np.square(weights - usual), masses / totals.repeat(counts)

    weights = usual.astype(float)
    current, shares = loss(weights)
    for _ in range(30):
        weighted = cues * shares[:, None]
        means = np.add.reduceat(weighted, starts)
        curvature = (weighted * row_trust[:, None]).T @ cues - (means * trust[:, None]).T @ means
        slope = trust @ means - observed + precision * (weights - usual)
        step = np.linalg.solve(curvature + np.diag(precision), slope)
        if step @ slope < 0.01:
            break
        while (tried := loss(weights - step))[0] > current and np.abs(step).max() > 1e-6:
            step /= 2
        weights, (current, shares) = weights - step, tried
    return weights

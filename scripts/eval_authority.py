"""The `safe_local` bound on long simulated streams: `python scripts/eval_authority.py DATA_DIR`.

The videos are IMPACT's executions with their real numbers of events. The model is simulated: 98% right on its
confident half and 60% on the rest.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hoi_models.control.guarantee import Outcome, safe_threshold
from hoi_models.control.policy import AUDIT_SHARE, DEFAULT_ERROR_LIMIT
from public_data import impact_lengths

RUNS = 200


@dataclass(frozen=True)
class Run:
    """For each video: the reviews before it, its fields, and those applied unasked with their errors."""

    reviews: np.ndarray
    fields: np.ndarray
    applied: np.ndarray
    errors: np.ndarray

    @property
    def error(self) -> float:
        return float(self.errors.sum() / max(self.applied.sum(), 1))


def simulate(
    seed: int, lengths: Sequence[int], sure_error: float = 0.02, clustering: float = 0.0, drop_at: int | None = None
) -> Run:
    """`clustering` is the share of videos that hold all the confident errors; from `drop_at` on, all is 60% right."""
    random, rows = np.random.default_rng(seed), []
    history: list[Outcome] = []
    for video, count in enumerate(random.permutation(lengths).tolist()):
        threshold = safe_threshold(history, DEFAULT_ERROR_LIMIT)
        error = (random.random() < clustering) * sure_error / clustering if clustering else sure_error
        scores = random.random(count).round(2)
        dropped = drop_at is not None and video >= drop_at
        wrong = random.random(count) < np.where((scores >= 0.5) & (not dropped), error, 0.4)
        applied = (scores >= (threshold or 2)) & (random.random(count) >= AUDIT_SHARE)
        rows.append((len(history), count, applied.sum(), (applied & wrong).sum()))
        history += [Outcome(video, *seen) for seen in zip(scores[~applied], ~wrong[~applied], strict=True)]
    return Run(*np.array(rows).T)


def summarise(title: str, runs: list[Run]) -> None:
    def share(low: int, high: float) -> float:
        late = [(run, (low <= run.reviews) & (run.reviews < high)) for run in runs]
        return float(sum(run.applied[at].sum() for run, at in late) / sum(run.fields[at].sum() for run, at in late))

    over = np.mean([run.error > DEFAULT_ERROR_LIMIT for run in runs])
    pooled = sum(run.errors.sum() for run in runs) / max(sum(run.applied.sum() for run in runs), 1)
    print(f"| {title} | {share(1000, 1200):.0%} | {share(1000, np.inf):.0%} | {pooled:.1%} | {over:.1%} |", flush=True)


def main(data: Path) -> None:
    lengths = impact_lengths(data)
    print("| Stream | Unasked at 1,000 reviews | From then on | Their error | Runs over the limit |")
    summarise("98% right", [simulate(seed, lengths) for seed in range(RUNS)])
    summarise("98%, errors in a fifth of the videos", [simulate(seed, lengths, clustering=0.2) for seed in range(RUNS)])
    summarise("94% right", [simulate(seed, lengths, 0.06) for seed in range(RUNS)])
    summarise("94%, errors in a fifth of the videos", [simulate(seed, lengths, 0.06, 0.2) for seed in range(RUNS)])
    half = len(lengths) // 2
    runs = [simulate(seed, lengths, drop_at=half) for seed in range(RUNS)]
    videos = [np.count_nonzero(run.applied[half:]) for run in runs if run.applied[half]]
    print(f"After a drop to 60%, withdrawn after {np.median(videos):.0f} videos (median), {max(videos)} at most")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Event scores. Predictions are matched one to one with references by temporal overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

from hoi_models.geometry import span_iou
from hoi_models.scene import Span


@dataclass(frozen=True)
class Tally:
    matched: int = 0
    predicted: int = 0
    reference: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.matched + other.matched, self.predicted + other.predicted, self.reference + other.reference)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.predicted + self.reference, 1)


def match_spans(predicted: Sequence[Span], reference: Sequence[Span], least_iou: float) -> dict[int, int]:
    """Index of prediction to index of reference, best overlaps first."""
    overlaps = [
        (span_iou(mine, theirs), i, j) for i, mine in enumerate(predicted) for j, theirs in enumerate(reference)
    ]
    matches: dict[int, int] = {}
    for _, i, j in sorted((entry for entry in overlaps if entry[0] >= least_iou), reverse=True):
        if i not in matches and j not in matches.values():
            matches[i] = j
    return matches


def tally_spans(predicted: Sequence[Span], reference: Sequence[Span], least_iou: float) -> Tally:
    return Tally(len(match_spans(predicted, reference, least_iou)), len(predicted), len(reference))

"""Relation detection and tagging, as ImageNet-VidVRD defines them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hoi_models.geometry import Array, areas, intersection

LEAST_OVERLAP = 0.5
RECALL_AT = (50, 100)
PRECISION_AT = (1, 5, 10)
WHOLE_PIXELS = np.array([0, 0, 1, 1])  # the last row and column of a box count too

Triplet = tuple[str, str, str]


class Instance(NamedTuple):
    """`boxes` is (2, frames, 4): the subject's and the object's from frame `first` on."""

    triplet: Triplet
    score: float
    first: int
    boxes: Array


def overlap(one: Instance, other: Instance) -> float:
    """The lesser of the subjects' and the objects' vIoU."""
    first = max(one.first, other.first)
    stop = max(first, min(each.first + each.boxes.shape[1] for each in (one, other)))
    shared = intersection(
        *(each.boxes[:, first - each.first : stop - each.first] + WHOLE_PIXELS for each in (one, other))
    )
    volumes = sum(areas(each.boxes + WHOLE_PIXELS).sum(axis=1) for each in (one, other))
    return float((shared.sum(axis=1) / (volumes - shared.sum(axis=1))).min())


def hits(predicted: Sequence[Instance], reference: Sequence[Instance]) -> Array:
    """In the order given, whether each prediction takes a reference of its triplet that is still free."""
    free: dict[Triplet, dict[int, Instance]] = defaultdict(dict)
    for at, instance in enumerate(reference):
        free[instance.triplet][at] = instance
    found = np.zeros(len(predicted), bool)
    for rank, guess in enumerate(predicted):
        overlaps = {at: overlap(guess, truth) for at, truth in free[guess.triplet].items()}
        if overlaps and overlaps[best := max(overlaps, key=overlaps.__getitem__)] >= LEAST_OVERLAP:
            found[rank] = True
            del free[guess.triplet][best]
    return found


def relation_scores(predicted: Sequence[Instance], reference: Sequence[Instance]) -> dict[str, list[float]]:
    """One video's part of each mean: a value for the video or, for recall, one for each reference."""
    if not reference:
        return {}
    predicted = sorted(predicted, key=lambda instance: -instance.score)
    found = hits(predicted, reference)
    precisions = np.maximum.accumulate((found.cumsum() / np.arange(1, len(found) + 1))[::-1])[::-1]
    rows = {"map": [float(precisions[found].sum() / len(reference))]}
    for count in RECALL_AT:
        rows[f"recall_at_{count}"] = (np.arange(len(reference)) < found[:count].sum()).astype(float).tolist()
    true = {instance.triplet for instance in reference}
    tags = [triplet in true for triplet in dict.fromkeys(instance.triplet for instance in predicted)]
    return rows | {f"precision_at_{count}": [float(np.mean(tags[:count] or 0))] for count in PRECISION_AT}

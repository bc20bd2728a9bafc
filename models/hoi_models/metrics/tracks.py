"""Track scores against reference boxes. Every track is an array of (frames, 4), NaN where it has no box."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hoi_models.geometry import Array, areas, intersection, iou


def volume_iou(one: Array, other: Array) -> float:
    """VidVRD's vIoU: summed intersection over summed union, across both whole tracks."""
    shared = np.nansum(intersection(one, other))
    return float(shared / max(np.nansum(areas(one)) + np.nansum(areas(other)) - shared, 1e-9))


def matched_tracks(predicted: list[Array], reference: list[Array], least: float = 0.5) -> int:
    """How many references have a prediction of their own with at least that vIoU."""
    good = np.array([[volume_iou(mine, theirs) >= least for mine in predicted] for theirs in reference])
    return int(good[linear_sum_assignment(good, maximize=True)].sum()) if good.size else 0


def identity_switches(predicted: list[Array], reference: list[Array], least: float = 0.5) -> int:
    """CLEAR MOT's count: how often a reference passes to another prediction, which keeps it while they overlap."""
    if not predicted or not reference:
        return 0
    switches = 0
    last: dict[int, int] = {}
    for overlaps in np.nan_to_num(iou(np.stack(reference, 1)[:, :, None], np.stack(predicted, 1)[:, None])):
        worth = np.where(overlaps >= least, overlaps, 0)
        for row, column in last.items():
            worth[row, column] += 10 * (worth[row, column] > 0)
        for row, column in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[row, column]:
                switches += last.get(row, column) != column
                last[row] = column
    return int(switches)

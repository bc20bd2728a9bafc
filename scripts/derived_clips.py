"""Videos made from real clips, for what the public data lacks: other cameras and other backgrounds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from hoi_backend.playable import write_pictures
from hoi_models.evidence import PersonSignal
from hoi_models.geometry import Array, singles
from hoi_models.video import Picture, probe, read_pictures

# Between joints of a skeleton, each with its thickness in torso lengths.
LIMBS = {(0, 0): 0.75, (0, 4): 0.3, (0, 5): 0.3, (4, 5): 0.45, (4, 12): 0.5, (5, 13): 0.5, (4, 13): 0.6, (5, 12): 0.6}
LIMBS |= dict.fromkeys([(4, 6), (6, 8), (8, 10), (5, 7), (7, 9), (9, 11)], 0.35)
LIMBS |= dict.fromkeys([(12, 14), (14, 16), (13, 15), (15, 17)], 0.5)


def _repainted(source: Path, paint: Callable[[Picture], Array], target: Path) -> Path:
    write_pictures((Picture(old.t, paint(old)) for old in read_pictures(source)), probe(source).fps, target, loss=16)
    return target


def other_view(source: Path, target: Path, number: int) -> Path:
    """As from a camera that is further to one side, with other optics. The second is also a mirror image."""
    video, side = probe(source), (-1) ** number
    size = singles([video.width, video.height])
    corners = singles([[0, 0], [1, 0], [1, 1], [0, 1]])
    moved = corners * [0.8, 1] + [0.1, 0] + side * 0.08 * singles([[0, 1], [0, -1], [0, 1], [0, -1]])
    warp = cv2.getPerspectiveTransform(corners * size, singles(moved * size))

    def seen(picture: Picture) -> Array:
        tinted = (picture.rgb * (1 + side * singles([0.08, 0, -0.08]))).clip(0, 255).astype(np.uint8)
        return cv2.warpPerspective(tinted, warp, (video.width, video.height))[:, ::side]

    return _repainted(source, seen, target)


def in_other_room(source: Path, person: PersonSignal, room: Array, target: Path) -> Path:
    """All but a stick figure around the skeleton is replaced. It does not use the mask that portraits are cut by."""

    def pasted(picture: Picture) -> Array:
        kept, at_its_time = (
            np.zeros(picture.rgb.shape[:2], np.uint8),
            partial(np.interp, picture.t, person.skeleton_times),
        )
        joints = np.apply_along_axis(at_its_time, 0, person.skeletons)[:, :2]
        torso = np.linalg.norm(joints[[4, 5]].mean(axis=0) - joints[[12, 13]].mean(axis=0))
        for ends, thickness in LIMBS.items():
            cv2.line(kept, *joints[list(ends)].astype(int).tolist(), 1, max(1, round(thickness * torso)))
        return np.where(kept[..., None], picture.rgb, cv2.resize(room, kept.shape[::-1]))

    return _repainted(source, pasted, target)

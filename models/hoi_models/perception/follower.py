"""Following one box forwards and backwards through a video, whatever is in it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from hoi_models.evidence import Evidence
from hoi_models.geometry import (
    Array,
    box_around,
    boxes_at,
    centres,
    clip_boxes,
    iou,
    share_inside,
    singles,
    sizes,
    sparse_keyframes,
)
from hoi_models.progress import OnProgress
from hoi_models.scene import Keyframe
from hoi_models.video import read_pictures

RATE, SIDE = 15.0, 480
REACH_SECONDS = 300.0  # each way
GRID = np.stack(np.meshgrid(*[np.linspace(-0.38, 0.38, 9)] * 2), axis=-1).reshape(-1, 2)
MAX_ROUND_TRIP = 1.5  # pixels by which a point may miss its start when it is followed there and back
FEWEST_POINTS = 8
TEMPLATE_SIDE = 40
SAME_LOOK, FOUND_AGAIN = 0.7, 0.8  # correlations with the drawn box's pixels
SNAP_IOU, SNAP_PULL = 0.55, 0.3
MIN_SHARE_IN_VIEW = 0.3
MAX_LOST_SECONDS = 1.0


def follow(path: Path, evidence: Evidence, drawn: Keyframe, on_progress: OnProgress) -> tuple[Keyframe, ...]:
    """The drawn box is among the keyframes, unchanged."""
    times, packed = [], []
    for picture in read_pictures(path, RATE, SIDE, also_at=drawn.t):
        if picture.t > drawn.t + REACH_SECONDS:
            break
        if picture.t >= drawn.t - REACH_SECONDS:  # as JPEG, since the way back needs them all again
            times.append(picture.t)
            packed.append(cv2.imencode(".jpg", picture.rgb, [cv2.IMWRITE_JPEG_QUALITY, 92])[1])
        if round(picture.t * RATE) % (2 * RATE) == 0:
            on_progress(picture.t / evidence.video.duration)
    if not times:
        return (drawn,)
    moments, scale = np.array(times), picture.rgb.shape[1] / evidence.video.width
    at = int(np.abs(moments - drawn.t).argmin())
    guides = scale * np.array([boxes_at(track.keyframes, moments) for track in evidence.tracks if track.label]).reshape(
        -1, len(times), 4
    )

    def one_way(steps: range) -> list[Array]:
        pictures = ((cv2.imdecode(packed[step], cv2.IMREAD_COLOR), guides[:, step]) for step in steps)
        return list(_walk(pictures, scale * np.array(drawn.xyxy)))

    boxes = np.array([*one_way(range(at, -1, -1))[:0:-1], *one_way(range(at, len(times)))]) / scale
    boxes, moments[at] = clip_boxes(boxes, evidence.video.width, evidence.video.height), drawn.t
    before, after = (
        sparse_keyframes(moments[: at + 1], boxes[: at + 1], 0.06),
        sparse_keyframes(moments[at:], boxes[at:], 0.06),
    )
    return (*before[:-1], after[0]._replace(t=drawn.t, xyxy=drawn.xyxy), *after[1:])


def _walk(pictures: Iterable[tuple[Array, Array]], box: Array) -> Iterator[Array]:
    """Optical flow carries the box. Its first look and the detector's tracks correct the drift. NaN while lost."""
    (first, _), lost = next(pictures := iter(pictures)), 0
    previous, template = cv2.cvtColor(first, cv2.COLOR_RGB2GRAY), _Template(first, box)
    view = np.array([0, 0, *first.shape[1::-1]])
    yield box
    for picture, guides in pictures:
        grey, is_gone = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), lost > MAX_LOST_SECONDS * RATE
        carried = None if is_gone else _carried(previous, grey, box)
        box, previous = box if carried is None else carried, grey
        match, likeness = template.search(picture, box, view if is_gone else box_around(centres(box), 1.6 * sizes(box)))
        overlaps = np.nan_to_num(iou(guides, box)) * (not is_gone)
        is_guided, is_matched = overlaps.max(initial=0) > SNAP_IOU, likeness > (FOUND_AGAIN if is_gone else SAME_LOOK)
        if is_matched:
            box = match if carried is None else box + (likeness - SAME_LOOK) / (1 - SAME_LOOK) * (match - box)
        if is_guided and likeness < 0.9:
            box = box + SNAP_PULL * (guides[overlaps.argmax()] - box)
        lost = 0 if carried is not None or is_matched or is_guided else lost + 1
        if share_inside(box, view) < MIN_SHARE_IN_VIEW:
            lost = round(2 * MAX_LOST_SECONDS * RATE)
        yield box if lost <= 2 else np.full(4, np.nan)


def _carried(before: Array, after: Array, box: Array) -> Array | None:
    """Median flow: the middle shift and growth of the points that can be followed there and back."""
    points = singles(centres(box) + GRID * sizes(box))
    moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, None, winSize=(15, 15), maxLevel=3)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(after, before, moved, None, winSize=(15, 15), maxLevel=3)
    good = (found & found_back)[:, 0].astype(bool) & (np.hypot(*(back - points).T) < MAX_ROUND_TRIP)
    if good.sum() < FEWEST_POINTS:
        return None
    points, moved = points[good], moved[good]
    apart, now_apart = (np.hypot(*(own - np.roll(own, len(own) // 3, axis=0)).T) for own in (points, moved))
    growth = np.clip(np.median((now_apart + 1e-3) / (apart + 1e-3)), 0.9, 1.1)
    return box_around(np.median(moved + growth * (centres(box) - points), axis=0), growth * sizes(box))


class _Template:
    def __init__(self, picture: Array, box: Array) -> None:
        self._shape = np.maximum(np.round(sizes(box) * TEMPLATE_SIDE / max(sizes(box).max(), 1)), 6)
        self._pixels = self._cut(picture, box[:2], sizes(box) / self._shape, self._shape)

    def search(self, picture: Array, box: Array, area: Array) -> tuple[Array, float]:
        """The best place in the area for a box of that size, and its correlation."""
        step = np.maximum(sizes(box) / self._shape, sizes(area).max() / SIDE)
        window = self._cut(picture, area[:2], step, np.maximum(np.round(sizes(area) / step), self._shape))
        _, best, _, place = cv2.minMaxLoc(cv2.matchTemplate(window, self._pixels, cv2.TM_CCOEFF_NORMED))
        corner = area[:2] + step * place
        return np.concatenate([corner, corner + sizes(box)]), best if self._pixels.std(axis=(0, 1)).max() > 4 else 0.0

    @staticmethod
    def _cut(picture: Array, corner: Array, step: Array, shape: Array) -> Array:
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, shape.astype(int).tolist()
        return cv2.warpAffine(
            picture, np.column_stack([np.diag(step), corner]), size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )

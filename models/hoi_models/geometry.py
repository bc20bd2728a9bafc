"""Boxes (xyxy, on the last axis), spans and keyframes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hoi_models.scene import Keyframe, Span

Array = NDArray[Any]


def singles(values: Any) -> Array:
    """In single precision, which halves the time of a large product."""
    return np.asarray(values, np.float32)


def sizes(boxes: Array) -> Array:
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def areas(boxes: Array) -> Array:
    size = sizes(boxes)
    return size[..., 0] * size[..., 1]


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_around(centre: Array, size: Array | float) -> Array:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def clip_boxes(boxes: Array, width: float, height: float) -> Array:
    return np.clip(boxes, 0, [width, height, width, height])


def intersection(a: Array, b: Array) -> Array:
    size = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    return size[..., 0] * size[..., 1]


def iou(a: Array, b: Array) -> Array:
    shared = intersection(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)


def share_inside(inner: Array, outer: Array) -> Array:
    return intersection(inner, outer) / np.maximum(areas(inner), 1e-9)


def gap_between(a: Array, b: Array) -> Array:
    """Distance between the nearest edges; 0 where the boxes touch."""
    apart = np.maximum(np.maximum(a[..., :2] - b[..., 2:], b[..., :2] - a[..., 2:]), 0)
    return np.hypot(apart[..., 0], apart[..., 1])


def span_overlap(a: Span, b: Span) -> float:
    return max(0.0, min(a[1], b[1]) - max(a[0], b[0]))


def span_iou(a: Span, b: Span) -> float:
    """IMPACT-HOI eq. 23."""
    return span_overlap(a, b) / max(max(a[1], b[1]) - min(a[0], b[0]), 1e-9)


def span_cover(a: Span, b: Span) -> float:
    """The share of the shorter span that the other covers."""
    return span_overlap(a, b) / max(min(a[1] - a[0], b[1] - b[0]), 1e-9)


def joined_spans(spans: Sequence[Span]) -> list[Span]:
    """The same time as sorted spans that neither overlap nor touch."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + 1e-3:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined


def runs(mask: Array) -> list[tuple[int, int]]:
    """Half-open index ranges in which `mask` is true."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def bridged_runs(mask: Array, longest_gap: int) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, stop in runs(mask):
        if joined and first - joined[-1][1] <= longest_gap:
            first = joined.pop()[0]
        joined.append((first, stop))
    return joined


def interpolate(times: Array, known_times: Array, values: Array) -> Array:
    return np.stack([np.interp(times, known_times, column) for column in values.T], axis=-1)


def boxes_at(keyframes: Sequence[Keyframe], times: Array) -> Array:
    """(len(times), 4) boxes, NaN where the track is not visible."""
    if not keyframes:
        return np.full((len(times), 4), np.nan)
    slack = 1e-3
    known = np.array([keyframe.t for keyframe in keyframes])
    boxes = interpolate(times, known, np.array([keyframe.xyxy for keyframe in keyframes]))
    previous = np.searchsorted(known, times + slack, side="right") - 1
    ends = np.array([keyframe.gap_after for keyframe in keyframes[:-1]] + [True])
    boxes[(previous < 0) | (ends[previous] & (times > known[previous] + slack))] = np.nan
    return boxes


def sparse_keyframes(times: Array, boxes: Array, tolerance: float = 0.12) -> tuple[Keyframe, ...]:
    """The few keyframes that give each edge to within `tolerance` of the box's size (Douglas-Peucker).

    Rows of NaN are gaps.
    """
    keyframes: list[Keyframe] = []
    allowed = tolerance * np.maximum(np.sqrt(areas(boxes)), 8)[:, None]
    for first, stop in runs(~np.isnan(boxes[:, 0])):
        kept, pending = {first, stop - 1}, [(first, stop - 1)]
        while pending:
            low, high = pending.pop()
            line = interpolate(times[low:high], times[[low, high]], boxes[[low, high]])
            error = (np.abs(line - boxes[low:high]) / allowed[low:high]).max(axis=1)
            if len(error) and error.max() > 1:
                worst = low + int(error.argmax())
                kept.add(worst)
                pending += [(low, worst), (worst, high)]
        for index in sorted(kept):
            x0, y0, x1, y1 = (round(float(edge), 1) for edge in boxes[index])
            keyframes.append(Keyframe(round(float(times[index]), 4), (x0, y0, x1, y1), index == stop - 1))
    if keyframes:
        keyframes[-1] = keyframes[-1]._replace(gap_after=False)
    return tuple(keyframes)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def sigmoid(scores: Array | float) -> Array:
    return 0.5 * (1 + np.tanh(np.asarray(scores) / 2))


def smooth(values: Array, width: int) -> Array:
    """A centred moving mean over about `width` values, with the ends repeated."""
    half = width // 2
    return np.convolve(np.pad(values, half, mode="edge"), np.full(2 * half + 1, 1 / (2 * half + 1)), mode="valid")


def log_softmax(scores: Array) -> Array:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

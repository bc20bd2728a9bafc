"""What a person looks like, from their own pixels alone: the background is cut away before anything is measured."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from hoi_models.geometry import Array
from hoi_models.perception.hand_nets import Body

PORTRAIT_SIZE = (126, 224)  # whole patches of DINOv2
GREY = 128
MIN_PIXELS = 200
MIN_TORSO = 30.0
# Along the spine, in torso lengths from the shoulders: head, chest, waist, thighs, and the rest.
BANDS = (-0.1, 0.5, 1.0, 1.8)
COLOUR_BINS = (6, 7, 7)
BRIGHTEST, MAX_GAIN, DIMMEST_MEDIAN, MIN_GAMMA = 235, 3.0, 0.35, 0.5


class Cutout(NamedTuple):
    picture: Array
    mask: Array
    colours: Array


def cut_out(body: Body) -> Cutout | None:
    """None when hardly anything of the person shows."""
    rows, columns = np.nonzero(body.mask > 0.5)
    if len(rows) < MIN_PIXELS:
        return None
    lit = _exposed_for(body.crop, body.crop[rows, columns])
    opacity = np.clip((body.mask - 0.3) / 0.4, 0, 1)[..., None]
    alone = (lit * opacity + GREY * (1 - opacity)).astype(np.uint8)
    height = 1.05 * max(np.ptp(rows), np.ptp(columns))
    size = np.array([max(1.05 * np.ptp(columns), height / 2), height])
    middle = np.array([columns.min() + columns.max(), rows.min() + rows.max()]) / 2
    framing = np.column_stack([np.diag(size / PORTRAIT_SIZE), middle - size / 2])
    picture, mask = (
        cv2.warpAffine(image, framing, PORTRAIT_SIZE, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderValue=border)
        for image, border in ((alone, (GREY,) * 3), (body.mask, 0))
    )
    return Cutout(picture, mask.clip(0, 1), _colours(body, lit))


def _exposed_for(picture: Array, own: Array) -> Array:
    """Set by the person's pixels, so that the room's brightness plays no part."""
    gain = np.clip(BRIGHTEST / max(np.percentile(own.max(axis=1), 97), 1), 1, MAX_GAIN)
    gamma = max(np.log(DIMMEST_MEDIAN) / np.log(np.clip(np.median(own) * gain / 255, 0.02, DIMMEST_MEDIAN)), MIN_GAMMA)
    return cv2.LUT(picture, np.round(255 * np.minimum(np.arange(256) * gain / 255, 1) ** gamma).astype(np.uint8))


def _colours(body: Body, picture: Array) -> Array:
    """The root of a Lab histogram for each band of the body. Bins are finest near grey, where most clothes are."""
    rows, columns = np.nonzero(body.mask > 0.6)
    shoulders, hips = body.crop_joints[[11, 12]].mean(axis=0), body.crop_joints[[23, 24]].mean(axis=0)
    spine = hips - shoulders
    along = (np.column_stack([columns, rows]) - shoulders) @ spine / max(spine @ spine, MIN_TORSO**2)
    lab = cv2.cvtColor(picture, cv2.COLOR_RGB2LAB)[rows, columns].astype(np.float32)
    places = np.column_stack([np.digitize(along, BANDS), lab[:, 0], np.arcsinh((lab[:, 1:] - 128) / 6).clip(-2.9, 2.9)])
    ranges = (0, len(BANDS) + 1), (0, 256), (-3, 3), (-3, 3)
    counts = gaussian_filter(np.histogramdd(places, (len(BANDS) + 1, *COLOUR_BINS), ranges)[0], (0, 0.6, 0.6, 0.6))
    return np.sqrt(counts / np.maximum(counts.sum(axis=(1, 2, 3), keepdims=True), MIN_PIXELS / 4)).ravel()

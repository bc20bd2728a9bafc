"""Evening out dim or tinted light, in which hands are missed and things are misnamed by colour."""

import cv2
import numpy as np

from hoi_models.geometry import Array

WHITE = 245
MAX_GAIN = 2.5
DIMMEST_MEDIAN = 0.35
MIN_GAMMA = 0.55
DARK_LEVEL = 56


def visible(image: Array) -> Array:
    """For the detectors, which are at their best on pictures as they come unless those are dark."""
    return well_lit(image) if np.median(image[::8, ::8].mean(axis=-1)) < DARK_LEVEL else image


def well_lit(image: Array) -> Array:
    """The brightest parts become white, and a picture that is still dark has its shadows lifted."""
    pixels = image[::8, ::8].reshape(-1, 3)
    gains = np.clip(WHITE / np.maximum(np.percentile(pixels, 99.5, axis=0), 1), 1, MAX_GAIN)
    median = np.clip(np.median(pixels @ gains) / (3 * 255), 0.01, DIMMEST_MEDIAN)
    gamma = max(np.log(DIMMEST_MEDIAN) / np.log(median), MIN_GAMMA)
    levels = np.minimum(np.arange(256)[:, None, None] * gains / 255, 1) ** gamma
    return cv2.LUT(image, np.round(255 * levels).astype(np.uint8))

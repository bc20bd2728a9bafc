"""Telling that nothing has moved, as before a fixed camera, so that the detector's last answer still holds."""

import cv2

from hoi_models.geometry import Array

CELLS = (96, 54)
MAX_CHANGE = 8  # in the mean of any cell: over a camera's noise, and under what a fingertip makes


class Stillness:
    def __init__(self) -> None:
        self._known: Array | None = None

    def is_new(self, picture: Array) -> bool:
        """Against the last picture that was new, so that a slow change adds up."""
        cells = cv2.resize(picture, CELLS, interpolation=cv2.INTER_AREA)
        if self._known is not None and cv2.norm(cells, self._known, cv2.NORM_INF) <= MAX_CHANGE:
            return False
        self._known = cells
        return True

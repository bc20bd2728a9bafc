"""One drawn box, followed through a video."""

from dataclasses import replace

import cv2
import numpy as np

import synthetic
from clips import H264, ffmpeg
from hoi_models.geometry import boxes_at, iou
from hoi_models.perception.follower import follow
from hoi_models.scene import Keyframe
from hoi_models.video import probe


def place(index):
    """It crosses the picture, grows, and leaves on the right."""
    x, side = 20 + 4 * index, 40 + index // 4
    return np.array([x, 70 + round(30 * np.sin(index / 9)), x + side, 70 + round(30 * np.sin(index / 9)) + side])


def test_a_thing_of_no_class_is_followed_both_ways_until_it_leaves(tmp_path):
    random = np.random.default_rng(0)
    room, thing = (
        cv2.resize(random.integers(256, size=(n, n, 3), dtype=np.uint8), (480, 240), interpolation=cv2.INTER_CUBIC)
        for n in (20, 6)
    )
    pictures = np.repeat(room[None], 100, axis=0)
    for index, picture in enumerate(pictures):
        x0, y0, x1, y1 = place(index)
        picture[y0:y1, x0:x1] = cv2.resize(thing, (x1 - x0, y1 - y0))
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "320x240", "-r", "30", "-i", "-"]
    ffmpeg(*raw, *H264, path := tmp_path / "moving.mp4", input=pictures[:, :, :320].tobytes())
    drawn = Keyframe(round(31 / 30, 4), tuple(map(float, place(31))))
    keyframes = follow(path, replace(synthetic.evidence(), video=probe(path), tracks=()), drawn, lambda share: None)
    boxes = boxes_at(keyframes, np.arange(100) / 30)
    assert drawn in keyframes
    assert iou(boxes[:60], np.array([place(index) for index in range(60)])).min() > 0.7
    assert np.isnan(boxes[80:]).all()

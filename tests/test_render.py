"""`hoi render`, judged by the pixels that it writes."""

import json

import numpy as np
import pytest
from PIL import Image, ImageColor

from clips import index_of, square, write_clip
from fake_client import hoi
from hoi_backend.render.canvas import COLOURS, INK
from hoi_models.video import read_pictures


def columns_with(picture, colour, tolerance=45):
    near = np.abs(picture.astype(int) - ImageColor.getrgb(colour)).max(axis=-1) < tolerance
    return np.flatnonzero(near.any(axis=0))


@pytest.fixture
def scene(tmp_path):
    boxes = [{"t": at / 10, "xyxy": square(at), "gap_after": at == 9} for at in (*range(10), *range(14, 20))]
    content = {
        "video": write_clip(tmp_path / "clip.mp4", rate="10", count=20).name,
        "tracks": [{"id": "O1", "category": "cup", "boxes": boxes}],
        "events": [{"hand": "left", "start": 0.5, "onset": 0.75, "end": 1.5, "verb": "take", "noun": "$cup"}],
        "captions": [{"start": 1, "end": 1.4, "text": "Ada takes\nthe cup."}],
    }
    (tmp_path / "clip.json").write_text(json.dumps(content))
    return tmp_path / "clip.json"


def test_boxes_and_captions_are_on_their_pictures(scene, tmp_path):
    assert hoi("render", "--scene", scene, "-o", tmp_path / "out.mp4").exit_code == 0
    pictures = list(read_pictures(tmp_path / "out.mp4"))
    assert [(picture.t, index_of(picture.rgb[:360])) for picture in pictures] == [(at / 10, at) for at in range(20)]
    for at, picture in enumerate(pictures):
        outline, in_gap = columns_with(picture.rgb[230:250], COLOURS["object"], 60), 10 <= at < 14
        assert not len(outline) if in_gap else outline[[0, -1]] == pytest.approx(2 * np.array(square(at))[::2], abs=3)
        assert bool(len(columns_with(picture.rgb[330:355], INK))) == in_gap


def test_the_timeline_has_the_onset_within_its_bar(scene, tmp_path):
    hoi("render", "--scene", scene, "-o", tmp_path / "out.png")
    picture = np.array(Image.open(tmp_path / "out.png"))
    (start, end), onset = columns_with(picture[7:8], COLOURS["left hand"])[[0, -1]], columns_with(picture[2:5], INK)
    assert (onset.mean() - start) / (end - start) == pytest.approx(0.25, abs=0.01)
    assert not (tmp_path / "out.mp4").exists()


def test_the_source_is_never_replaced(scene, tmp_path):
    before = set(tmp_path.iterdir()), (tmp_path / "clip.mp4").read_bytes()
    assert hoi("render", "--scene", scene, "-o", tmp_path / "clip.mp4").exception.cause == "output_exists"
    assert (set(tmp_path.iterdir()), (tmp_path / "clip.mp4").read_bytes()) == before

"""The command line and the real backbones on a real video."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
import torch

from hoi_backend.analyst import Analyst
from hoi_backend.offline import Predictor
from hoi_backend.ontologies import load_ontology
from hoi_backend.settings import Settings
from hoi_models.geometry import boxes_at, iou
from hoi_models.scene import Scene
from hoi_models.scene_file import read_scene
from hoi_models.video import read_pictures
from local_services import HOI

FLASK_AT_4_SECONDS = np.array([268, 80, 487, 345])


def hoi(*arguments):
    return subprocess.run([*HOI, *map(str, arguments)], capture_output=True, text=True, check=False)


def assert_fits_the_cup_video(scene):
    tracks = {track.id: track for track in scene.tracks}
    assert [track.hand.value for track in scene.tracks if track.role == "hand"] == ["right"]
    assert {event.hand.value for event in scene.events} == {"right"}
    assert {event.noun.value for event in scene.events} <= {"flask", "cup", "bottle"}
    held = tracks[scene.events[0].object.value]
    assert iou(boxes_at(held.boxes.value, np.array([4.0]))[0], FLASK_AT_4_SECONDS) > 0.6
    assert ("P1", "hold", held.id) in [(r.subject.value, r.predicate.value, r.object.value) for r in scene.relations]
    assert scene.events[0].noun.value in scene.captions[0].text.value


def test_predict_drafts_a_video_and_a_bad_file_fails_alone(cup, tmp_path):
    shutil.copy(cup, tmp_path / "CUP.MP4")
    (tmp_path / "empty.mp4").touch()
    run = hoi("predict", tmp_path, "-o", tmp_path / "out")
    assert (run.returncode, "1 written" in run.stdout, "empty.mp4: empty_file" in run.stderr) == (1, True, True)
    assert_fits_the_cup_video(read_scene(tmp_path / "out/CUP.json"))


def test_predict_completes_a_partial_scene_in_both_formats(cup, tmp_path):
    (tmp_path / "cup.json").write_text('{"events": [{"id": "mine", "start": 1, "end": 3, "verb": "wave"}]}')
    assert hoi("predict", cup, "--scenes", tmp_path, "-o", tmp_path / "scene").returncode == 0
    event = json.loads((tmp_path / "scene/cup.json").read_text())["events"][0]
    assert [event[key] for key in ("id", "verb", "noun", "hand")] == ["mine", "wave", None, "right"]
    assert hoi("predict", cup, "--scenes", tmp_path, "-o", tmp_path / "ls", "--format", "label-studio").returncode == 0
    results = json.loads((tmp_path / "ls/cup.json").read_text())["predictions"][0]["result"]
    assert next(r["value"]["ranges"] for r in results if r["id"] == "mine") == [{"start": 28, "end": 81}]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_drafts_the_same_things(cup, tmp_path):
    predictor = Predictor(Analyst(Settings(home=tmp_path, device="cuda")))
    assert_fits_the_cup_video(predictor.predict(cup, load_ontology("everyday"), Scene()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["config", "--ontology", "garage"], "neither a file nor a preset"),
        (["init"], "set LABEL_STUDIO_URL"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    run = hoi(*arguments)
    assert (run.returncode, len(run.stderr.splitlines()), message in run.stderr) == (1, 1, True)


def test_the_gallery_names_a_person_in_another_clip_and_from_a_photo(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOI_HOME", str(tmp_path / "home"))
    enrolled, same, other = (
        data / f"florence3d/videos/actor0{name}.mp4" for name in ("1_cat1_id01", "1_cat1_id02", "2_cat1_id01")
    )
    cv2.imwrite(tmp_path / "photo.JPG", next(read_pictures(enrolled)).rgb[..., ::-1])
    assert hoi("gallery", "add", "Zoë", enrolled, tmp_path / "photo.JPG").returncode == 0
    assert hoi("gallery", "rename", "zoë", "李小龙").returncode == 0
    assert hoi("gallery", "list").stdout == "李小龙\t2\n"
    assert hoi("predict", same, other, "-o", tmp_path).returncode == 0
    assert [
        "李小龙" in read_scene(tmp_path / f"{path.stem}.json").captions[0].text.value for path in (same, other)
    ] == [True, False]
    assert (hoi("gallery", "remove", "李小龙").returncode, hoi("gallery", "list").stdout) == (0, "")

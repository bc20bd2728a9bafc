"""`hoi train` and `hoi evaluate` on scene files that have tracks and no video."""

import json

import pytest
from typer.testing import CliRunner

import pairs
import synthetic
from hoi_backend.analyst import Analyst
from hoi_backend.cli.app import app


def reach(number):
    """A hand comes from the left or from above, and stops on a thing at a time that varies."""
    arrives, verb = 0.8 + 0.2 * (number % 7), ("push", "Tap")[number % 2]
    start, end = ([0, 200, 60, 260], [300, 0, 360, 60])[number % 2], [300, 200, 360, 260]
    hand = [{"t": 0, "xyxy": start}, {"t": arrives, "xyxy": end}, {"t": 4, "xyxy": end}]
    thing = [{"t": t, "xyxy": [340, 240, 400, 300]} for t in (0, 4)]
    return {
        "tracks": [{"category": "hand", "boxes": hand}, {"category": "button", "boxes": thing}],
        "events": [{"start": 0, "onset": arrives, "end": 4, "verb": verb.lower() if number > 15 else verb}],
    }


def hoi(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def folders(tmp_path):
    for number in range(20):
        (folder := tmp_path / ("train" if number < 14 else "test")).mkdir(exist_ok=True)
        (folder / f"{number}.json").write_text(json.dumps(reach(number)))
    return tmp_path / "train", tmp_path / "test"


def test_a_trained_model_beats_the_cold_start_on_other_scenes(folders, tmp_path):
    assert "14 events in 14 videos" in hoi("train", "--scenes", folders[0], "-o", tmp_path / "model").stdout
    run = hoi("evaluate", "--scenes", folders[1], "--model", tmp_path / "model", "--json")
    cold, trained = (report["spans given"] for report in json.loads(run.stdout).values())
    assert (trained["verb"]["mean"], trained["verb"]["count"], trained["onset"]["mean"], run.stderr) == (1, 6, 1, "")
    assert trained["onset_error_seconds"]["mean"] < cold["onset_error_seconds"]["mean"] / 2
    assert "trained on 14 of these" in hoi("evaluate", "--scenes", folders[0], "--model", tmp_path / "model").stderr


def test_without_a_model_every_scene_is_scored_by_the_others(folders):
    assert "zero_edit" in hoi("evaluate", "--scenes", folders[0]).stdout


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (reach(0) | {"video": "gone.mp4"}, [], "bad.json: the video 'gone.mp4'"),
        ({"events": reach(0)["events"]}, [], "bad.json: a scene without its video needs tracks"),
        ({"tracks": reach(0)["tracks"]}, [], "no scene file with a confirmed event, relation"),
        (reach(0), ["--ontology", "kitchen"], "it lacks 'push'"),
    ],
)
def test_a_scene_that_cannot_teach_says_why_and_no_model_is_written(tmp_path, content, options, message):
    (tmp_path / "bad.json").write_text(json.dumps(content))
    assert message in str(hoi("train", "--scenes", tmp_path, "-o", tmp_path / "model", *options).exception)
    assert not (tmp_path / "model").exists()


def test_relations_train_predict_and_score_on_tracks_without_a_video(tmp_path, monkeypatch):
    monkeypatch.setattr(Analyst, "_embedded", lambda self, _, phrases: synthetic.embed_texts(phrases))
    monkeypatch.setenv("HOI_HOME", str(tmp_path / "home"))
    for number in range(24):
        content = pairs.outing(number, calls=False) | {"video": f"{number}.mp4"}
        for folder, changes in (("train", {}),) if number < 20 else (("test", {}), ("open", {"relations": []})):
            (tmp_path / folder).mkdir(exist_ok=True)
            (tmp_path / folder / f"{number}.json").write_text(json.dumps(content | changes))
    run = hoi("train", "--scenes", tmp_path / "train", "-o", model := tmp_path / "model")
    assert ("60 relations in 20 videos" in run.stdout, "20 scenes were not found" in run.stderr) == (True, True)
    reports = json.loads(hoi("evaluate", "--scenes", tmp_path / "test", "--model", model, "--json").stdout)
    cold, trained = (report["relations, tracks given"]["map"]["mean"] for report in reports.values())
    assert cold < 0.1 < 0.9 < trained
    assert "4 written" in hoi("predict", "--scenes", tmp_path / "open", "--model", model, "-o", tmp_path / "out").stdout
    drafted = json.loads((tmp_path / "out/20.json").read_text())
    assert [track["id"] for track in drafted["tracks"]] == ["A", "B"]
    assert {relation["predicate"] for relation in drafted["relations"]} == {"trails", "leads", "walks"}

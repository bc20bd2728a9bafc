"""`hoi import`, to scene files and to a project, and back out again."""

import json
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from editor_model import Editor
from fake_client import FakeClient, hoi, measured, part
from hoi_backend.formats.clock import Clock
from hoi_backend.formats.encoder import timestamp
from hoi_backend.formats.vidvrd import scene_from_vidvrd
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.protocol import Labelling
from hoi_backend.labelstudio.responses import taught_scene
from hoi_backend.ontologies import load_ontology
from hoi_models.learning.lessons import trust_in
from hoi_models.scene_file import read_scene
from hoi_models.video import VideoInfo
from simulated_editor import CONFIG

TABLE = "video,start,end,hand,verb,noun\na.mp4,1.5,3,left,take,cup\nb.mp4,2,4.25,right,wave,no object\n"
SAME_TABLE = {
    "semicolons and decimal commas": TABLE.replace(",", ";").replace("1.5", "1,5").replace("4.25", "4,25"),
    "byte order mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "title and empty rows": "Our labels\n\n" + TABLE.replace("\nb", "\n,,,,,\nb"),
    "capitals and other names": TABLE.replace("video,start,end", "File Name,Start (s),STOP").replace("left", "L"),
    "clock times": TABLE.replace("1.5", "00:00:01.500").replace("4.25", "0:04.25"),
}
EPIC = (
    "narration_id,video_id,start_timestamp,stop_timestamp,start_frame,stop_frame,narration,verb,verb_class,noun\n"
    "P01_01_7,P01_01,00:00:01.56,00:00:02.45,93,147,now put the cup down,put-down,1,cup\n"
)


def vidvrd(**changes):
    def box(tid, left):
        return {"tid": tid, "bbox": {"xmin": left, "ymin": 7, "xmax": left + 51, "ymax": 93}, "generated": 0}

    frames = [[box(3, at % 37)] + [box(5, 300)] * (not 100 <= at < 130) for at in range(400)]
    things = [{"tid": 3, "category": "person"}, {"tid": 5, "category": "dog"}]
    relation = {"subject_tid": 3, "object_tid": 5, "predicate": "next to", "begin_fid": 345, "end_fid": 400}
    video = {"video_id": "a", "fps": 29, "frame_count": 400, "width": 1281, "height": 719, "trajectories": frames}
    return video | {"subject/objects": things, "relation_instances": [relation]} | changes


def impact():
    states = {"functional_contact_onset": {"status": "missing"}, "verb": {"status": "suggested", "source": "adapter"}}
    event = {"start_frame": 10, "contact_onset_frame": 20, "end_frame": 40, "verb": "take", "noun_object_id": 12}
    guessed = event | {"contact_onset_frame": 10, "annotation_state": {"field_state": states}}
    boxes = [{"frame": frame, "bbox": [1, 2, 30.5, 40]} for frame in (10, 11, 40)]
    return {
        "version": "HOI-1.0-ActionSeg",
        **{"video_id": "a", "video_path": "C:\\clips\\a.mp4", "fps": 30, "frame_size": [640, 360], "frame_count": 480},
        "object_library": {"12": {"label": "cup_1", "category": "cup"}},
        "tracks": {
            "T_LEFT_HAND": {"category": "left_hand", "object_id": None, "boxes": boxes},
            "T_OBJ_12": {"category": "cup_1", "object_id": 12, "boxes": boxes},
        },
        "hoi_events": {"left_hand": [event | {"links": {"target_track_id": "T_OBJ_12"}}], "right_hand": [guessed]},
    }


@pytest.fixture
def write(tmp_path):
    def written(content, name=None):
        path = tmp_path / (name or ("labels.csv" if isinstance(content, str) else "labels.json"))
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    return written


@pytest.fixture
def client(monkeypatch):
    return FakeClient(monkeypatch)


@pytest.fixture
def round_trip(client, tmp_path):
    def run(path, *options, name="a.json"):
        imported = hoi("import", path, "--project", 1)
        assert imported.exit_code == 0, imported.exception
        for annotation in (annotation for task in client.tasks.values() for annotation in task.annotations):
            annotation["result"] = Editor(annotation["result"]).save()
        assert hoi("export", "--project", 1, "-o", tmp_path / "back", *options).exit_code == 0
        return tmp_path / "back" / name

    return run


def facts(event):
    return event.span, event.hand.value, event.verb.value, event.noun.value


@pytest.mark.parametrize("text", [TABLE, *SAME_TABLE.values()], ids=["plain", *SAME_TABLE])
def test_a_table_means_the_same_however_it_was_saved(write, tmp_path, text):
    assert hoi("import", write(text), "-o", tmp_path / "out").exit_code == 0
    (take,), (wave,) = (read_scene(tmp_path / f"out/{name}.json").events for name in "ab")
    assert [facts(take), facts(wave)] == [((1.5, 3), "left", "take", "cup"), ((2, 4.25), "right", "wave", None)]
    assert wave.noun.locked
    assert load_ontology(str(tmp_path / "out/ontology.yaml")).valid.tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE + "c,5,4,left,take,cup\n", "line 4: it does not end after"),
        (TABLE + "c,soon,4,left,take,cup\n", "line 4: 'soon'"),
        (TABLE + 'c,1,"1,234",left,take,cup\n', "line 4: '1,234' may have a decimal comma"),
        (TABLE + "c,1,4,foot,take,cup\n", "line 4: the hand 'foot'"),
        (TABLE + ",1,4,left,take,cup\n", "line 4: it names no video"),
        (TABLE.replace("cup", '"cup'), "line 2 has a stray or unclosed quote"),
        (TABLE.replace("noun", "verb"), "two columns"),
        (TABLE + "c,1,900000,left,take,cup\n", "times are in seconds"),
        (TABLE.replace("start,end", "start_frame,end_frame"), "--frames"),
        (TABLE.splitlines()[0], "holds no labels"),
        (EPIC.replace("00:00:01.56", "00:01.6"), "line 2: the time '00:01.6'"),
        (vidvrd(**{"subject/objects": []}), "lacks [3, 5]"),
        (impact() | {"bbox_mode": "xywh"}, "bbox_mode"),
        (impact() | {"object_library": {}}, "lacks the noun_object_id 12"),
        ({"annotations": []}, "is not a scene file"),
    ],
    ids=range(15),
)
def test_a_bad_file_names_its_fault_and_nothing_is_imported(write, tmp_path, content, cause):
    good = write({"events": [{"start": 1, "end": 2}]}, "good.json")
    assert cause in str(hoi("import", good, write(content), "-o", tmp_path / "out").exception)
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("counting", "span"), [("0-inclusive", (1, 2.1)), ("0-exclusive", (1, 2)), ("1-inclusive", (0.9, 2))]
)
def test_a_table_in_frames_is_counted_as_the_user_says(write, tmp_path, counting, span):
    table = write("video,start_frame,end_frame,subject,predicate,object,caption\na,10,20,Ada,hold,cup,She holds it.\n")
    assert "frame rate" in str(hoi("import", table, "--frames", counting, "-o", tmp_path / "out").exception)
    hoi("import", table, "--frames", counting, "--fps", 10, "-o", tmp_path / "out")
    relation, caption = read_scene(tmp_path / "out/a.json")
    assert (relation.span, relation.object.value, caption.span, caption.text.value) == (
        span,
        "cup",
        span,
        "She holds it.",
    )


def test_a_vidvrd_annotation_is_a_scene_with_gaps():
    scene = scene_from_vidvrd(vidvrd(fps=25))
    assert (scene.duration, scene.labelled, scene.relations[0].span) == (16, (), (13.8, 16))
    assert [keyframe.t for keyframe in scene.tracks[1].boxes.value if keyframe.gap_after] == [3.96]


def test_vidvrd_keeps_its_frames_on_a_video_whose_rate_it_rounded(client, write, round_trip):
    task = client.add(1, CONFIG, measured("a.mp4", 29.97003, 400 / 29.97003, width=1281, height=719))
    back = json.loads(round_trip(write(vidvrd()), "--format", "vidvrd").read_text())
    assert Editor(task.annotations[0]["result"]).get("r1", "span") == (346, 400)
    for entry in (*back["subject/objects"], *back["relation_instances"]):
        assert set(entry.pop("provenance").values()) == {"typed"}
    assert back == vidvrd(fps=29.97003)


def test_impact_hoi_keeps_its_frames_states_and_links(client, write, round_trip):
    client.add(1, CONFIG, measured("a.mp4"))
    back = json.loads(round_trip(write(impact()), "--format", "impact-hoi").read_text())
    (left,), (right,) = back["hoi_events"].values()
    assert [(e["start_frame"], e["contact_onset_frame"], e["end_frame"]) for e in (left, right)] == [
        (10, 20, 40),
        (10, None, 40),
    ]
    assert [e["annotation_state"]["field_state"]["verb"]["status"] for e in (left, right)] == ["confirmed", "suggested"]
    assert back["object_library"][str(left["noun_object_id"])] == {"label": "cup_1", "category": "cup"}
    for track in ("T_LEFT_HAND", left["links"]["target_track_id"]):
        assert back["tracks"][track]["boxes"] == impact()["tracks"]["T_OBJ_12"]["boxes"]


def test_epic_kitchens_keeps_its_times_and_narration(client, write, round_trip):
    client.add(1, CONFIG, measured("P01_01.MP4", 59.94006))
    back = pd.read_csv(round_trip(write(EPIC), "--format", "epic-kitchens", "--extracted-at", 60, name="actions.csv"))
    given = pd.read_csv(write(EPIC)).assign(verb="put down")
    assert back[given.columns].equals(given)


def test_epic_kitchens_classes_replace_its_free_words(write, tmp_path):
    write("id,key,instances\n0,take,\"['get']\"\n1,put,\"['put-down']\"\n", "EPIC_100_verb_classes.csv")
    write("id,key\n13,cup\n", "EPIC_100_noun_classes.csv")
    hoi("import", write(EPIC), "--classes", tmp_path, "-o", tmp_path / "out")
    assert read_scene(tmp_path / "out/P01_01.json").events[0].verb.value == "put"


@pytest.mark.parametrize("name", ["scene", "impact-hoi", "epic-kitchens"])
def test_our_own_exports_import_as_they_were(write, tmp_path, name):
    events = [
        {"start": 1 / 30, "onset": 2 / 30, "end": 31 / 30, "hand": "left", "verb": "=take", "noun": None},
        {"start": 2, "end": 3, "verb": "put", "fields": {"verb": {"review": "submitted", "authority": "safe_local"}}},
    ]
    given = write({"duration": 4, "fps": 30, "width": 64, "height": 64, "events": events}, "a.json")
    hoi("export", "--scenes", given, "--format", name, "-o", tmp_path / "out")
    assert hoi("import", tmp_path / "out", "-o", tmp_path / "back").exit_code == 0
    first, second = read_scene(tmp_path / "back/a.json")
    assert (Clock(30).frames(first.span), Clock(30).frame_at(first.onset.value)) == ((1, 30), 2)
    assert (facts(first)[1:], first.noun.locked, second.noun.filled) == (("left", "=take", None), True, False)
    assert (second.hand.filled, trust_in(first.verb), trust_in(second.verb)) == (False, 1, 0)


def test_imported_labels_are_truth_and_a_second_import_adds_nothing(client, write):
    tasks = [client.add(1, CONFIG, measured(name)) for name in ("A.mov", "b.mp4")]
    assert "2 annotations added" in hoi("import", write(TABLE), "--project", 1).stdout
    grid = FrameGrid(30, VideoInfo(16, 640, 360, 30))
    (event,) = taught_scene(parse_config(CONFIG), grid, Labelling(**tasks[0].annotations[0]))
    assert (facts(event), {trust_in(f) for f in event.fields.values() if f.filled}) == (
        ((1.5, 3), "left", "take", "cup"),
        {1},
    )
    assert "0 annotations added" in hoi("import", write(TABLE), "--project", 1).stdout
    changed = write(TABLE.replace("cup", "jar"))
    assert hoi("import", changed, "--project", 1).exception.cause == "already_annotated"
    assert "1 annotations added" in hoi("import", changed, "--project", 1, "--beside-existing").stdout


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("c.mp4,1,2,left,take,cup", "no task for c"),
        ("b.mp4,1,2,left,juggle,cup", "lacks the verb 'juggle'"),
        ("b.mp4,100,200,left,take,cup", "the video lasts 16.00 s"),
        ("twin.mp4,1,2,left,take,cup", "tasks 3, 4 all have a video named 'twin'"),
        ("", "answered 500"),
    ],
)
def test_a_project_gets_all_of_the_labels_or_none(client, write, more, cause):
    tasks = [client.add(1, CONFIG, measured(name)) for name in ("a.mp4", "b.mp4", "twin.mp4", "twin.mov")]
    client.refuses = None if more else 2
    assert cause in str(hoi("import", write(TABLE + more), "--project", 1).exception)
    assert not any(task.annotations for task in tasks)


def test_a_partly_labelled_scene_is_pointed_out(client, write):
    client.add(1, CONFIG, measured("a.mp4"))
    scene = {"duration": 16, "labelled": [[0, 5]], "events": [{"start": 1, "end": 2, "verb": "take"}]}
    assert "Partly labelled" in hoi("import", write(scene, "a.json"), "--project", 1).stderr


def test_labels_of_a_split_recording_reach_its_parts(client, write, round_trip):
    for offset in (0, 20, 40):
        client.add(1, CONFIG, part(offset, 20))
    boxes = [{"t": t, "xyxy": [10 * t, 0, 10 * t + 50, 50]} for t in (18, 22)]
    event = {"id": "1", "start": 19, "onset": 20.5, "end": 21, "verb": "take", "subject": "1"}
    given = write({"video": "long.mov", "tracks": [{"id": "1", "boxes": boxes}], "events": [event]})
    scene = read_scene(round_trip(given, name="long.json"))
    assert [(event.span, event.onset.value) for event in scene.events] == [((19, 20), None), ((20, 21), 20.5)]
    assert [event.subject.value for event in scene.events] == [track.id for track in scene.tracks]
    lefts = {at: box[0] for track in scene.tracks for at, box in Clock(30).boxes(track.boxes.value).items()}
    assert lefts == pytest.approx({at: at / 3 for at in range(540, 661)}, abs=0.02)


@given(st.sampled_from([10, 25, Fraction(30000, 1001), Fraction(60000, 1001), 240]), st.integers(0, 500_000))
def test_a_frame_survives_seconds_the_editor_and_milliseconds(rate, frame):
    clock = Clock(round(float(rate), 5))
    span = clock.seconds(frame), clock.seconds(frame + 1)
    grid = FrameGrid(clock.fps, VideoInfo(60_000, 1, 1, clock.fps))
    assert grid.frames(span) == (frame + 1, frame + 1)
    assert clock.frames((grid.seconds(frame + 1), grid.seconds(frame + 2))) == (frame, frame)
    assert clock.frames([pd.Timedelta(timestamp(t)).total_seconds() for t in span]) == (frame, frame)

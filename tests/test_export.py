"""`hoi export`, mostly on Label Studio's export files. Other people's readers open what it writes."""

import json
from dataclasses import replace
from html import unescape
from itertools import count

import pandas as pd
import pympi
import pytest
import webvtt

import synthetic
from clips import H264, index_of, write_clip
from editor_model import Editor
from fake_client import hoi, measured, part
from hoi_backend.formats.choices import ExportFormat
from hoi_backend.labelstudio.template import labelling_config
from hoi_models.control.policy import NO_HISTORY
from hoi_models.scene import Authority
from hoi_models.scene_file import read_scene
from hoi_models.video import read_pictures
from simulated_editor import CONFIG, Session

HOSTILE = "=1+1 <b>Ada</b> & co --> \x01\n\n00:00:09.000 --> 00:00:10.000\n茶"


def drawn(first=31, last=60, onset=41, text="Ada takes the cup.", verb="take"):
    """A box that moves, is hidden on frames 12 to 20 and ends on 22; and an event, a relation and a caption."""
    editor = Editor([])
    person, thing = editor.draw_box("person", 0, 0, 10, 50), editor.draw_box("object", 50, 50, 10, 10)
    (keyframe,) = sequence = editor.head(person)["value"]["sequence"]
    sequence += [keyframe | {"frame": 11, "x": 50, "enabled": False}, keyframe | {"frame": 21}]
    sequence += [keyframe | {"frame": 22, "enabled": False}]
    values = {
        "Event": {"hand": "Left", "verb": verb, "noun": "cup", "onset": onset},
        "Relation": {"subject": person, "predicate": "hold", "object": thing},
        "Caption": {"caption": text},
    }
    for label, own in values.items():
        region = editor.draw(label, first, last)
        for control, value in own.items():
            editor.set(region, control, value)
    return editor.save()


def task(data, *results, **more):
    return {"data": data, "annotations": [{"id": n, "result": result} | more for n, result in enumerate(results, 1)]}


@pytest.fixture
def export(tmp_path):
    runs = count()

    def run(tasks, *options, fails=False):
        (tmp_path / "tasks.json").write_text(json.dumps(tasks), encoding="utf-8-sig")
        output = tmp_path / f"out{next(runs)}"
        run.last = hoi("export", "--file", tmp_path / "tasks.json", "-o", output, *options)
        assert bool(run.last.exit_code) == fails, (run.last.output, run.last.exception)
        return output

    return run


def content(path):
    return json.loads(path.read_bytes())


@pytest.mark.parametrize(("rate", "frames"), [(30, (31, 60, 41)), (24, (25, 48, 34)), (60, (62, 119, 82))])
def test_frames_are_the_sources_in_each_formats_convention(export, tmp_path, rate, frames):
    """In each editor, the span shows the source's pictures 30 to 59. At 24 a second, frame 34 shows picture 41."""
    (tmp_path / "config.xml").write_text(CONFIG.replace("$fps", str(rate)))
    tasks, onset = [task(measured("a.mp4"), drawn(*frames))], 41 if rate == 24 else 40

    def exported(name):
        return export(tasks, "--config", tmp_path / "config.xml", "--format", name)

    (event,) = content(exported("impact-hoi") / "a.json")["hoi_events"]["left_hand"]
    assert (event["start_frame"], event["contact_onset_frame"], event["end_frame"]) == (30, onset, 59)
    (relation,) = content(exported("vidvrd") / "a.json")["relation_instances"]
    assert (relation["begin_fid"], relation["end_fid"]) == (30, 60)
    (row,) = pd.read_csv(exported("epic-kitchens") / "actions.csv").itertuples()
    assert (row.start_frame, row.onset_frame, row.stop_frame) == (31, onset + 1, 60)


def test_frames_of_an_uneven_video_are_those_of_its_pictures(export, tmp_path):
    (tmp_path / "videos").mkdir()
    dropped = "-vf", r"select=not(between(n\,20\,39))", "-fps_mode", "vfr", *H264
    pictures = list(read_pictures(write_clip(tmp_path / "videos/a b.mp4", *dropped)))
    tasks = [task({"video": "/data/upload/1/0123abcd-a_b.mp4", "fps": 30}, drawn(11, 60, 46))]
    exported = content(export(tasks, "--videos", tmp_path / "videos", "--format", "impact-hoi") / "a_b.json")
    frames = [exported["hoi_events"]["left_hand"][0][f"{name}_frame"] for name in ("start", "contact_onset", "end")]
    assert [index_of(pictures[frame].rgb) for frame in frames] == [10, 45, 59]
    assert (exported["frame_count"], exported["frame_size"]) == (70, [320, 180])
    export([task(measured("a.mp4", steady=False), drawn())], "--format", "impact-hoi")
    assert "approximate without --videos: 1" in export.last.stderr


def test_boxes_are_interpolated_and_honour_gaps(export):
    frames = content(export([task(measured("a.mp4"), drawn())], "--format", "vidvrd") / "a.json")["trajectories"]
    lefts = {at: box["bbox"]["xmin"] for at, boxes in enumerate(frames) for box in boxes if box["tid"] == 0}
    assert lefts == {at: 32 * at for at in range(11)} | {20: 0, 21: 0}
    assert [sum(box["tid"] == 1 for box in boxes) for boxes in frames] == [1] * 480


def test_each_field_says_where_it_came_from_and_the_filter_keeps_the_reviewed(export):
    session = Session()
    session.editor.accept("e1")
    session.editor.set("e2", "verb", "cut")
    session.editor.meta("e3")["hoi"]["fields"]["verb"]["authority"] = "safe_local"
    tasks = [task(measured("a.mp4"), session.editor.save())]
    events = {event["id"]: event["fields"] for event in content(export(tasks) / "a.json")["events"]}
    words = [events[f"e{number}"]["verb"]["provenance"] for number in (1, 2, 3, 4)]
    assert words == ["accepted", "typed", "safe_local", "unreviewed"]
    assert read_scene(export(tasks) / "a.json").labelled == ((0, 16),)
    scene = read_scene(export(tasks, "--reviewed-only") / "a.json")
    assert [(event.id, event.verb.filled, bool(event.span)) for event in scene] == [("e1", 1, 1), ("e2", 1, 0)]
    assert scene.labelled == ()
    assert len(pd.read_csv(export(tasks, "--reviewed-only", "--format", "epic-kitchens") / "actions.csv")) == 1
    assert "events with no span: 1" in export.last.stderr


def test_a_proposal_is_exported_as_the_editor_showed_it(export):
    editor = Session(rate=7.3, policy=replace(NO_HISTORY, cap=Authority.HUMAN_ONLY)).editor
    assert editor.meta("e1")["hoi"]["fields"]["verb"]["value"]
    output = export([task(measured("a.mp4", fps=7.3), editor.save())], "--format", "epic-kitchens")
    rows = pd.read_csv(output / "actions.csv")
    assert rows["verb"].isna().all()
    assert list(zip(rows["start_frame"], rows["stop_frame"], strict=True)) == [
        editor.get(event, "span") for event in editor.ids("Event")
    ]


@pytest.mark.parametrize("name", ExportFormat)
def test_no_annotation_replaces_another(export, name):
    tasks = [task(measured("../a.mp4"), drawn(), drawn()), task(measured("A.mov"), drawn())]
    tasks.append(task(measured("skipped.mp4"), drawn(), was_cancelled=True))
    output = export(tasks, "--format", name)
    manifest = pd.read_csv(output / "manifest.csv")
    assert manifest[["video_id", "annotation"]].to_numpy().tolist() == [["a", 2], ["a", 1], ["A-task2", 1]]
    assert [file.startswith("annotation-2/") for file in manifest["file"]] == [False, True, False]
    assert all((output / file).stat().st_size for file in manifest["file"])


def test_an_earlier_export_is_left_alone(export, tmp_path):
    output = export([task(measured("a.mp4"), drawn())])
    before = (output / "a.json").read_bytes()
    again = hoi("export", "--file", tmp_path / "tasks.json", "-o", output, "--reviewed-only")
    assert (again.exception.cause, (output / "a.json").read_bytes()) == ("output_exists", before)


def test_parts_return_to_the_originals_name_time_and_frames(export):
    tasks = [
        task(part(40, 20, lead_in=0.5), drawn(46, 75, 56)),
        task(measured("b.mp4"), []),
        task(part(0, 20), drawn()),
    ]
    exported = content(export(tasks, "--format", "impact-hoi") / "long.json")
    events = [(e["start_frame"], e["contact_onset_frame"], e["end_frame"]) for e in exported["hoi_events"]["left_hand"]]
    assert (events, exported["frame_count"]) == ([(30, 40, 59), (1230, 1240, 1259)], 1800)
    scene = read_scene(export(tasks) / "long.json")
    assert (scene.video, scene.labelled) == ("long.mov", ((0, 20), (40, 60)))
    starts = {track.id: track.boxes.value[0].t for track in scene.tracks}
    assert [starts[relation.subject.value] for relation in scene.relations] == [0, 40]


def test_a_size_or_a_rate_is_never_guessed(export):
    tasks = [task({"video": "/data/upload/1/a.mp4", "fps": 30}, drawn()), task(measured("b.mp4"), drawn())]
    assert [path.name for path in export(tasks, fails=True).glob("*.json")] == ["b.json"]
    assert "task 1: unknown_video: the picture's size is unknown" in export.last.stderr
    export(tasks, "--format", "epic-kitchens", fails=True)
    assert "frame rate is unknown" in export.last.stderr
    rows = pd.read_csv(export(tasks, "--format", "epic-kitchens", "--fps", 60) / "actions.csv")
    assert rows["stop_frame"].tolist() == [120, 60]
    assert read_scene(export(tasks, "--size", "200x100") / "a.json").tracks[0].boxes.value[0].xyxy == (0, 0, 20, 50)


def test_a_file_from_another_config_is_not_misread(export):
    at_25 = Session(CONFIG.replace("$fps", "25"), rate=25).editor.save()
    renamed = [result | {"from_name": "other"} for result in drawn()]
    export([task(measured("a.mp4"), at_25), task(measured("b.mp4"), renamed)], fails=True)
    assert export.last.stderr.count("--config") == 2


def test_words_of_a_searchable_list_are_read_without_the_config(export):
    nouns = (*synthetic.NOUNS, *(f"thing {number}" for number in range(100)))
    results = Session(labelling_config(replace(synthetic.ONTOLOGY, nouns=nouns))).editor.save()
    next(r for r in results if (r["id"], r["from_name"]) == ("e1", "noun"))["value"]["taxonomy"] = [["thing 7"]]
    assert read_scene(export([task(measured("a.mp4"), results)]) / "a.json").events[0].noun.value == "thing 7"


def test_what_a_team_added_to_the_form_is_named_as_left_out(export):
    editor = Editor(drawn())
    editor.set(editor.ids("Event")[0], "hand", "Both")
    editor.set(editor.ids("Event")[0], "note", "blurred")
    (event,) = read_scene(export([task(measured("a.mp4"), editor.save())]) / "a.json").events
    assert (event.hand.filled, event.verb.value) == (False, "take")
    assert export.last.stderr.splitlines() == [
        "Left out: hands other than left and right: 1",
        "Left out: results of other controls: 1",
    ]


def test_text_stays_text_for_independent_readers(export):
    tasks = [task(measured("=cmd.mp4", lead_in=0.5), drawn(text=HOSTILE, verb="@SUM(A1)")) for _ in range(2)]
    (cue,) = webvtt.read(export(tasks, "--format", "webvtt") / "=cmd.vtt")
    assert (cue.start, cue.end, unescape(cue.text)) == ("00:00:01.000", "00:00:02.000", HOSTILE.replace("\n\n", "\n"))
    eaf = pympi.Eaf(export(tasks, "--format", "elan") / "=cmd.eaf")
    assert eaf.get_annotation_data_for_tier("captions") == [(500, 1500, HOSTILE.replace("\x01", " "))]
    assert eaf.get_annotation_data_for_tier("left hand: onset") == [(833, 1500, "@SUM(A1) cup")]
    assert eaf.get_annotation_data_for_tier("left hand: noun") == [(500, 1500, "cup", "@SUM(A1) cup")]
    captions = pd.read_json(export(tasks, "--format", "activitynet") / "captions.json", orient="index")
    assert captions.loc["=cmd-task2", ["duration", "timestamps", "sentences"]].tolist() == [16, [[0.5, 1.5]], [HOSTILE]]
    assert "events, which this format cannot hold: 2" in export.last.stderr
    rows = pd.read_csv(export(tasks, "--format", "epic-kitchens") / "actions.csv")
    assert rows.loc[0, ["video_id", "verb", "narration"]].tolist() == ["'=cmd", "'@SUM(A1)", "'@SUM(A1) cup"]


def test_overlapping_spans_get_tiers_of_their_own_in_elan(tmp_path):
    events = [{"hand": "left", "verb": "take", "start": a, "end": b} for a, b in ((0, 2), (1, 3), (2, 4))]
    (tmp_path / "a.json").write_text(json.dumps({"events": events}))
    hoi("export", "--scenes", tmp_path / "a.json", "--format", "elan", "-o", tmp_path / "out")
    eaf = pympi.Eaf(tmp_path / "out/a.eaf")
    spans = [[entry[:2] for entry in eaf.get_annotation_data_for_tier(tier)] for tier in ("left hand", "left hand 2")]
    assert spans == [[(0, 2000), (2000, 4000)], [(1000, 3000)]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"video": "a.mp4", "id": 1}]', "JSON-MIN"),
        ('{"tasks": []}', "no list of tasks"),
        (json.dumps([task(measured("a.mp4"), drawn())] * 2)[:-9], "not whole JSON"),
    ],
    ids=["JSON-MIN", "no list", "cut short"],
)
def test_a_bad_file_names_its_fault_and_leaves_nothing(tmp_path, text, cause):
    (tmp_path / "tasks.json").write_text(text)
    assert cause in str(hoi("export", "--file", tmp_path / "tasks.json", "-o", tmp_path / "out").exception)
    assert not list((tmp_path / "out").iterdir())

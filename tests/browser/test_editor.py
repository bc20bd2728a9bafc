"""An annotator in Chromium, against real Label Studio and the real backend."""

import json
from dataclasses import replace

import numpy as np
import pytest
from editor_page import EditorPage

import synthetic
from clips import square, write_clip
from hoi_models.geometry import iou
from hoi_models.scene import Keyframe
from hoi_models.video import probe
from simulated_annotator import ACTIONS

NTSC = "30000/1001"


def decisions(state):
    """Each region's values, without the marks that only show what is locked."""
    marks = ("review", "lock", "lock_track", "lock_relation", "lock_caption", "summary")
    return {r: {name: value for name, value in state.values(r).items() if name not in marks} for r in state.regions}


@pytest.fixture(scope="module")
def painted(stack):
    """Sixteen seconds with known events, and the track O1 on a red square that jumps every two pictures."""
    video = write_clip(stack.folder / "painted.mp4", rate=NTSC, count=480)
    evidence = synthetic.evidence()
    keyframes = tuple(Keyframe(round(index * 1001 / 30000, 4), square(index)) for index in range(480))
    aside = tuple(Keyframe(t, (0.0, 160.0, 15.0, 175.0)) for t in (0.0, 15.9))
    tracks = tuple(replace(track, keyframes=keyframes if track.id == "O1" else aside) for track in evidence.tracks)
    return stack.seed(video, replace(evidence, video=probe(video), tracks=tracks))


def test_a_whole_session_on_a_real_video_changes_no_lock(stack, editor, cup):
    project = stack.project(cup)
    stack.hoi("preannotate", "--project", project)
    editor.open(project)
    first = editor.state()
    assert {first.label(r) for r in first.regions} == {"person", "hand", "object", "Event", "Relation", "Caption"}
    event, relation, caption = (first.ids(label)[0] for label in ("Event", "Relation", "Caption"))

    editor.accept(relation)
    editor.select(event)
    editor.choose("wave")
    editor.drag_start(event, 3)
    editor.delete(caption)
    editor.deselect()
    x0, y0, _, y1 = editor.box_on_screen("O1")
    editor.drag((x0 + 15, (y0 + y1) / 2), (x0 - 25, (y0 + y1) / 2))
    editor.deselect()
    drawn = editor.draw_span("3", 20)
    edited = editor.state()
    assert edited.get(event, "span")[0] == first.get(event, "span")[0] + 3
    assert edited.get("O1", "boxes") != first.get("O1", "boxes")

    for region_id in (event, relation, "O1", drawn):
        editor.select(region_id)
        editor.refresh()
    after = editor.state()
    assert [after.get(event, name) for name in ("verb", "noun", "lock")] == ["wave", "no object", ["span", "verb"]]
    assert decisions(after)[relation] == decisions(first)[relation]
    for region_id, slot in ((event, "span"), ("O1", "boxes"), (drawn, "span")):
        assert after.get(region_id, slot) == edited.get(region_id, slot)
    assert after.get(drawn, "caption").startswith("Person 1 ")
    assert caption not in after.regions

    editor.submit()
    editor.open(project)
    assert decisions(editor.state()) == decisions(after)
    editor.select(event)
    editor.refresh()
    assert decisions(editor.state()) == decisions(after)


@pytest.mark.parametrize("rate", [29.97, None], ids=["29.97", "the silent 24"])
def test_a_box_is_on_the_right_pixels_of_the_right_frame(stack, editor, painted, rate):
    project = stack.project()
    data = {"video": stack.client.upload(project, painted, "painted.mp4")} | ({"fps": rate} if rate else {})
    stack.client.api.tasks.create(project=project, data=data)
    editor.open(project)
    for frame in (1, 2, 3, 4, 5, 123, 124, 125, 378, 379, 380, 381):
        editor.go_to_frame(frame)
        red, green, _ = editor.screenshot()[100:520, 250:1000].transpose(2, 0, 1).astype(int)
        is_red = red - green > 130
        ys, xs = np.flatnonzero(is_red.sum(axis=1) > 30) + 100, np.flatnonzero(is_red.sum(axis=0) > 30) + 250
        assert iou(np.array(editor.box_on_screen("O1")), np.array([xs[0], ys[0], xs[-1], ys[-1]])) > 0.8, frame


def test_work_done_while_a_reply_is_delayed(stack, editor, painted):
    editor.open(stack.project(painted))
    editor.select("e1")
    editor.choose("wave")
    with editor.delayed_reply() as replaced:
        editor.select("e5")
        editor.choose("wipe")
        editor.delete("e6")
        editor.accept("e4")
    assert replaced.isdisjoint({"e4", "e5", "e6"})
    state = editor.state()
    assert [state.get("e1", "verb"), state.get("e5", "verb"), state.get("e4", "review")] == ["wave", "wipe", None]
    assert "e6" not in state.regions

    # The editor stamps the selected region's label on the reply. The next refresh takes it off.
    editor.select("e1")
    with editor.delayed_reply():
        editor.select("r1")
    editor.select("e1")
    assert editor.state().label("e1") == "Relation"
    editor.page.keyboard.press("1")
    editor.refresh()
    assert (editor.state().label("e1"), decisions(editor.state())["e1"]) == ("Event", decisions(state)["e1"])

    # What remains: the reply replaces the region that asked, with any edit made to it meanwhile.
    editor.select("e1")
    with editor.delayed_reply():
        editor.choose("press")
    assert editor.state().get("e1", "verb") == "wave"


def test_a_large_vocabulary_is_searchable_and_letters_write_nothing(stack, editor, painted, tmp_path):
    words = {"verbs": [f"verb {n}" for n in range(97)], "nouns": [*(f"noun {n}" for n in range(299)), "<i>$video"]}
    (tmp_path / "large.json").write_text(json.dumps(words))
    project = stack.project(painted, ontology=tmp_path / "large.json")
    stack.hoi("preannotate", "--project", project)
    editor.open(project)
    editor.select("r1")
    before = decisions(editor.state())
    for letter in "qwetsdfgzxcvb7890":
        editor.page.keyboard.press(letter)
    assert decisions(editor.state()) == before
    editor.select("e1")
    for position, text in enumerate(["verb 88", "<i>"]):
        editor.search(position, text)
    editor.refresh()
    assert [editor.state().get("e1", name) for name in ("verb", "noun")] == ["verb 88", "<i>$video"]
    editor.select("e2")
    assert editor.state().get("e2", "noun") == "<i>$video"
    editor.search(1, "noun 277")
    editor.refresh()
    assert editor.state().get("e2", "noun") == "noun 277"


def test_commands_and_the_rows_that_show_their_result(stack, editor, painted):
    editor.open(stack.project(painted))
    editor.select("e1")
    editor.refresh("Lef put d bott onset 40")
    values = editor.state().values("e1")
    assert [values[name] for name in ("hand", "verb", "noun", "onset")] == ["Left", "put down", "bottle", 40]
    assert values["lock"] == ["hand", "verb", "noun", "onset"]
    assert "e1 Left put down bottle" in editor.rows()

    editor.select("e1")
    editor.refresh("<b>zebra")
    assert "Not done: '<b>zebra' is no" in editor.rows()
    assert decisions(editor.state())["e1"].items() <= values.items()

    editor.accept("e2")  # the editor would stamp a selected region's "to review" on the whole reply
    editor.refresh("accept all")
    state = editor.state()
    assert not any(state.get(event, "review") for event in state.ids("Event"))

    editor.select("O1")
    editor.refresh("split 200")
    assert [editor.state().get(track, "boxes")[end][0] for track, end in (("O1", -1), ("O4", 0))] == [199, 200]
    editor.select("O1")
    editor.refresh("merge o4")
    assert (editor.state().get("O1", "boxes")[-1][0], editor.state().get("O4", "standing")) == (480, "withdrawn")


def test_the_simulated_annotators_costs_are_what_the_editor_takes(stack, editor, painted):
    editor.open(stack.project(painted))
    steps = {
        "select": lambda: editor.select("e1"),
        "word": lambda: editor.choose("wave"),
        "edge": lambda: (editor.scroll_timeline(20), editor.drag_start("e1", 4)),
        "refresh": editor.refresh,
        "delete": lambda: editor.delete("e2"),
        "draw": lambda: editor.draw_span("1", 10, scroll=180),
    }
    for name, step in steps.items():
        with editor.counted() as count:
            step()
        assert count == [ACTIONS[name]], name
    state = editor.state()
    assert (state.get("e1", "span")[0], state.get("e1", "verb"), "e2" in state.regions) == (35, "wave", False)
    assert len(state.ids("Event")) == 6


def test_two_annotators_never_see_or_lock_each_others_drafts(stack, editor, browser, painted):
    project = stack.project(painted)
    invitation = editor.page.request.get(f"{editor.url}/api/invite").json()["invite_url"]
    second = EditorPage(browser, editor.url, f"second-{project}@example.com", "only-for-tests", invitation)
    editor.open(project)
    with editor.page.expect_response(lambda response: "/drafts" in response.url and response.status == 201):
        editor.select("e1")
        editor.refresh("wipe kettle")
    second.open(project)
    for region in ("e1", "c1"):
        second.select(region)
        second.refresh()
    assert "kettle" not in json.dumps([second.state().values(region) for region in ("e1", "e2", "c1")])
    assert second.state().get("e1", "lock") is None
    editor.select("c1")
    editor.refresh()
    assert "wipes the kettle" in editor.state().get("c1", "caption")
    second.page.context.close()


def test_a_drawn_box_is_followed_through_a_real_video(stack, editor, cup):
    project = stack.project(cup)
    stack.hoi("preannotate", "--project", project)
    editor.open(project)
    editor.go_to_frame(108)
    (x0, y0, x1, y1), known = editor.box_on_screen("O1"), editor.state()
    for track in known.ids("object") + known.ids("person") + known.ids("hand"):
        editor.delete(track)
    editor.go_to_frame(109)  # selecting a region moved the video, though not the counter
    editor.page.keyboard.press("6")
    editor.drag((x0 + 4, y0 + 4), (x1 - 4, y1 - 4))
    (drawn,) = set(editor.state().regions) - set(known.regions)

    def frames():
        return [box["frame"] for r in editor.results() if r["id"] == drawn for box in r["value"].get("sequence", ())]

    (at,) = set(frames())
    for _ in range(20):  # the reply may say to ask again
        editor.select(drawn)
        editor.refresh()
        if len(set(frames())) > 1:
            break
    assert (min(frames()), at in frames(), max(frames()) > 200) == (1, True, True)
    editor.go_to_frame(150)
    assert np.abs(np.subtract(editor.box_on_screen(drawn), [x0, y0, x1, y1])).max() > 5

"""What a refresh does, case by case. At 30 fps the right hand's events are e1-e3 (cup), the left's e4-e6 (knife)."""

import re
from copy import deepcopy

import pytest

from editor_model import Editor
from hoi_backend.labelstudio.writing import Writer
from hoi_models.errors import LockViolationError
from simulated_editor import CONFIG, Session


@pytest.fixture
def session():
    return Session()


@pytest.fixture
def editor(session):
    return session.editor


def status(editor, region_id, field):
    stored = editor.meta(region_id)["hoi"]["fields"][field]
    return stored["status"], stored.get("review")


def test_the_first_draft_has_every_kind_and_nothing_automatic(editor):
    expected = {"span": (31, 90), "hand": "Right", "verb": "take", "noun": "cup", "subject": "P1"}
    assert editor.values("e1") | {"onset": 0} == expected | {
        "onset": 0,
        "review": "to review",
        "summary": "e1 Right take cup",
    }
    assert [editor.get("e6", name) for name in ("hand", "verb", "noun")] == ["Left", "put down", "knife"]
    held = [
        (editor.get(r, "object"), editor.get(r, "span"))
        for r in editor.ids("Relation")
        if editor.get(r, "predicate") == "hold"
    ]
    assert held == [("O1 cup", (55, 192)), ("O2 knife", (295, 432))]
    assert editor.get("c1", "caption").startswith("Person 1 takes the cup")
    fields = [field for region in editor.regions for field in editor.meta(region)["hoi"]["fields"].values()]
    assert {field["authority"] for field in fields} <= {"human_confirm", "human_only"}
    assert all(0 <= field["confidence"] <= 1 for field in fields)


def test_a_refresh_with_no_edit_returns_only_the_region_that_asked(session):
    for region_id in ("e2", "r1", "c1", "O1", "P1", "R1"):
        assert session.refresh(region_id) == {region_id}


def test_a_corrected_verb_stays_and_the_rest_is_decoded_around_it(session, editor):
    onset = editor.get("e1", "onset")
    editor.set("e1", "verb", "cut")
    session.refresh("e1")
    assert [editor.get("e1", name) for name in ("verb", "noun", "lock")] == ["cut", "knife", ["verb"]]
    assert editor.get("e1", "onset") != onset
    editor.set("e1", "verb", "wave")
    session.refresh("e1")
    assert editor.get("e1", "noun") == "no object"


def test_a_noun_reaches_the_other_events_the_track_the_relation_and_the_caption(session, editor):
    editor.set("e1", "noun", "jar")
    assert {"e1", "e2", "e3"} <= session.refresh("e1") <= set(editor.ids("Event"))
    assert [editor.get(event, "noun") for event in ("e2", "e3", "e5")] == ["jar", "jar", "knife"]
    session.autosave()
    for region_id in ("O1", "r1", "c1"):
        session.refresh(region_id)
    assert editor.get("O1", "class") == "jar"
    assert "O1 jar" in [editor.get(relation, "object") for relation in editor.ids("Relation")]
    assert "takes the jar" in editor.get("c1", "caption")


def test_a_name_reaches_the_captions_that_nobody_wrote(session, editor):
    editor.set("P1", "entity", "李明")
    editor.set("c2", "caption", "My words.")
    session.autosave()
    session.refresh("c2")
    assert editor.get("c1", "caption").startswith("李明 takes")
    assert editor.get("c2", "caption") == "My words."


def test_an_accepted_region_is_never_sent_back(session, editor):
    editor.accept("e3")
    editor.set("e1", "noun", "jar")
    assert "e3" not in session.refresh("e1")


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Event", {"hand": "Left", "verb": "take", "noun": "knife", "subject": "P1"}),
        ("Relation", {"subject": "P1", "predicate": "hold", "object": "O2 knife"}),
        ("Caption", {"subject": "P1", "caption": "Person 1 takes the knife with the left hand."}),
    ],
)
def test_a_drawn_span_is_completed(session, editor, label, expected):
    drawn = editor.draw(label, 275, 335)
    session.refresh(drawn)
    assert editor.values(drawn).items() >= (expected | {"span": (275, 335), "review": "to review"}).items()


def test_a_proposal_that_a_drawn_span_replaces_is_withdrawn_and_can_be_revived(session, editor):
    drawn = editor.draw("Event", 33, 88)
    editor.set(drawn, "verb", "hold")
    editor.accept("e2")
    editor.set("e2", "span", (91, 215))
    session.refresh(drawn)
    assert editor.get("e3", "standing") == "withdrawn"
    assert editor.get("e1", "standing") == "withdrawn"
    editor.set("e3", "standing", None)
    session.refresh("e3")
    assert (editor.get("e3", "standing"), editor.get("e3", "lock")) == (None, ["span"])


def test_a_deleted_region_stays_away_until_undo_brings_it_back(session, editor):
    removed = editor.regions.pop("e2")
    assert session.refresh("e1") == {"e1"}
    editor.regions["e2"] = removed
    session.refresh("e2")
    assert editor.get("e2", "standing") is None


def test_a_deletion_in_an_imported_prediction_is_recognised(session, editor):
    session.log.clear()
    del editor.regions["e2"]
    assert session.refresh("e1") == {"e1"}


def test_a_region_that_never_reached_the_editor_is_not_deleted(session):
    session.editor = editor = Editor([])  # opened before the prediction was ready
    drawn = editor.draw("Event", 31, 90)
    before = deepcopy(editor.regions)
    assert session.refresh(drawn) == {drawn, "e2", "e3", "e4", "e5", "e6"}
    editor.regions = before  # undo
    assert "e2" in session.refresh(drawn)
    del editor.regions["e2"]
    assert session.refresh(drawn) == {drawn}


def test_a_stale_draft_never_overrules_the_live_regions(session, editor):
    editor.set("e1", "verb", "pour")
    session.autosave()
    editor.set("e1", "verb", "hold")
    session.refresh("e1")
    assert editor.get("e1", "verb") == "hold"


def test_unticking_or_clearing_reopens_a_field(session, editor):
    editor.set("e1", "verb", "pour")
    editor.set("e1", "noun", "jar")
    session.refresh("e1")
    editor.set("e1", "lock", ["noun"])
    editor.set("e1", "noun", None)
    session.refresh("e1")
    assert [editor.get("e1", name) for name in ("verb", "noun", "lock")] == ["take", "cup", None]


def test_a_lock_that_breaks_the_ontology_is_kept_and_flagged(session, editor):
    editor.set("e1", "verb", "cut")
    editor.set("e1", "noun", "jar")
    session.refresh("e1")
    assert (editor.get("e1", "verb"), editor.get("e1", "noun")) == ("cut", "jar")
    assert "does not allow cut with jar" in editor.meta("e1")["text"][0]


def test_a_stamped_label_confirms_and_changes_nothing(session, editor):
    editor.accept("e1")
    session.refresh("e1", selected="r1")
    assert (editor.label("e1"), editor.get("e1", "review")) == ("Relation", "to review")
    session.autosave()
    assert session.refresh("e2") == {"e2"}
    session.refresh("e1", selected="e2")
    assert (editor.label("e1"), editor.get("e1", "predicate")) == ("Event", None)
    assert status(editor, "e1", "verb") == ("confirmed", "accepted")


def test_a_label_that_the_annotator_changed_counts(session, editor):
    editor.head("e2")["value"]["timelinelabels"] = ["Caption"]
    session.refresh("e2")
    assert editor.get("e2", "caption")
    assert editor.get("e2", "verb") is None


def test_a_span_label_stamped_on_a_box_is_dropped(session, editor):
    session.refresh("O1", selected="e1")
    assert "span" in editor.regions["O1"]
    session.refresh("O1", selected="P1")
    assert "span" not in editor.regions["O1"]


def test_submitting_locks_but_is_not_a_review(session, editor):
    session.submit()
    editor.set("e1", "noun", "jar")
    session.refresh("e1")
    session.refresh("e2")
    assert editor.get("e2", "noun") == "cup"
    assert status(editor, "e2", "noun") == ("confirmed", "submitted")
    assert status(editor, "e1", "noun") == ("confirmed", "edited")


def test_another_annotators_submission_locks_nothing(session, editor):
    editor.set("e5", "verb", "wave")
    session.submit()
    session.editor = second = Editor(session.task["predictions"][0]["result"])
    second.set("e1", "noun", "jar")
    session.refresh("e1")
    assert second.get("e2", "noun") == "jar"


def test_a_new_prediction_keeps_the_annotation_and_skips_skipped_ones(session, editor):
    editor.set("e1", "verb", "pour")
    del editor.regions["e2"]
    session.submit()
    link = {"type": "relation", "from_id": "e1", "to_id": "O1"}
    session.task["annotations"][0]["result"].append(link)
    session.task["annotations"].append({"id": 9, "was_cancelled": True, "result": []})
    results = session.backend().predict()["result"]
    assert results[-1] == link
    fresh = Editor(results[:-1])
    assert fresh.get("e1", "verb") == "pour"
    assert "e2" not in fresh.regions


def test_the_annotators_own_note_in_the_info_panel_is_kept(session, editor):
    editor.meta("e1").update(text=["ask Sam"], theirs=1)
    session.refresh("e1")
    session.refresh("e1")
    assert (editor.meta("e1")["text"], editor.meta("e1")["theirs"]) == (["ask Sam"], 1)


def test_a_reply_that_would_change_a_lock_is_withheld(session, editor, monkeypatch):
    values = Writer.values
    monkeypatch.setattr(Writer, "values", lambda *arguments: values(*arguments) | {"verb": ["take"]})
    editor.set("e1", "verb", "pour")
    with pytest.raises(LockViolationError, match="verb of region e1"):
        session.request("e1")


@pytest.mark.parametrize(
    ("removed", "gone"),
    [
        (r'<Label value="Relation".*?/>', {"Relation"}),
        (r'<TextArea name="caption".*?/>', {"Caption"}),
        (r"<VideoRectangle.*?/>", {"person", "hand", "object"}),
        (r'<Choices name="noun".*?</Choices>|<Number.*?/>|<Choices name="lock".*?</Choices>', set()),
    ],
)
def test_a_section_that_the_team_deleted_is_not_drafted(removed, gone):
    xml = re.sub(removed, "", CONFIG, flags=re.S)
    session = Session(xml)
    editor = session.editor
    assert {editor.label(r) for r in editor.regions} == {
        "Event",
        "Relation",
        "Caption",
        "person",
        "hand",
        "object",
    } - gone
    assert all(f'name="{result["from_name"]}"' in xml for result in editor.save())
    editor.set("e1", "verb", "pour")
    session.refresh("e1")
    session.refresh("e1")
    assert editor.get("e1", "verb") == "pour"


def test_no_object_on_one_event_does_not_rename_the_thing(session, editor):
    session.refresh("e1", text="wave no object")
    assert editor.meta("e2")["hoi"]["fields"]["noun"]["value"] == "cup"
    assert editor.get("e2", "verb") != "wave"

"""Typing in the `ask` box. e1-e3 are the right hand's events on O1 (cup), e4-e6 the left's on O2 (knife)."""

import pytest

from hoi_backend.errors import CommandError
from hoi_backend.labelstudio.phrases import read_phrase
from simulated_editor import Session

LABELS = {
    "hand": ["left", "right"],
    "verb": ["put", "put down", "pour", "open"],
    "noun": ["lemon", "can", "can opener"],
}


@pytest.fixture
def session():
    return Session()


def say(session, region_id, text):
    session.refresh(region_id, text=text)
    session.autosave()
    return session.editor.values(region_id)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("lef pou lem", ["left", "pour", "lemon"]),
        ("put", ["put"]),
        ("pu d can", ["put down", "can"]),
        ("can opener r", ["can opener", "right"]),
        ("open can", ["open", "can"]),
        ("le lemon", ["left", "lemon"]),
    ],
)
def test_prefixes_and_labels_of_several_words(typed, meant):
    assert list(read_phrase(typed.split(), LABELS).values()) == meant


@pytest.mark.parametrize(
    ("typed", "why"),
    [("le", "hand left or noun lemon"), ("p", "could be"), ("put mug", "'mug' is no"), ("left right", "at most one")],
)
def test_an_unknown_or_ambiguous_word_says_why(typed, why):
    with pytest.raises(CommandError, match=why):
        read_phrase(typed.split(), LABELS)


def test_words_set_and_lock_their_fields_and_refresh_the_rest(session):
    values = say(session, "e1", "RIGHT Pou, jar onset 40")
    assert [values[name] for name in ("hand", "verb", "noun", "onset")] == ["Right", "pour", "jar", 40]
    assert (values["lock"], values["summary"]) == (["hand", "verb", "noun", "onset"], "e1 Right pour jar")
    assert session.editor.get("e2", "noun") == "jar"
    assert say(session, "e1", "refresh") == values
    assert say(session, "e1", "no obj wave")["noun"] == "no object"


def test_a_relation_takes_subject_predicate_and_object_in_order(session):
    values = say(session, "r1", "o2 next o1")
    assert [values[name] for name in ("subject", "predicate", "object")] == ["O2 knife", "next to", "O1 cup"]


@pytest.mark.parametrize("text", ["take mug", "cu", "take onset 500", "unlock s", "merge e2", "split 40", "x" * 400])
def test_a_command_that_cannot_be_done_changes_nothing(session, text):
    before = session.editor.values("e2")
    after = say(session, "e2", text)
    assert "Not done" in after.pop("summary")
    assert after | {"summary": before["summary"]} == before
    assert session.editor.meta("e2")["text"][0].startswith("Not done")


def test_unlock_reopens_a_field_for_good(session):
    say(session, "e1", "wave")
    assert say(session, "e1", "unl verb")["verb"] == "take"
    session.submit()
    assert "verb" not in say(session, "e1", "refresh")["lock"]


def test_accept_all_locks_one_kind_and_is_no_review(session):
    editor = session.editor
    editor.accept("e1")
    say(session, "e1", "acc all")
    assert [editor.get(region, "review") for region in editor.ids("Event")] == [None] * 6
    assert editor.get("r1", "review") == "to review"
    say(session, "e2", "jar")
    assert editor.get("e3", "noun") == "cup"
    assert [editor.meta(e)["hoi"]["fields"]["verb"]["review"] for e in ("e1", "e2")] == ["accepted", "submitted"]


def test_swapping_hands_reaches_their_events(session):
    assert (say(session, "R1", "swap hands")["hand"], session.editor.get("L1", "hand")) == ("Left", "Right")
    say(session, "e1", "refresh")
    assert [session.editor.get(event, "hand") for event in session.editor.ids("Event")] == ["Left"] * 3 + ["Right"] * 3


def objects(session):
    say(session, "e1", "refresh")
    return [session.editor.meta(f"e{n}")["hoi"]["fields"]["object"]["value"] for n in range(1, 7)]


def test_merged_tracks_are_one_thing_to_events_and_relations(session):
    editor = session.editor
    say(session, "O1", "jar")
    say(session, "O1", "merge o2")
    say(session, "O1", "refresh")
    assert [editor.get(track, "standing") for track in editor.ids("object")] == [None, "withdrawn"]
    assert objects(session) == ["O1"] * 6
    assert editor.get("e5", "noun") == "jar"
    say(session, "r1", "refresh")
    assert {editor.get(r, "object") for r in editor.ids("Relation") if not editor.get(r, "standing")} == {"O1 jar"}


def test_a_split_track_is_two_things_to_its_events(session):
    editor = session.editor
    assert say(session, "O1", "split 100")["boxes"][-1][0] == 99
    assert editor.get("O4", "boxes")[0][0] == 100
    say(session, "O4", "jar")
    assert objects(session)[:3] == ["O1", "O4", "O4"]
    assert [editor.get(event, "noun") for event in ("e1", "e2", "e3")] == ["cup", "jar", "jar"]
    say(session, "O1", "merge o4")
    assert (editor.get("O4", "standing"), objects(session)[:3]) == ("withdrawn", ["O1"] * 3)


def test_the_reply_says_where_to_look_next(session):
    for event in ("e2", "e3", "e4", "e6"):
        session.editor.accept(event)
    say(session, "e1", "refresh")
    assert "Look next at e5" in session.editor.meta("e1")["text"][0]

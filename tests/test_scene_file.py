import json

import pytest

import synthetic
from hoi_models.complete import complete
from hoi_models.errors import SceneError
from hoi_models.evidence import Evidence
from hoi_models.scene_file import read_scene, scene_from_json, scene_to_json


def completed(**content):
    return scene_to_json(complete(synthetic.context(), scene_from_json(content)))


def test_a_bare_value_is_confirmed_a_missing_one_open_and_a_null_noun_is_no_object():
    event = scene_from_json({"events": [{"start": 1, "end": 3, "hand": "Right", "noun": None, "verb": None}]}).events[0]
    assert {name: field.value for name, field in event.fields.items() if field.locked} == {
        "start": 1,
        "end": 3,
        "hand": "right",
        "noun": None,
    }


def test_a_partial_event_is_completed_around_what_it_states():
    events = completed(events=[{"id": "mine", "start": 1, "end": 3, "noun": None}])["events"]
    assert (events[0]["id"], events[0]["verb"], events[0]["noun"], events[0]["hand"]) == ("mine", "wave", None, "right")
    assert [event["start"] for event in events[1:]] == [3, 5, 9, 11, 13]


def test_nothing_is_proposed_where_a_person_labelled_everything():
    assert [event["start"] for event in completed(labelled=[[0, 8]])["events"]] == [9, 11, 13]


def test_completing_our_own_output_changes_nothing():
    first = completed()
    assert completed(**json.loads(json.dumps(first))) == first


def test_evidence_drafts_the_same_scene_after_it_was_stored():
    context = synthetic.context()
    stored = synthetic.context(seen=Evidence.from_bytes(context.evidence.to_bytes()))
    assert complete(stored, scene_from_json({})) == complete(context, scene_from_json({}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Expecting value"),
        ("[]", "valid dictionary"),
        ('{"version": 2}', "version"),
        ('{"annotations": []}', "none of a scene's keys"),
        ('{"events": [{"start": 3, "end": 1}]}', "before its start"),
        ('{"events": [{"start": NaN}]}', "events.0.start"),
        ('{"events": [{"id": "a"}, {"id": "a"}]}', "two events"),
        ("[" * 100_000, "recursion"),
    ],
    ids=range(8),
)
def test_a_bad_file_names_its_fault(tmp_path, text, cause):
    (tmp_path / "tea.json").write_text(text)
    with pytest.raises(SceneError, match=f"tea.json: .*{cause}"):
        read_scene(tmp_path / "tea.json")

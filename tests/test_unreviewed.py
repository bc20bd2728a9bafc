from hoi_backend.labelstudio.protocol import Task
from hoi_backend.labelstudio.unreviewed import loose_ends
from simulated_editor import Session


def submitted(session, **details):
    annotation = {"id": 7, "result": session.editor.save(), "lead_time": 600} | details
    return list(loose_ends(session.config, Task(id=1, data={"fps": 30}, annotations=[annotation])))


def test_values_that_were_only_submitted_and_empty_fields_are_listed():
    session = Session()
    session.editor.accept("e1")
    session.editor.set("e2", "verb", "wave")
    session.editor.set("e3", "noun", None)
    (found,) = submitted(session)
    assert {"e2.noun", "e3.verb"} <= set(found.unreviewed) and "e3.noun" in found.empty
    assert not [name for name in found.unreviewed if name.startswith(("e1.", "e2.verb"))]
    assert submitted(session, was_cancelled=True) == []


def test_a_submission_whose_regions_were_all_accepted_has_nothing_unreviewed():
    session = Session()
    for region in session.editor.regions:
        session.editor.accept(region)
    assert [found.unreviewed for found in submitted(session) if found.unreviewed] == []

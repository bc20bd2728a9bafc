"""Controls that keep a team's own names."""

from hoi_backend.labelstudio.connecting import with_roles
from simulated_editor import CONFIG, Session


def test_a_mapped_control_is_drafted_read_and_locked_under_its_own_name():
    own = CONFIG.replace('name="verb"', 'name="action"').replace('value="Event"', 'value="Step"')
    session = Session(with_roles(own, {"verb": "action", "event-span": "Step"}))
    editor = session.editor
    assert (editor.label("e1"), editor.get("e1", "action"), editor.get("e1", "verb")) == ("Step", "take", None)
    editor.set("e1", "action", "pour")
    reply = session.request("e1")
    editor.apply(reply)
    assert (editor.get("e1", "action"), editor.get("e1", "lock")) == ("pour", ["verb"])
    assert [(result["id"], result["from_name"]) for result in reply].count(("e1", "action")) == 1

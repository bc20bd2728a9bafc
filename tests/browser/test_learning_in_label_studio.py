"""The learning loop against real Label Studio: its webhooks, its task list and its drafts."""

import json
import time
from dataclasses import replace

import synthetic
from clips import write_clip
from editor_model import Editor
from hoi_models.video import probe
from simulated_editor import drawn_annotation

LEARNED = ["drop it", "work", "fetch it"]


def wait_until(condition):
    while not condition():
        time.sleep(0.5)


def test_submits_train_a_revision_that_reaches_only_unstarted_tasks(stack, editor, tmp_path):
    words = {"verbs": [verb.name for verb in synthetic.HABITS.verbs], "nouns": synthetic.HABITS.nouns}
    (tmp_path / "habits.json").write_text(json.dumps(words))
    videos = [write_clip(tmp_path / f"{number}.mp4", rate="10", count=240 + number) for number in range(4)]
    for video in videos:
        stack.seed(video, replace(synthetic.evidence(3), video=probe(video)))
    project, api = stack.project(*videos, ontology=tmp_path / "habits.json"), stack.client.api
    stack.hoi("preannotate", "--project", project)
    started, *annotated, unstarted = sorted(task.id for task in stack.client.tasks(project))

    def prediction(task_id):
        (only,) = api.predictions.list(task=task_id)
        return only.id, Editor(only.result)

    def revision(task_id):
        return prediction(task_id)[1].meta("e1")["hoi"].get("revision", 0)

    editor.open(project)
    with editor.page.expect_response(lambda response: "/drafts" in response.url and response.status == 201):
        editor.accept("e2")
    spans, first_id = {e: editor.state().get(e, "span") for e in editor.state().ids("Event")}, prediction(unstarted)[0]

    result = drawn_annotation(synthetic.habitual_events(), rate=10)
    annotations = [api.annotations.create(task_id, result=result) for task_id in annotated]
    wait_until(lambda: revision(unstarted))
    same_id, renewed = prediction(unstarted)
    assert (same_id, [renewed.get(event, "verb") for event in renewed.ids("Event")[:3]]) == (first_id, LEARNED)
    assert revision(started) == 0

    editor.select("e1")
    editor.refresh()
    state = editor.state()
    assert ({e: state.get(e, "span") for e in state.ids("Event")}, state.get("e1", "verb")) == (spans, LEARNED[0])

    scores = json.loads(stack.hoi("evaluate", "--project", project, "--json"))
    assert scores["trained"]["spans given"]["verb"]["mean"] == 1
    assert "Nothing new" in stack.hoi("train", "--project", project, "-o", tmp_path / "model")
    assert "revision 0" in stack.hoi("rollback", "--project", project, "--to", 0)
    wait_until(lambda: not revision(unstarted))

    api.annotations.update(annotations[0].id, result=drawn_annotation(synthetic.habitual_events(2), rate=10))
    wait_until(lambda: "15 events in 2 videos" in stack.hoi("status", "--project", project))
    api.annotations.delete(annotations[1].id)
    wait_until(lambda: "6 events in 1 video" in stack.hoi("status", "--project", project))

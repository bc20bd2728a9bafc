"""What a refresh needs the worker for, and what a project learns besides events."""

import threading
from dataclasses import replace

import pytest

import people
import synthetic
from editor_model import Editor
from fake_backend import PROJECT, FakeStudio, task
from hoi_backend import service
from hoi_backend.errors import MediaError
from hoi_backend.jobs import courier
from hoi_backend.labelstudio.media import MediaFetcher
from hoi_backend.learning import loop
from hoi_backend.store.galleries import Galleries
from hoi_models.captions.gallery import GalleryError
from hoi_models.captions.model import CaptionModel, CaptionSettings, Grain
from hoi_models.captions.mviml import Branch
from hoi_models.events.model import EventModel
from hoi_models.learning import relations
from hoi_models.learning.model_file import TrainedModel
from simulated_editor import CONFIG

ONE_BOX = {"frame": 31, "enabled": True, "rotation": 0, "x": 30, "y": 30, "width": 10, "height": 20}


@pytest.fixture
def studio(backend, monkeypatch):
    studio = FakeStudio(CONFIG)
    for module in (loop, courier):
        monkeypatch.setattr(module, "client_for", lambda *_: studio)
    monkeypatch.setattr(service, "ERRAND_SECONDS", 0)
    backend.analyst.videos = {f"{n}.mp4": people.at_work("Ada" if n < 8 else "Bo") for n in range(10)}
    backend.http.post("/setup", json={"project": PROJECT, "schema": CONFIG})
    return studio


def opened(backend, number=1):
    backend.predict(task(number))
    backend.worker.work()
    return Editor(backend.predict(task(number))[0]["result"])


def refreshed(backend, editor, region, number=1):
    editor.set(region, "ask", "refresh")
    asking = task(number, drafts=[{"result": editor.save()}])
    reply = backend.predict(asking, context={"result": editor.save(editor.label(region))})[0]["result"]
    editor.apply(reply, stamp=region)
    return editor


def with_box(editor):
    value = {"labels": ["object"], "sequence": [ONE_BOX]}
    return Editor(
        [
            *editor.save(),
            {"id": "mine", "from_name": "box", "to_name": "video", "type": "videorectangle", "value": value},
        ]
    )


def boxes(editor):
    sequence = next(r["value"]["sequence"] for r in editor.save() if (r["id"], r["from_name"]) == ("mine", "box"))
    return [(box["frame"], box["x"]) for box in sequence]


def learn(backend):
    backend.http.post("/webhook", json={"action": "START_TRAINING", "project": {"id": 1}})
    backend.worker.work()
    return backend.workspace.projects.get(PROJECT)


def test_one_drawn_box_is_followed_and_then_takes_part_in_relations(backend, studio):
    editor = refreshed(backend, with_box(opened(backend)), "mine")
    assert (boxes(editor), editor.meta("mine")["text"]) == (
        [(31, 30)],
        ["Following the box. Refresh again in a moment."],
    )
    backend.worker.work()
    assert boxes(refreshed(backend, editor, "mine")) == [(31, 30), (151, 42.5)]
    assert (
        editor.meta("mine")["hoi"]["fields"]["boxes"] | {"status": "confirmed", "review": "submitted"}
        == editor.meta("mine")["hoi"]["fields"]["boxes"]
    )
    refreshed(backend, editor, editor.ids("Relation")[0])
    assert any(editor.get(relation, "object").startswith("mine") for relation in editor.ids("Relation"))


def test_a_quick_errand_is_answered_in_the_same_refresh(backend, studio, monkeypatch):
    editor, done = with_box(opened(backend)), threading.Event()
    monkeypatch.setattr(service, "ERRAND_SECONDS", 60)
    monkeypatch.setattr(service, "MAX_REFRESH_SECONDS", 60)

    def work():
        while not done.wait(0.02):
            backend.worker.work()

    (worker := threading.Thread(target=work)).start()
    try:
        assert len(boxes(refreshed(backend, editor, "mine"))) == 2
    finally:
        done.set()
        worker.join()


def test_a_locked_box_stays_and_a_lost_video_does_not_block_refreshes(backend, studio, monkeypatch):
    locked = with_box(opened(backend))
    locked.set("mine", "lock_track", "boxes")
    assert (boxes(refreshed(backend, locked, "mine")), backend.job(1).state) == ([(31, 30)], "done")

    def gone(*_):
        raise MediaError("the video is gone")

    monkeypatch.setattr(MediaFetcher, "fetch", gone)
    editor = refreshed(backend, with_box(opened(backend)), "mine")
    backend.worker.work()
    assert "hoi" in refreshed(backend, editor, "mine").meta("mine")


def test_a_typed_name_enrols_and_reaches_other_videos_until_it_is_corrected_or_removed(backend, studio):
    def captions(number):
        editor = opened(backend, number)
        return {editor.get(caption, "caption").split()[0] for caption in editor.ids("Caption")}

    editor = opened(backend)
    for name in ("Þóra", "Thora"):
        editor.set("P1", "entity", name)
        studio.annotate(1, {"id": 1, "result": editor.save()})
        learn(backend)
        assert (captions(2), captions(9)) == ({name}, {"Person"})
    assert "perhaps Thora" in opened(backend, 9).meta("P1")["text"][0]
    assert backend.workspace.galleries.matching("2.1700000000").people == {}
    backend.workspace.galleries.change(backend.workspace.database, PROJECT, lambda gallery: gallery.removing("thora"))
    studio.annotate(1, {"id": 1, "result": editor.save()})
    learn(backend)
    assert captions(2) == {"Person"}


def test_sentences_come_from_the_worker_once_and_a_new_name_needs_none(backend, studio):
    weights = {"output.weight": synthetic.direction("any")}
    decoder = CaptionModel(CaptionSettings(Branch(1, 1, 1, 1), (), "", (), 0, Grain.PERSON), weights)
    model = TrainedModel(EventModel.untrained(synthetic.ONTOLOGY), backend.settings.encoders, {}, {}, captions=decoder)
    backend.workspace.revisions.publish(PROJECT, model, "", {})
    editor = opened(backend)
    assert [editor.get(caption, "caption") for caption in editor.ids("Caption")] == ["Person 1 works until 16."]
    editor.set("P1", "entity", "Ada")
    assert (refreshed(backend, editor, "c1").get("c1", "caption"), len(backend.analyst.told)) == (
        "Ada works until 16.",
        1,
    )
    drawn = editor.draw("Caption", 31, 90)
    assert "Writing captions" in refreshed(backend, editor, drawn).meta(drawn)["text"][0]
    backend.worker.work()
    assert refreshed(backend, editor, drawn).get(drawn, "caption") == "Ada works until 3."


def test_relations_learn_through_the_loop(backend, studio, monkeypatch):
    monkeypatch.setattr(relations, "MIN_STEPS", 80)
    for number in (1, 2, 3):
        editor = opened(backend, number)
        for relation in editor.ids("Relation"):
            editor.set(relation, "predicate", "touch") if editor.get(
                relation, "predicate"
            ) == "hold" else editor.delete(relation)
        studio.annotate(number, {"id": number, "result": editor.save()})
    assert "6 relations in 3 videos" in learn(backend).learning_note
    editor = opened(backend, 4)
    assert [editor.get(relation, "predicate") for relation in editor.ids("Relation")] == ["touch", "touch"]
    assert backend.workspace.revisions.held_out(PROJECT)["relation.predicate"]


def test_a_tasks_other_views_are_analysed_for_training_only(backend, studio):
    editor, views = opened(backend), ["/data/upload/1/2.mp4", "/data/upload/1/broken.mp4"]
    editor.set("P1", "entity", "Ada")
    studio.annotate(1, {"id": 1, "result": editor.save()})
    studio.tasks[1]["data"]["views"] = views
    learn(backend)
    assert backend.analyst.analysed == ["1.mp4", "2.mp4"]
    assert len(backend.workspace.galleries.matching(PROJECT).people["Ada"]) == 2


def test_the_wearer_is_named_from_the_tasks_data(backend, studio):
    seen = synthetic.evidence()
    backend.analyst.videos["1.mp4"] = replace(seen, tracks=tuple(replace(track, label="") for track in seen.tracks))
    opened(backend)
    asking = task(1)
    asking["data"]["wearer"] = "Wei"
    assert Editor(backend.predict(asking)[0]["result"]).get("c1", "caption").startswith("Wei ")


def test_another_encoders_gallery_names_nobody_and_is_not_mixed_with_new_portraits(backend):
    database, other = (
        backend.workspace.database,
        Galleries(backend.settings.model_copy(update={"layout_encoder": "other"})),
    )
    backend.workspace.galleries.change(database, PROJECT, lambda _: people.gallery("Ada"))
    assert (other.matching(PROJECT).people, list(other.stored(PROJECT).people)) == ({}, ["Ada"])
    with pytest.raises(GalleryError, match="made with dinov2-small"):
        other.change(database, PROJECT, lambda gallery: gallery.adding(people.gallery("Bo").enrolments))
    assert other.change(database, PROJECT, lambda gallery: gallery.removing("Ada"))

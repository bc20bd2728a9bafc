"""From submitted annotations to a published revision, and from there to the predictions."""

import shutil
import time

import pytest
from filelock import FileLock

import synthetic
from editor_model import Editor
from fake_backend import PROJECT, FakeStudio, task
from hoi_backend.jobs import courier
from hoi_backend.labelstudio.protocol import Labelling
from hoi_backend.labelstudio.responses import taught_scene
from hoi_backend.labelstudio.template import labelling_config
from hoi_backend.learning import loop
from hoi_backend.store.files import Files
from hoi_backend.store.queue import Priority
from hoi_backend.store.trace import Trace
from hoi_models.learning.lessons import trust_in
from simulated_editor import Session, drawn_annotation

CONFIG = labelling_config(synthetic.HABITS)
GOOD = {"id": 1, "result": drawn_annotation(synthetic.habitual_events())}
HARMFUL = {"id": 2, "result": drawn_annotation(synthetic.habitual_events(verbs=("work", "fetch it", "drop it")))}
LEARNED = ["drop it", "work", "fetch it"]


class Team:
    def __init__(self, backend):
        self.backend, self.workspace, self.studio = backend, backend.workspace, FakeStudio(CONFIG)
        backend.analyst.videos = dict.fromkeys((f"{n}.mp4" for n in range(30)), synthetic.evidence(3))
        backend.http.post("/setup", json={"project": PROJECT, "schema": CONFIG})
        backend.worker.work()

    def webhook(self, action):
        assert self.backend.http.post("/webhook", json={"action": action, "project": {"id": 1}}).status_code == 200

    def learn(self, annotation=None, *numbers):
        """Returns the revision that the project then serves."""
        for number in numbers:
            self.studio.annotate(number, *filter(None, [annotation]))
        self.webhook("START_TRAINING")
        self.backend.worker.work()
        return self.project.revision

    @property
    def project(self):
        return self.workspace.projects.get(PROJECT)

    def open(self, number):
        self.backend.predict(task(number), config=self.studio.config)
        self.backend.worker.work()
        return Editor(self.backend.predict(task(number), config=self.studio.config)[0]["result"])


def verbs(editor):
    return [editor.get(event, "verb") for event in editor.ids("Event")[:3]]


@pytest.fixture
def team(backend, monkeypatch):
    team = Team(backend)
    for module in (loop, courier):
        monkeypatch.setattr(module, "client_for", lambda *_: team.studio)
    return team


def test_submits_are_acknowledged_first_and_learned_together(team):
    assert verbs(team.open(20)) != LEARNED
    for number in (1, 2, 3):
        team.studio.annotate(number, GOOD)
        team.webhook("ANNOTATION_CREATED")
    assert team.studio.fetched == []
    assert team.project.learn_at < time.time() + 10
    assert (team.learn(), team.learn()) == (1, 1)
    assert (verbs(team.open(20)), team.open(20).meta("e1")["hoi"]["revision"]) == (LEARNED, 1)
    assert (team.learn(GOOD, 4), team.studio.fetched) == (2, [1, 2, 3, 4])


def test_it_learns_without_any_webhook(team, monkeypatch):
    team.studio.annotate(1, GOOD)
    later = time.time() + team.backend.settings.learn_every + 1
    monkeypatch.setattr(time, "time", lambda: later)
    team.backend.worker.work()
    assert team.project.revision == 1


def test_other_webhooks_and_other_projects_change_nothing(team):
    turn = team.project.learn_at
    team.webhook("TASKS_CREATED")
    team.backend.http.post("/webhook", json={"action": "START_TRAINING", "project": {"id": 11}})
    assert team.project.learn_at == turn


def test_harmful_annotations_are_not_published_and_the_status_says_so(team):
    assert team.learn(GOOD, 1, 2, 3) == 1
    for number in range(4, 12):
        team.studio.annotate(number, {"result": drawn_annotation(synthetic.careless_events(number))})
    assert team.learn() == 1
    assert "make it worse" in team.project.learning_note


def test_ground_truth_wins_and_a_skipped_annotation_teaches_nothing(team):
    for number in (1, 2):
        team.studio.annotate(number, GOOD | {"ground_truth": True}, HARMFUL)
    team.learn(HARMFUL | {"was_cancelled": True}, 3, 4, 5)
    assert (len(team.workspace.revisions.current(PROJECT).videos), verbs(team.open(20))) == (2, LEARNED)


def test_what_was_deleted_is_forgotten(team):
    team.learn(GOOD, 1, 2, 3)
    team.learn(None, 2)
    assert set(team.workspace.revisions.current(PROJECT).videos) == {"1.mp4", "3.mp4"}
    assert team.learn(None, 1, 3) == 0
    assert not [name for name in Files(team.backend.settings).under("projects") if "evidence" in name]


def test_a_rollback_holds_until_the_annotations_change(team):
    assert (team.learn(GOOD, 1, 2), team.learn(GOOD, 3)) == (1, 2)
    assert [team.workspace.revisions.switch(PROJECT) for _ in range(2)] == [1, 0]
    assert (team.learn(), verbs(team.open(20)) == LEARNED, team.learn(GOOD, 4)) == (0, False, 3)


def test_a_failure_while_publishing_leaves_the_old_revision(team, monkeypatch):
    team.learn(GOOD, 1, 2)
    write = Files.write
    monkeypatch.setattr(
        Files, "write", lambda files, name, data: 1 / 0 if "revision" in name else write(files, name, data)
    )
    assert (team.learn(GOOD, 3), verbs(team.open(20))) == (1, LEARNED)
    monkeypatch.setattr(Files, "write", write)
    assert team.learn() == 2


def test_reviewed_videos_outlast_the_cache(team):
    team.learn(GOOD, 1, 2)
    shutil.rmtree(team.backend.settings.home / "cache")
    assert (team.learn(GOOD, 3), team.backend.analyst.analysed) == (2, ["1.mp4", "2.mp4", "3.mp4"])


def test_a_verb_renamed_in_the_config_keeps_its_old_annotations(team):
    team.learn(GOOD, 1, 2)
    team.studio.config = CONFIG.replace('"work"', '"toil"')
    assert (team.learn(), verbs(team.open(20))) == (2, ["drop it", "toil", "fetch it"])
    assert (team.learn(GOOD, 3), verbs(team.open(20))) == (3, ["drop it", "toil", "fetch it"])


def test_only_tasks_that_nobody_started_get_the_new_prediction(team):
    for number in (1, 20, 21):
        team.open(number)
    team.studio.drafts.add(21)
    team.learn(GOOD, 1, 2)
    for _ in range(5):
        courier.renew_outdated(team.workspace)
    assert {n: verbs(Editor(p["result"])) for n, p in team.studio.replaced.items()} == {20: LEARNED}
    assert team.workspace.queue.outdated() is None


def test_an_open_editor_gets_the_new_words_and_keeps_its_spans(team):
    editor = team.open(20)
    spans = {event: editor.get(event, "span") for event in editor.ids("Event")}
    team.learn(GOOD, 1, 2)
    for _ in range(2):
        editor.set("e1", "ask", "refresh")
        editor.apply(
            team.backend.predict(task(20), context={"result": editor.save("Event")}, config=CONFIG)[0]["result"]
        )
    assert {event: editor.get(event, "span") for event in editor.ids("Event")} == spans
    assert (verbs(editor), [event for event in spans if editor.get(event, "standing")]) == (LEARNED, [])


@pytest.mark.parametrize(("lead_time", "accepted"), [(60.0, 1), (1.5, 0.2)])
def test_edits_and_single_accepts_are_truth_and_the_rest_weighs_little(lead_time, accepted):
    session = Session()
    session.editor.set("e1", "verb", "pour")
    for event in ("e2", "e3", "e4"):
        session.editor.accept(event)
    annotation = Labelling(result=session.editor.save(), lead_time=lead_time)
    events = taught_scene(session.config, session.grid, annotation).events
    assert [trust_in(event.verb) for event in events] == [1, accepted, accepted, accepted, 0.2, 0.2]
    assert trust_in(events[0].noun) == 0.2


def test_the_trace_counts_each_state_of_an_annotation_once(team):
    editor = team.open(1)
    editor.set("e1", "ask", "wave")
    editor.apply(team.backend.predict(task(1), context={"result": editor.save("Event")}, config=CONFIG)[0]["result"])
    for _ in range(3):
        team.learn({"id": 5, "result": editor.save(), "created_username": "Ada ada@example.com, 12"}, 1)
    team.learn(None, 1)
    entries = list(Trace(team.workspace.database, PROJECT).entries())
    assert [(entry.kind, entry.annotator) for entry in entries] == [
        ("prediction", None),
        ("refresh", None),
        ("responses", "12"),
        ("deleted", "12"),
    ]
    assert ["e1", "event.noun", "cup"] in [proposal[:3] for proposal in entries[0].content["proposals"]]
    assert entries[1].content["asked"] == {"e1": ["wave"]}


def test_reviews_earn_authority_and_unstarted_tasks_get_it(team):
    def authority(editor):
        return {editor.meta(region)["hoi"]["fields"]["text"]["authority"] for region in editor.ids("Caption")}

    team.studio.config = CONFIG.replace("<Video ", '<Video hoi-error-limit="0.3" ')
    assert authority(team.open(20)) == {"human_confirm"}
    for number in range(1, 15):
        editor = team.open(number)
        for caption in editor.ids("Caption"):
            editor.accept(caption)
        team.studio.annotate(number, {"id": number, "result": editor.save()})
    team.learn()
    while team.workspace.queue.outdated():
        courier.renew_outdated(team.workspace)
    assert "safe_local" in authority(Editor(team.studio.replaced[20]["result"]))


def test_the_worker_goes_on_while_the_command_line_trains(team):
    with FileLock(team.backend.settings.home / f"learn-{PROJECT}.lock"):
        assert team.learn(GOOD, 1, 2) == 0
    assert team.learn() == 1


OTHER = "2.1700000000"


def test_projects_share_no_model_and_no_log(team):
    team.learn(GOOD, 1, 2)
    rows = len(list(Trace(team.workspace.database, PROJECT).entries()))
    team.backend.predict(task(1), config=CONFIG, project=OTHER)
    team.backend.worker.work(Priority.BULK)
    assert verbs(Editor(team.backend.predict(task(1), config=CONFIG, project=OTHER)[0]["result"])) != LEARNED
    assert [entry.kind for entry in Trace(team.workspace.database, OTHER).entries()] == ["prediction"]
    assert len(list(Trace(team.workspace.database, PROJECT).entries())) == rows


def test_a_copied_model_serves_until_the_projects_own_is_better(team):
    team.learn(GOOD, 1, 2, 3)
    revisions = team.workspace.revisions
    team.workspace.projects.remember(OTHER, label_config=CONFIG, learn_at=time.time() + 1000)
    revisions.copy(PROJECT, OTHER)
    assert team.learn(None, 1, 2, 3) == 0
    copy = revisions.copy(OTHER, PROJECT)
    assert (team.learn(GOOD | {"was_cancelled": True}, 4), verbs(team.open(20))) == (copy, LEARNED)
    assert (team.learn(GOOD, 5), "kept the copied model" in team.project.learning_note) == (copy, True)
    assert team.learn(HARMFUL, 5, 6, 7) > copy


def test_a_new_revision_does_not_analyse_again_what_the_cache_evicted(team):
    team.open(20)
    team.learn(GOOD, 1, 2)
    Files(team.backend.settings).trim("cache/evidence-", 0)
    for _ in range(2):
        courier.renew_outdated(team.workspace)
        team.backend.worker.work()
    assert (team.backend.analyst.analysed.count("20.mp4"), team.workspace.queue.outdated()) == (1, None)

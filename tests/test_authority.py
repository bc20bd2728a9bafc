"""Authority is earned from reviewed history, is bounded, and is withdrawn."""

import numpy as np
import pytest
from scipy.stats import binom

from editor_model import Editor
from eval_authority import simulate
from fake_backend import PROJECT, task
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.protocol import Labelling
from hoi_backend.labelstudio.responses import Response, responses_in
from hoi_backend.learning.history import Answered, fit_history
from hoi_backend.learning.supervision import Supervision
from hoi_backend.store.trace import Trace
from hoi_backend.workspace import HISTORY
from hoi_models.control.authority import is_worth_offering
from hoi_models.control.guarantee import Outcome, error_bound, fit_calibration
from hoi_models.control.policy import FieldHistory, Habits, History, Policy
from hoi_models.events.model import EventModel
from hoi_models.learning.model_file import TrainedModel
from hoi_models.ontology import Ontology
from hoi_models.scene import Authority, Event
from simulated_editor import CONFIG, Session

EVENT_FIELDS = [f"event.{name}" for name in Event.FIELDS]
TRUSTED = History(fields=dict.fromkeys(EVENT_FIELDS, FieldHistory(bias=6, safe_from=0.01)))


def test_the_bound_is_clopper_pearsons_for_independent_errors_and_widens_when_they_cluster():
    wrong = np.arange(1000) < 20
    independent = error_bound(np.arange(1000), wrong, 0.05)
    assert binom.cdf(20, 1000, independent) == pytest.approx(0.05, abs=0.002)
    assert (
        independent
        < error_bound(np.arange(1000) % 10, wrong, 0.05)
        < 0.05
        < error_bound(np.arange(1000) // 100, wrong, 0.05)
    )
    assert error_bound(np.arange(1000) % 4, wrong & False, 0.05) == 1


def test_a_good_model_earns_authority_a_poor_one_does_not_and_a_drop_withdraws_it():
    good, poor, dropped = (
        [simulate(seed, [60] * 50, **model) for seed in range(8)]
        for model in ({}, {"sure_error": 0.1}, {"drop_at": 40})
    )
    assert all(run.error < 0.05 and run.applied[-10:].sum() > 0.3 * 600 and not run.applied[:5].any() for run in good)
    assert not any(run.applied.any() for run in poor)
    assert all(run.applied[39] and not run.applied[-3:].any() for run in dropped)


def test_calibration_corrects_an_overconfident_model():
    history = [Outcome(n, score, n % 10 < share) for n in range(500) for score, share in ((0.99, 7), (0.6, 3))]
    policy = Policy(History(fields={"f": FieldHistory(*fit_calibration(history))}))
    assert [policy.confidence("f", score) for score in (0.99, 0.6)] == pytest.approx([0.7, 0.3], abs=0.02)


def to_review(policy, rounds=12):
    editor = Session(rounds=rounds, policy=policy).editor
    return [event for event in editor.ids("Event") if editor.get(event, "review")], editor


def test_safe_events_ask_for_no_review_but_for_a_random_share_and_the_cap_holds():
    asked, editor = to_review(Policy(TRUSTED))
    assert 0 < len(asked) < 0.35 * len(editor.ids("Event"))
    assert all(editor.get(relation, "review") for relation in editor.ids("Relation"))
    assert len(to_review(Policy(TRUSTED, Authority.HUMAN_CONFIRM))[0]) == len(editor.ids("Event"))
    assert set(to_review(Policy(TRUSTED, Authority.HUMAN_ONLY))[1].values("e1")) == {"span", "review", "summary"}


def test_a_safe_value_stays_open_to_a_refresh():
    session = Session(policy=Policy(TRUSTED))
    assert "safe_local" in [session.editor.meta(e)["hoi"]["fields"]["noun"]["authority"] for e in ("e2", "e3")]
    session.refresh("e1", text="jar")
    assert [session.editor.get(event, "noun") for event in ("e2", "e3")] == ["jar", "jar"]


def test_an_annotator_who_seldom_accepts_is_asked_and_not_told():
    history = History(annotators={"7": Habits(leniency=-8)})
    assert [Session(policy=Policy(history, annotator=who)).editor.get("e1", "verb") for who in "17"] == ["take", None]


def test_each_kind_of_response_is_told_apart():
    session = Session()
    editor = session.editor
    editor.set("e1", "verb", "wave")
    editor.accept("e2")
    editor.accept("e3")
    del editor.regions["e4"]
    session.refresh("e3")
    session.refresh("e3", text="wave")
    session.refresh("e1")
    responses = responses_in(session.config, session.grid, Labelling(result=editor.save()), session.log)
    found = {(r.region, r.field): (r.answer, r.right) for r in responses}
    assert [found[f"e{n}", "event.start" if n == 4 else "event.verb"] for n in range(1, 6)] == [
        ("edited", False),
        ("accepted", True),
        ("later_corrected", False),
        ("rejected", False),
        ("untouched", None),
    ]
    assert all(0 < response.score <= 1 for response in responses)


def answered(right, revision=1, annotator="1"):
    notes = {"region": "e1", "field": "event.verb", "score": 0.9, "authority": "human_confirm", "answer": "accepted"}
    responses = [Response(**notes, revision=revision, right=right)] * 20
    return [Answered(task=n, annotation=n, annotator=annotator, seconds=9, responses=responses) for n in range(20)]


@pytest.mark.parametrize(
    ("history", "held_out_errors", "safe_from"),
    [(answered(True), 0, 0.9), (answered(True), 3, None), (answered(None), 0, None), (answered(True, 0), 0, None)],
    ids=["earned", "the new revision is worse", "nothing was reviewed", "earned by the untrained model"],
)
def test_each_revision_is_checked_again(history, held_out_errors, safe_from):
    held_out = {"event.verb": [Outcome(0, 0.9, n >= held_out_errors) for n in range(20)]}
    assert fit_history(history, 2, 0.05, held_out).fields.get("event.verb", FieldHistory()).safe_from == safe_from


def test_habits_are_each_annotators_own():
    habits = fit_history(answered(True) + answered(False, annotator="2"), 0, 0.05, None).annotators
    assert habits["1"].leniency > 0 > habits["2"].leniency


def test_a_project_can_cap_authority_or_switch_assistance_off(backend):
    off, capped = (CONFIG.replace("<Video ", f'<Video hoi-authority="{level}" ') for level in ("Off", "human_only"))
    assert (backend.predict(task(1), config=off), backend.workspace.queue.jobs(PROJECT, [1])) == ([], {})
    backend.predict(task(1), config=capped)
    backend.worker.work()
    assert Editor(backend.predict(task(1), config=capped)[0]["result"]).get("e1", "verb") is None
    assert backend.predict(task(1), config=off) == []


def test_a_team_that_only_corrects_does_not_teach_that_everything_is_wrong():
    errors_only = [
        entry.model_copy(update={"responses": entry.responses + answered(None)[0].responses})
        for entry in answered(False)
    ]
    history = fit_history(errors_only, 1, 0.05, None)
    assert (Policy(history).confidence("event.verb", 0.9), history.annotators["1"].leniency) == pytest.approx((0.9, 0))


def test_a_new_caption_decoder_does_not_inherit_the_templates_bad_record(backend):
    workspace, model = backend.workspace, TrainedModel(EventModel.untrained(Ontology()), (), {}, {})
    workspace.projects.remember(PROJECT, label_config=CONFIG)
    rewritten = {
        "field": "caption.text",
        "score": 0.7,
        "authority": "human_confirm",
        "answer": "edited",
        "right": False,
    }
    content = {"seconds": 60, "responses": [rewritten | {"region": f"c{n}", "revision": 1} for n in range(30)]}
    Trace(workspace.database, PROJECT).append("responses", content, 1, task_id=1, annotation=1)
    offered = []
    for held_out in ({"event.verb": []}, {"event.verb": [], "caption.text": []}, {"caption.text": []}):
        workspace.revisions.publish(PROJECT, model, "", held_out)
        Supervision(workspace, PROJECT, parse_config(CONFIG)).refit()
        policy = Policy(HISTORY.validate_python(workspace.projects.get(PROJECT).history))
        offered.append(is_worth_offering(policy, "caption.text", 0.7))
    assert offered == [False, True, True]

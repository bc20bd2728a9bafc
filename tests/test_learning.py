"""Training on synthetic videos whose labels the cold start gets wrong."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

import synthetic
from hoi_models.complete import complete
from hoi_models.errors import ModelError
from hoi_models.events.model import EventModel
from hoi_models.learning.evaluation import Examiner, estimate
from hoi_models.learning.gate import judge
from hoi_models.learning.labels import fitted_to, renames_between
from hoi_models.learning.lessons import capped
from hoi_models.learning.linear import Choice, fit_ridge, fit_softmax
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.training import train
from hoi_models.ontology import Family, Ontology, Verb
from hoi_models.scene import Scene
from hoi_models.scene_file import scene_from_json
from synthetic import HABITS, habitual_events, lesson


@pytest.fixture(scope="module")
def model():
    return train(HABITS, [lesson(name) for name in "abc"])


def scores(model, protocol="spans_given", taught=None):
    rows = getattr(Examiner(model, taught or lesson("unseen")), protocol)()
    return {name: float(np.mean(values)) for name, values in rows.items()}


def with_notes(events, **notes):
    return [event | {"fields": dict.fromkeys(event, notes)} for event in events]


def test_training_learns_words_onsets_and_spans(model):
    cold = EventModel.untrained(HABITS)
    assert max(scores(cold)["verb"], scores(cold)["noun"], scores(cold, "nothing_given")["complete_match"]) < 0.5
    assert [scores(model)[name] for name in ("verb", "noun", "onset")] == [1, 1, 1]
    assert scores(model)["onset_error_seconds"] < scores(cold)["onset_error_seconds"]
    assert scores(model, "nothing_given")["complete_match"] > 0.8
    assert scores(model, "nothing_given")["tiou"] > 0.8 > scores(cold, "nothing_given")["tiou"]


def test_one_video_is_enough_to_start():
    assert scores(train(HABITS, [lesson("a")]))["verb"] == 1


def test_labels_without_hand_or_onset_train_what_they_have():
    bare = [{key: event[key] for key in ("start", "end", "verb")} for event in habitual_events()]
    model = train(HABITS, [lesson(name, bare) for name in "abc"])
    assert (scores(model)["verb"], model.moment_weights, model.noun_heads) == (1, None, {})


def test_each_hand_gets_its_own_events_where_a_project_has_both_at_work():
    seen = synthetic.evidence(3)
    right, left = seen.hands
    both = replace(seen, hands=(right, replace(left, seen=right.seen, held=right.held, contact=right.contact)))
    events = [event for event in habitual_events() if event["hand"] == "right"]
    events += [{"hand": "left", "start": start, "end": start + 6, "verb": "wave"} for start in (1, 17)]
    lessons = [replace(lesson(name, events), context=synthetic.context(3, HABITS, both)) for name in "abc"]
    drafted = complete(replace(lessons[0].context, model=train(HABITS, lessons)), Scene()).events
    assert sorted((event.hand.value, event.verb.value) for event in drafted) == sorted(
        (e["hand"], e["verb"]) for e in events
    )


def test_a_verbs_family_follows_its_onsets_unless_the_ontology_states_one():
    late = [event | {"onset": event["start"] + 1.1} for event in habitual_events()]
    stated = replace(HABITS, verbs=(Verb("fetch it", stated_family=Family.EARLY), *HABITS.verbs[1:]))
    families = train(stated, [lesson(name, late, stated) for name in "abc"]).statistics.families
    assert [list(Family)[at] for at in families] == [Family.EARLY, Family.LATE, Family.LATE, Family.EARLY]


def test_a_noun_with_no_examples_can_still_win():
    honest = [event | {"noun": synthetic.NOUNS[at // 3]} for at, event in enumerate(habitual_events())]
    model = train(HABITS, [replace(lesson(name, honest), within=(0, 16)) for name in "abc"])
    assert model.counts.nouns[HABITS.noun_index["jar"], 0] == 0
    assert scores(EventModel.untrained(HABITS), taught=lesson("unseen", honest))["noun"] == 1
    assert scores(model, taught=lesson("unseen", honest))["noun"] == 1


def test_a_corrected_noun_reaches_later_events_on_that_object_without_retraining(model):
    events = [{"start": event["start"], "end": event["end"]} for event in habitual_events()]
    events[0]["noun"] = "spoon"
    scene = complete(replace(synthetic.context(3, HABITS), model=model), scene_from_json({"events": events}))
    assert [event.noun.value for event in scene.events[:6]] == ["spoon"] * 3 + ["jar"] * 3


def test_adding_reordering_and_renaming_labels_keeps_what_was_learned(model):
    verbs = tuple(map(Verb, ("Drop_It", "fetch it", "wave", "toil")))
    changed = Ontology(verbs, ("bowl", "cup", "blade", "jar", "spoon"))
    new_names = {"work": "toil", "drop it": "Drop_It", "knife": "blade"}
    events = [{key: new_names.get(value, value) for key, value in event.items()} for event in habitual_events()]
    kept = scores(fitted_to(model, changed), taught=lesson("unseen", events, changed))
    assert (kept["verb"], kept["noun"]) == (1, 1)
    assert renames_between(HABITS, Ontology(tuple(map(Verb, "abcd")), tuple("efgh"))) == {
        "verb": {},
        "noun": {},
        "predicate": {},
    }


def test_our_own_output_does_not_reinforce_itself():
    wrong = habitual_events(verbs=("wave", "wave", "wave"))
    submitted = [lesson(f"s{n}", with_notes(wrong, review="submitted")) for n in range(30)]
    assert train(HABITS, submitted).verb_heads == {}
    assert scores(train(HABITS, [*submitted, *(lesson(name) for name in "abc")]))["verb"] == 1
    assert not lesson("a", with_notes(wrong, review="submitted", authority="safe_local")).trust.any()
    assert not lesson("a", with_notes(wrong, status="suggested")).events
    assert capped(np.array([[1.0], [1.0], *[[0.2]] * 50])).sum() == pytest.approx(3)


def test_the_gate_passes_good_annotations_and_stops_harmful_ones():
    def verdict(added):
        return judge([*(lesson(name) for name in "abc"), *added], set("abc"), lambda lessons: train(HABITS, lessons))

    assert not verdict([lesson("d")]).is_worse
    assert verdict([lesson(f"r{seed}", synthetic.careless_events(seed)) for seed in range(8)]).is_worse


def test_oracle_correction_locks_each_field_before_the_next():
    examiner = Examiner(EventModel.untrained(HABITS), lesson("a"))
    # The cold start misnames every thing: only its first event needs the correction, unless nothing is decoded again.
    assert examiner.corrected_in_order()["noun"] == [False, True, True] * 3
    rows = examiner.corrected_in_order(redecodes=False)
    assert (rows["noun"], rows["zero_edit"]) == ([False] * 9, [False] * 9)
    assert sum(rows["action_reduction"]) == sum(rows["onset"]) + sum(rows["verb"])


def test_a_model_file_drafts_the_same_and_a_foreign_one_is_refused(model):
    stored = TrainedModel.from_bytes(content := TrainedModel(model, ("a", "b"), {}, {}).to_bytes())
    context = synthetic.context(3, HABITS)
    served = stored.serving(HABITS, ("a", "b")).events
    assert complete(replace(context, model=served), Scene()) == complete(replace(context, model=model), Scene())
    with pytest.raises(ModelError, match="features of a and b"):
        stored.serving(HABITS, ("a", "c"))
    for foreign in (b"", content[:-9], content.replace(b'"version":2', b'"version":3')):
        with pytest.raises(ModelError, match="not a model"):
            TrainedModel.from_bytes(foreign)


@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_ridge_is_the_penalised_least_squares_solution(shape):
    random = np.random.default_rng(0)
    features, targets = random.normal(size=shape).astype(np.float32), random.normal(size=(shape[0], 2))
    rows = features - features.mean(axis=0)
    penalty = np.square(rows).sum(axis=1).mean() * np.eye(shape[1])
    expected = np.linalg.solve(rows.T @ rows + penalty, rows.T @ (targets - targets.mean(axis=0)))
    assert fit_ridge(features, targets, np.ones(shape[0]), np.ones(shape[1]), 1.0).weights == pytest.approx(
        expected, abs=1e-4
    )


def test_softmax_weights_match_the_observed_odds():
    choices = [Choice(np.array([[1.0], [0.0]]), np.array(truth), 1) for truth in [[1, 0]] * 300 + [[0, 1]] * 100]
    assert fit_softmax(choices, np.zeros(1), np.full(1, 100.0)) == pytest.approx([np.log(3)], abs=0.02)


def test_the_interval_of_a_share_is_wilsons():
    found = estimate([1.0] * 8 + [0.0] * 2)
    assert (found.low, found.high) == pytest.approx((0.490, 0.943), abs=1e-3)


def test_a_model_file_of_version_1_opens_whole(model):
    arrays = safetensors.numpy.load(TrainedModel(model, ("a", "b"), {}, {}).to_bytes())
    header = json.loads(arrays["header"].tobytes())
    header = {name: header[name] for name in ("encoders", "ontology", "proposer")}
    header |= {"version": 1, "videos": {"clip": "labels"}, "renames": {"verb": {"old": "work"}, "noun": {}}}
    stored = TrainedModel.from_bytes(
        safetensors.numpy.save(arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    )
    assert (stored.taught, stored.renames["verb"], stored.relations) == (
        {"events": {"clip": "labels"}},
        {"old": "work"},
        None,
    )
    assert scores(stored.serving(HABITS, ("a", "b")).events) == scores(model)

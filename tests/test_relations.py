"""The energy graph, and relations learned with it."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import pairs
import synthetic
from hoi_models.complete import complete
from hoi_models.control.policy import NO_HISTORY, FieldHistory, History, Policy
from hoi_models.layers import Network
from hoi_models.learning.graph_training import Example, fit_graph
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.learning.relations import Recipe, train_relations
from hoi_models.lexicon import Lexicon
from hoi_models.metrics.relations import Instance, relation_scores
from hoi_models.relations.graph import SAME_ROW, TIME, Clamp, EnergyGraph, Observed, Slot, fully_connected, time_kernel
from hoi_models.relations.segments import segments_of
from hoi_models.scene import Scene
from hoi_models.scene_file import scene_from_json
from pairs import ONTOLOGY, outing, relation

CHARADES = Slot("verb", 3, False), Slot("object", 4, False), Slot("scene", 2, True)


@pytest.fixture(scope="module")
def model():
    lessons = [RelationLesson(pairs.lesson(seed, outing(seed))) for seed in range(60)]
    return train_relations(ONTOLOGY, lessons, Lexicon.blank(ONTOLOGY), Recipe(epochs=50, hidden=32))


def drafted(model, content, relations=(), policy=NO_HISTORY, **changes):
    lesson = pairs.lesson("new", content | {"relations": list(relations)} | changes)
    return complete(replace(lesson.context, relation_model=model), lesson.scene, policy)


def scores(scene):
    return {r.predicate.value: r.predicate.confidence for r in scene.relations if r.active and not r.has_locks}


def test_messages_equal_the_full_pairwise_energies_in_both_libraries():
    graph, random = (
        EnergyGraph(CHARADES, fully_connected(CHARADES, SAME_ROW, TIME), 5, 8, 2, 2, 2),
        np.random.default_rng(0),
    )
    weights = {
        name: random.normal(0, 0.4, table.shape).astype(np.float32) for name, table in graph.new_weights(random).items()
    }
    features, kernel, network = (
        np.float32(random.normal(size=(6, 5))),
        time_kernel(np.array([0] * 4 + [1] * 2), 1),
        Network(weights),
    )
    unary, inferred = graph.infer(network, Observed(features, {}, {}, {TIME: kernel}))

    seen, current = network.hidden("second", network.hidden("first", features)), unary
    for _ in range(graph.rounds):
        marginals = {slot.name: graph.marginals(network, slot, current[slot.name], None) for slot in CHARADES}
        current = {name: own.copy() for name, own in unary.items()}
        for edge in graph.edges:
            joined = kernel.toarray() if edge.kernel == TIME else np.eye(6)
            for row, gates in enumerate(np.tanh(network.linear(f"{edge.name}.gates", seen))):
                h = np.append(1, gates[:2]) @ weights[f"{edge.source}/{edge.name}/says"].reshape(-1, 3, 2)
                g = np.append(1, gates[2:]) @ weights[f"{edge.to}/{edge.name}/hears"].reshape(-1, 3, 2)
                energy = g @ h.T + (np.diag(weights[f"{edge.to}/{edge.name}/lasts"]) if edge.has_diagonal else 0)
                current[edge.to][row] += energy @ (joined[row] @ marginals[edge.source])

    tensors = Network({name: torch.tensor(table) for name, table in weights.items()}, torch)
    in_torch = graph.infer(tensors, Observed(torch.tensor(features), {}, {}, {TIME: torch.tensor(kernel.toarray())}))[1]
    assert not kernel.toarray()[:4, 4:].any()
    for name, wanted in current.items():
        assert np.allclose(inferred[name], wanted, atol=1e-4)
        assert np.allclose(in_torch[name], wanted, atol=1e-4)


@pytest.mark.parametrize("slots", [CHARADES, (Slot("activity", 4, True),)], ids=["verb, object, scene", "activities"])
def test_other_slots_learn_to_fill_unseen_segments_from_their_neighbours(slots):
    random, chains, odd = np.random.default_rng(0), np.repeat(np.arange(8), 6), np.arange(48) % 2 == 1

    def example():
        kinds = random.integers(12, size=8)[chains]
        targets = {slot.name: np.eye(slot.labels, dtype=np.float32)[kinds % slot.labels] for slot in slots}
        features = np.float32(np.hstack(list(targets.values())) * ~odd[:, None])
        return Example(
            Observed(features, {}, {}, {TIME: time_kernel(chains, 1)}),
            targets,
            dict.fromkeys(targets, np.ones((48, 1), "f")),
        )

    graph = EnergyGraph(slots, fully_connected(slots, SAME_ROW, TIME), sum(slot.labels for slot in slots), hidden=16)
    weights, test = fit_graph(graph, graph.new_weights(random), example, 300, {}), example()
    unary, inferred = graph.infer(Network(weights), test.observed)
    name = slots[0].name
    right = [
        np.mean(own[name][odd].argmax(axis=1) == test.targets[name][odd].argmax(axis=1)) for own in (unary, inferred)
    ]
    assert right[0] + 0.25 < right[1]
    other = np.roll(test.targets[name], 1, axis=1)
    clamped = graph.infer(Network(weights), test.observed._replace(clamps={name: Clamp(~odd[:, None], other)}))[1]
    assert (clamped[name] * other).sum() > (inferred[name] * other).sum()


def test_several_predicates_hold_at_once_and_change_where_they_should(model):
    truth = outing(100, calls=False)
    found = {r.predicate.value: r.span for r in drafted(model, truth).relations if r.predicate.confidence > 0.5}
    assert found.keys() == {"trails", "leads", "walks"}
    for wanted in truth["relations"]:
        assert found[wanted["predicate"]] == pytest.approx((wanted["start"], wanted["end"]), abs=0.7)


def test_a_confirmed_category_changes_the_predicate(model):
    dog, car = (scores(drafted(model, outing(100, thing))) for thing in ("dog", "car"))
    assert min(dog["walks"], car["drives"]) > 0.7 > 0.3 > max(dog.get("drives", 0), car.get("walks", 0))


@pytest.mark.parametrize(("predicate", "category"), [("walks", "dog"), ("drives", "car")])
def test_a_confirmed_predicate_names_an_open_track(model, predicate, category):
    content = outing(100)
    del content["tracks"][1]["category"]
    assert drafted(model, content, [relation("A", predicate, "B")]).tracks[1].category.value == category


def test_a_confirmed_relation_raises_the_one_that_comes_with_it(model):
    alone, told = (scores(drafted(model, outing(100), own)) for own in ([], [relation("A", "calls", "B")]))
    assert told["heeds"] > alone.get("heeds", 0) + 0.2
    assert "calls" not in told


def test_a_drawn_span_gets_its_pair_and_predicate(model):
    drawn = drafted(
        model, outing(100), [{"start": 0, "end": 1.5, "predicate": "trails"}, {"start": 0, "end": 8, "subject": "A"}]
    )
    assert [(r.subject.value, r.predicate.value, r.object.value) for r in drawn.relations[:2]] == [
        ("A", "trails", "B"),
        ("A", "walks", "B"),
    ]


def test_a_deleted_or_corrected_relation_stays_gone(model):
    assert "walks" not in scores(drafted(model, outing(100), deleted={"relations": [relation("A", "walks", "B")]}))
    assert "walks" not in scores(
        drafted(model, outing(100), [relation("A", "calls", "B") | {"origin": "A walks B@0.40"}])
    )


def test_the_controller_stops_offering_what_the_team_rejects(model):
    rejected = Policy(History(fields={"relation.predicate": FieldHistory(bias=-9)}))
    assert len(drafted(model, outing(100), policy=rejected).relations) < 2 < len(drafted(model, outing(100)).relations)


def test_a_crowd_gets_a_timeline_that_can_be_read(model):
    crowd = [
        pairs.track(f"T{n}", ("person", "dog")[n % 2], (0, 9 * n, 3 * n), (8, 900 - 9 * n, 3 * n)) for n in range(100)
    ]
    assert 0 < len(drafted(model, outing(0), tracks=crowd).relations) <= model.settings.most == 5


def test_time_that_nobody_labelled_is_not_a_negative():
    content = outing(0) | {"relations": [relation("A", "walks", "B", 2, 4)]}
    for labelled, trusted in (([], (1.0, 5.0)), ([[0, 8]], (0.0, 8.0))):
        taught = RelationLesson(pairs.lesson("a", content | {"labelled": labelled}))
        (segments,) = segments_of(taught.cues, [("A", "B")], 10)
        targets, trust = taught.targets(segments)
        rows = np.flatnonzero(trust.any(axis=1))
        assert (segments.first[rows].min() / 10, segments.stop[rows].max() / 10) == pytest.approx(trusted, abs=0.6)
        assert set(np.nonzero(targets)[1]) == {2}


def test_training_starts_from_the_untrained_cues_and_uses_contact():
    untrained = complete(synthetic.context(3), Scene())
    held = [r for r in untrained.relations if r.predicate.value == "hold"]
    taught = scene_from_json(
        {"relations": [relation("P1", "hold", r.object.value, *r.span) for r in held[:2]], "labelled": [[0, 16]]}
    )
    context = synthetic.context(3)
    lesson = Lesson("a", context, replace(taught, tracks=untrained.tracks))
    model = train_relations(synthetic.ONTOLOGY, [RelationLesson(lesson)], context.lexicon)
    found = complete(replace(context, relation_model=model), Scene()).relations
    assert [(r.predicate.value, r.object.value) for r in found] == [("hold", r.object.value) for r in held]
    assert found[2].span == pytest.approx(held[2].span, abs=0.4)


def test_scores_of_a_case_worked_out_by_hand():
    def instance(predicate, score, first, frames):
        return Instance(("a", predicate, "b"), score, first, np.tile([0.0, 0, 9, 9], (2, frames, 1)))

    reference = [instance("x", 1, 0, 10), instance("y", 1, 0, 10), instance("z", 1, 0, 10)]
    # A hit, its duplicate, an overlap of 4 in 10, an unknown triplet, and an overlap of exactly a half.
    predicted = [
        instance("x", 5, 0, 10),
        instance("x", 4, 0, 9),
        instance("y", 3, 6, 4),
        instance("w", 2, 0, 10),
        instance("z", 1, 5, 5),
    ]
    rows = relation_scores(predicted[::-1], reference)
    assert (rows["map"], rows["recall_at_50"]) == ([pytest.approx((1 + 2 / 5) / 3)], [1, 1, 0])
    assert (rows["precision_at_1"], rows["precision_at_5"]) == ([1], [3 / 4])

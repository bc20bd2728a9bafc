"""HOP, the exact decoder, context and the proposer's cuts, each against a slow and obvious version."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hoi_models.events.decode import Clamps, Scores, decode
from hoi_models.events.hop import TEMPLATES, HandWindow, onset_prior
from hoi_models.events.links import Link, find_links, link_tables, propagate
from hoi_models.events.proposer import cut_lane
from hoi_models.events.statistics import MEANWHILE, NEXT
from hoi_models.geometry import softmax
from hoi_models.ontology import Family

SEEDS = st.integers(0, 10**6)


@given(SEEDS, *(st.none() | st.integers(0, size - 1) for size in (5, 4, 3)))
def test_decoding_equals_brute_force_under_every_pattern_of_locks(seed, onset, verb, noun):
    random = np.random.default_rng(seed)
    pairs = np.where(random.random((4, 3)) < 0.4, -np.inf, random.normal(size=(4, 3)))
    scores = Scores(random.normal(size=4), random.normal(size=3), pairs, random.normal(size=(4, 5)))
    joint = {
        (o, v, n): scores.verb[v] + scores.noun[n] + pairs[v, n] + scores.verb_onset[v, o]
        for o, v, n in product(range(5), range(4), range(3))
        if onset in (None, o) and verb in (None, v) and noun in (None, n) and np.isfinite(pairs[v, n])
    }
    decoded = decode(scores, Clamps(onset, verb, noun))
    assert (decoded and (decoded.onset, decoded.verb, decoded.noun)) == max(joint, key=joint.get, default=None)


@given(SEEDS, st.booleans())
def test_context_along_a_chain_equals_brute_force_when_one_word_is_known(seed, verbs_known):
    random, links = np.random.default_rng(seed), [Link(0, 1, NEXT), Link(1, 2, MEANWHILE)]
    verbs, nouns, sameness = random.normal(size=(3, 3)), random.normal(size=(3, 3)), random.normal(size=2)
    (verbs if verbs_known else nouns)[np.arange(3), random.integers(3, size=3)] = 60
    tables = link_tables(random.normal(size=(2, 3, 3)), random.normal(size=(2, 3, 3)), 3)
    exact = np.zeros((3, 3))
    for vs, ns in product(product(range(3), repeat=3), repeat=2):
        mass = np.exp(sum(verbs[at, vs[at]] + nouns[at, ns[at]] for at in range(3)))
        for link, extra in zip(links, sameness, strict=True):
            same = ns[link.first] == ns[link.second]
            mass *= tables[same][link.kind, vs[link.first], vs[link.second]] * np.exp(extra * same)
        exact[np.arange(3), ns if verbs_known else vs] += mass
    added = propagate(verbs, nouns, np.ones((3, 3)), links, tables, sameness)
    beliefs = softmax(nouns + added[1] if verbs_known else verbs + added[0])
    assert beliefs == pytest.approx(exact / exact.sum(axis=1, keepdims=True), abs=1e-4)


def test_links_follow_the_person_and_while_both_hands_work_each_hand():
    spans = [(0, 1), (1, 2), (3, 9), (4, 5), (6, 7), (9, 10), (40, 41), (0, 1)]
    sides = ["left", "right", "left", "right", "right", "left", "left", "left"]
    links = {(link.first, link.second, link.kind) for link in find_links(spans, ["P1"] * 7 + ["P2"], sides)}
    in_order = {(first, second, NEXT) for first, second in [(0, 1), (1, 2), (1, 3), (3, 4), (2, 5)]}
    assert links == in_order | {(2, 3, MEANWHILE), (2, 4, MEANWHILE)}


def window(rate=10, seen=1.0, purity=0.9, valley=0.5):
    positions = np.arange(3 * rate) / (3 * rate)
    return HandWindow(3, positions, np.abs(positions - valley) ** 0.5, positions < seen, purity)


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize(
    ("family", "valley", "onset"),
    [(Family.MID, 0.5, 0.5), (Family.EARLY, 0.3, 0.3), (Family.LATE, 0.7, 0.7), (Family.BOUNDARY, 0.5, 0.0)],
)
def test_hop_finds_the_contact_that_suits_the_family_at_any_rate(rate, family, valley, onset):
    prior = onset_prior(window(rate, valley=valley), TEMPLATES[family], 1.0)
    assert prior.position == pytest.approx(onset, abs=0.07)
    assert prior.band[0] <= prior.position <= prior.band[1]


@pytest.mark.parametrize("weakness", [{"seen": 0.2}, {"purity": 0.5}, {"valley": 2.0}])
def test_hop_abstains_on_weak_evidence(weakness):
    assert onset_prior(window(**weakness), TEMPLATES[Family.MID], 0.3) is None


def test_the_proposer_ignores_a_blip_and_cuts_between_kinds():
    kinds = np.repeat([0, 1, 0, 1, 2, 0], [5, 8, 1, 6, 10, 5])
    scores = np.column_stack([np.eye(3)[kinds], np.zeros(len(kinds))])
    assert cut_lane(scores, 10, np.array([[0.1, 0, 0], [0.01, 0, 0]])) == [
        [(5, 20), (20, 30)],
        [(5, 13), (14, 20), (20, 30)],
    ]

"""The first stage of training: count the statistics, and fit a head for each block of features."""

from dataclasses import replace

import numpy as np

from hoi_models.events.adapter import AT_ONSET, BLOCKS, EventState, hand_prior
from hoi_models.events.completion import links_between
from hoi_models.events.model import EventModel
from hoi_models.events.statistics import Counts
from hoi_models.geometry import Array
from hoi_models.learning.lessons import NOUN, ONSET, VERB, Lesson, capped
from hoi_models.learning.linear import Head, fit_ridge, spreads

MAX_EXAMPLES = 3000  # for each head, since solving is cubic in them


def fit_heads(blank: EventModel, lessons: list[Lesson]) -> EventModel:
    if not lessons:
        return blank
    trust = capped(np.concatenate([lesson.trust for lesson in lessons]))
    states = [state for lesson in lessons for state in lesson.states]
    model = replace(blank, counts=_counts(blank, lessons, trust))
    labels = np.array([(state.clamps.verb or 0, state.clamps.noun or 0) for state in states])
    heads: tuple[dict[str, Head], dict[str, Head]] = {}, {}
    for block in (*BLOCKS, AT_ONSET):
        features = [_features(model, state, block) for state in states]
        for column, field in enumerate((VERB, NOUN)):
            usable = trust[:, field] * [row is not None for row in features]
            if len(rows := _balanced(labels[:, column], usable)) > 1:
                stacked = np.array([features[row] for row in rows])
                scale = spreads(stacked) if block in ("motion", AT_ONSET) else np.ones(stacked.shape[1], np.float32)
                targets = labels[rows, column, None] == np.arange(blank.allowed.shape[column])
                heads[column][block] = fit_ridge(stacked, targets, usable[rows], scale)
    return replace(model, verb_heads=heads[0], noun_heads=heads[1])


def _features(model: EventModel, state: EventState, block: str) -> Array | None:
    if block != AT_ONSET:
        return state.view.blocks.get(block)
    # With no onset in the label, the place is guessed without the verb, as it will be for a new event.
    blind = replace(state, clamps=replace(state.clamps, verb=None))
    return state.view.at_onset(hand_prior(model, blind, state.view.untrained[0][:, 0])[1])


def _balanced(labels: Array, trust: Array) -> Array:
    """Past the limit, the commonest labels give up their least trusted and oldest examples."""
    rows = np.flatnonzero(trust)[::-1]
    rows = rows[np.lexsort([-trust[rows], labels[rows]])]
    rank = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return rows[np.argsort(rank, kind="stable")[:MAX_EXAMPLES]]


def _counts(blank: EventModel, lessons: list[Lesson], trust: Array) -> Counts:
    counts = Counts.zeros(*blank.allowed.shape)
    for lesson, own in zip(lessons, np.split(trust, np.cumsum([len(each.states) for each in lessons])), strict=False):
        for state, weight in zip(lesson.states, own, strict=True):
            verb, noun = state.clamps.verb or 0, state.clamps.noun or 0
            moments = state.view.positions[state.clamps.onset or 0] ** np.arange(3)
            counts.verbs[verb] += [weight[VERB], *(weight[[VERB, ONSET]].min() * moments)]
            counts.nouns[noun] += [weight[NOUN], *(weight[[NOUN, ONSET]].min() * moments)]
            counts.pairs[verb, noun] += weight[[VERB, NOUN]].min() * ("scr" not in blank.without)
        for link in links_between(lesson.states):
            first, second = lesson.states[link.first].clamps, lesson.states[link.second].clamps
            weight = own[[link.first, link.second]].min(axis=0)
            # Verbs without their nouns still tell the order, and nothing about the object.
            stays = float(first.noun == second.noun) if weight[NOUN] else 0.5
            counts.follows[first.verb or 0, second.verb or 0, link.kind] += weight[VERB] * np.array([1 - stays, stays])
    return counts

"""The second stage: weigh the cues, on reviewed events that the heads have not seen, under every pattern of locks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from hoi_models.events import adapter, weights
from hoi_models.events.adapter import FAMILIES, Cues, EventState
from hoi_models.events.completion import guide_onsets, links_between, on_one_track
from hoi_models.events.decode import Clamps
from hoi_models.events.links import Link
from hoi_models.events.model import EventModel
from hoi_models.geometry import Array
from hoi_models.learning.lessons import NOUN, ONSET, VERB, Lesson
from hoi_models.learning.linear import Choice, fit_softmax

Unseen = list[tuple[EventModel, Lesson]]
ONSET_SLACK_SECONDS = 0.1
HALF_WORTH_VIDEOS = 3
MOMENT_LEEWAY = 1.5
FAMILY_LEEWAY = 0.5


def calibrated(model: EventModel, unseen: Unseen) -> EventModel:
    """`unseen` pairs each lesson with heads that were fitted without it."""
    # Parts of one video share their objects, so they say nothing of how far the heads carry over to another video.
    videos = len({lesson.name for _, lesson in unseen})
    worth = (videos - 1) / (videos - 1 + HALF_WORTH_VIDEOS)
    choices = [replace(c, trust=c.trust * worth) for heads, lesson in unseen for c in _word_choices(heads, lesson)]
    model = replace(model, weights=fit_softmax(choices, weights.USUAL_SEMANTIC, weights.SEMANTIC_LEEWAY))
    choices = [c for heads, lesson in unseen for c in _onset_choices(replace(heads, weights=model.weights), lesson)]
    if not choices:
        return model
    fixed = len(weights.ONSET_CUES)
    count = (choices[0].cues.shape[1] - fixed) // (1 + len(FAMILIES))
    leeway = np.concatenate([weights.ONSET_LEEWAY, np.repeat([MOMENT_LEEWAY, *[FAMILY_LEEWAY] * len(FAMILIES)], count)])
    fitted = fit_softmax(choices, np.pad(weights.USUAL_ONSET, (0, len(leeway) - fixed)), leeway)
    moments = fitted[fixed:].reshape(-1, count)
    return replace(model, onset_weights=fitted[:fixed], moment_weights=(moments[0] + moments[1:]).astype(np.float32))


def _word_choices(model: EventModel, lesson: Lesson) -> Iterator[Choice]:
    """Each verb and noun, with and without its onset, the other word, and the events before it."""
    states, reviewed = lesson.states, lesson.trust == 1
    cues = adapter.global_cues(model, [state.view for state in states])
    before: dict[int, list[Link]] = {}
    for link in links_between(states):
        before.setdefault(link.second, []).append(link)
    onset_patterns = (False, True) if reviewed[:, ONSET].any() else (False,)
    context_patterns = (False,) if "context" in model.without else (False, True)
    for knows_onset, knows_earlier in product(onset_patterns, context_patterns):
        patterned = Cues(cues.verbs.copy(), cues.nouns.copy())
        if knows_earlier:
            known = [
                replace(state, clamps=_only(state.clamps, row)) for state, row in zip(states, reviewed, strict=True)
            ]
            adapter.put_confirmed_cues(model, patterned, known, {}, np.tri(len(states), k=-1, dtype=bool))
        hidden = [
            replace(s, clamps=_only(s.clamps, row & [knows_onset, False, False, False]))
            for s, row in zip(states, reviewed, strict=True)
        ]
        guide_onsets(model, patterned, hidden)
        for row in range(len(states)):
            links = [link for link in before.get(row, ()) if knows_earlier and reviewed[link.first, VERB]]
            for field, knows_other in product((VERB, NOUN), (False, True)):
                if reviewed[row, field]:
                    clamps = _only(states[row].clamps, reviewed[row] & [False, knows_other, knows_other, False])
                    table = _candidates(model, patterned, states, row, field, clamps, links)
                    truth = np.arange(len(table)) == (
                        states[row].clamps.verb if field == VERB else states[row].clamps.noun
                    )
                    yield Choice(table, truth, 1 / (2 * len(onset_patterns) * len(context_patterns)))


def _only(clamps: Clamps, known: Array) -> Clamps:
    values = clamps.onset, clamps.verb, clamps.noun
    return Clamps(*(value if is_known else None for value, is_known in zip(values, known, strict=False)))


def _candidates(
    model: EventModel, cues: Cues, states: list[EventState], row: int, field: int, known: Clamps, links: list[Link]
) -> Array:
    """(labels, SEMANTIC_CUES) for one field of one event."""
    own, columns = (cues.verbs, weights.VERB_COLUMNS) if field == VERB else (cues.nouns, weights.NOUN_COLUMNS)
    table, statistics = np.zeros((own.shape[1], len(weights.SEMANTIC_CUES)), np.float32), model.statistics
    table[:, columns] = own[row]
    pair, follow, stay, on_track = table[:, weights.JOINT_COLUMNS].T
    if field == VERB and known.noun is not None:
        pair += statistics.pair_ratio[:, known.noun]
    if field == NOUN and known.verb is not None:
        pair += statistics.pair_ratio[known.verb]
    for link in links:
        earlier = states[link.first].clamps
        if field == VERB:
            follow += statistics.follow_ratio[link.kind, earlier.verb]
        elif earlier.noun is not None and known.verb is not None:
            stay[earlier.noun] += statistics.stay_logit[link.kind, earlier.verb, known.verb]
            on_track[earlier.noun] += on_one_track(states, link)
    return table


def _onset_choices(model: EventModel, lesson: Lesson) -> Iterator[Choice]:
    """Each onset, with the verb and noun that the model guesses and with the right ones."""
    if not len(rows := np.flatnonzero(lesson.trust[:, ONSET] == 1)):
        return
    verbs, nouns = adapter.global_cues(model, [state.view for state in lesson.states]).scores(model)
    for row, knows_words in product(rows, (False, True)):
        state = lesson.states[row]
        view, clamps = state.view, _only(state.clamps, np.array([False, knows_words, knows_words]))
        verb = int(verbs[row].argmax()) if clamps.verb is None else clamps.verb
        noun = int(nouns[row].argmax()) if clamps.noun is None else clamps.noun
        prior = adapter.hand_prior(model, replace(state, clamps=clamps), verbs[row])[0]
        hop, by_verb, by_noun = adapter.onset_cues(model, view, prior, noun)
        copies = np.append(1, np.arange(len(FAMILIES)) == model.statistics.families[verb]).astype(np.float32)
        off = (view.positions - view.positions[state.clamps.onset]) * view.seconds / ONSET_SLACK_SECONDS
        truth = np.exp(-0.5 * np.square(off))
        cues = np.column_stack([hop, by_verb[verb], by_noun, np.kron(copies, view.moments)]).astype(np.float32)
        yield Choice(cues, truth / truth.sum(), 0.5)

"""Verb and noun scores with no training: how contact changes, and image-text match."""

import numpy as np

from hoi_models.context import Context
from hoi_models.events.view import EventView
from hoi_models.geometry import Array, log_softmax
from hoi_models.ontology import Phase

CONTEXT_SECONDS = 0.8
PLAIN_VERB_WEIGHT = 4.0
VERB_MATCH_WEIGHT = 0.5
NOUN_TEMPERATURE = 1.0
TRACK_SHARE = 0.4
NO_OBJECT_SHARE = {True: 0.01, False: 0.2}  # by whether a thing was found in the hand


def phase_probabilities(context: Context, view: EventView) -> dict[Phase, float]:
    """Contact that begins in the event is a taking, contact that ends a putting down, and the rest is work or rest."""
    hand, part = view.hand, view.part
    if hand is None:
        return dict.fromkeys(Phase, 0.25)
    reach = max(1, round(CONTEXT_SECONDS * context.evidence.rate))
    in_hand = hand.held == view.thing if view.thing >= 0 else hand.held >= 0
    starts_video = hand.first + part.start == 0
    ends_video = hand.first + part.stop >= len(context.evidence.times) - 2
    # At the ends of a video there is no before or after, so the event's own first or last moment stands in.
    before = float(in_hand[0]) if starts_video else in_hand[max(part.start - reach, 0) : part.start].sum() / reach
    after = float(in_hand[-1]) if ends_video else in_hand[part.stop : part.stop + reach].sum() / reach
    moving = float(np.clip(np.median(hand.speed[part]) / 0.6, 0.3, 0.8))
    brief = float(np.clip(2.5 / (view.span[1] - view.span[0]), 0.2, 1))
    passing = (1 - before) * (1 - after)
    weights = {
        Phase.ACQUIRE: brief * ((1 - before) * after + 0.4 * passing + 0.15),
        Phase.RELEASE: brief * (before * (1 - after) + 0.2 * passing + 0.1),
        Phase.MANIPULATE: moving * (before * after + 0.4 * passing + 0.35),
        Phase.HOLD: (1 - moving) * (before * after + 0.15),
    }
    return {phase: weight / sum(weights.values()) for phase, weight in weights.items()}


def verb_scores(context: Context, view: EventView) -> Array:
    """Log-probabilities: each phase's share is divided among its verbs by plainness and image-text match."""
    verbs = context.ontology.verbs
    match = VERB_MATCH_WEIGHT * context.logits(view.look, context.lexicon.verbs)
    weights = np.exp(match - match.max()) * [PLAIN_VERB_WEIGHT if verb.is_plain else 1.0 for verb in verbs]
    scores = np.zeros(len(verbs))
    for phase, probability in phase_probabilities(context, view).items():
        members = np.array([verb.phase is phase for verb in verbs])
        if members.any():
            scores[members] = np.log(probability * weights[members] / weights[members].sum())
    return log_softmax(scores)


def noun_scores(context: Context, view: EventView) -> Array:
    """Log-probabilities of the nouns and then of "no object", from the crop at the hand and the held track's crops."""
    count = len(context.ontology.nouns)
    if not count:
        return np.zeros(1)
    logits = context.logits(view.look, context.lexicon.names[:count])
    if view.thing >= 0:
        logits = (1 - TRACK_SHARE) * logits + TRACK_SHARE * context.track_name_logits[view.thing, :count]
    nothing = NO_OBJECT_SHARE[view.thing >= 0]
    return np.append(log_softmax(logits / NOUN_TEMPERATURE) + np.log(1 - nothing), np.log(nothing))

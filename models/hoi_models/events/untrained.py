"""What speaks for each verb and noun with no training: how contact changes, and image-text match."""

import numpy as np

from hoi_models.context import Context
from hoi_models.evidence import HandSignal
from hoi_models.geometry import Array
from hoi_models.ontology import Phase

CONTEXT_SECONDS = 0.8
PLAIN_VERB_WEIGHT = 4.0
SHARE_POWER = 0.85  # a phase with many verbs must not always lose to one that has a single verb


def untrained_cues(
    context: Context, hand: HandSignal | None, part: slice, thing: int, look: Array, seconds: float
) -> tuple[Array, Array]:
    """The verb prior and the noun support of eq. 12: (verbs, 2) and (nouns + 1, 4)."""
    verbs, count = context.ontology.verbs, len(context.ontology.nouns)
    plainness = np.array([PLAIN_VERB_WEIGHT if verb.is_plain else 1.0 for verb in verbs])
    prior = np.zeros(len(verbs))
    for phase, probability in _phase_probabilities(context, hand, part, thing, seconds).items():
        members = np.array([verb.phase is phase for verb in verbs])
        prior[members] = probability * (plainness[members] / plainness[members].sum()) ** SHARE_POWER
    match = context.logits(look, context.lexicon.verbs)
    nouns = np.zeros((count + 1, 4), np.float32)
    if count:
        at_hand = context.logits(look, context.lexicon.names[:count])
        on_track = context.track_name_logits[thing, :count] if thing >= 0 else at_hand
        nouns[:count, :2] = np.column_stack([at_hand - at_hand.mean(), on_track - on_track.mean()])
    nouns[count, 2 if thing >= 0 else 3] = 1
    return np.column_stack([np.log(prior), match - match.mean()]), nouns


def _phase_probabilities(
    context: Context, hand: HandSignal | None, part: slice, thing: int, seconds: float
) -> dict[Phase, float]:
    """Contact that begins in the event is a taking, contact that ends a putting down, and the rest is work or rest."""
    if hand is None:
        return dict.fromkeys(Phase, 0.25)
    reach = max(1, round(CONTEXT_SECONDS * context.evidence.rate))
    in_hand = hand.held == thing if thing >= 0 else hand.held >= 0
    starts_video = hand.first + part.start == 0
    ends_video = hand.first + part.stop >= len(context.evidence.times) - 2
    # At the ends of a video there is no before or after, so the event's own first or last moment stands in.
    before = float(in_hand[0]) if starts_video else in_hand[max(part.start - reach, 0) : part.start].sum() / reach
    after = float(in_hand[-1]) if ends_video else in_hand[part.stop : part.stop + reach].sum() / reach
    moving = float(np.clip(np.median(hand.speed[part]) / 0.6, 0.3, 0.8))
    brief = float(np.clip(2.5 / seconds, 0.2, 1))
    passing = (1 - before) * (1 - after)
    weights = {
        Phase.ACQUIRE: brief * ((1 - before) * after + 0.4 * passing + 0.15),
        Phase.RELEASE: brief * (before * (1 - after) + 0.2 * passing + 0.1),
        Phase.MANIPULATE: moving * (before * after + 0.4 * passing + 0.35),
        Phase.HOLD: (1 - moving) * (before * after + 0.15),
    }
    return {phase: weight / sum(weights.values()) for phase, weight in weights.items()}

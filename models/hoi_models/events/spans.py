"""Finding each hand's events with no training. The paper takes spans as given."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from hoi_models.evidence import Evidence, HandSignal
from hoi_models.scene import Span

MIN_CONTACT_SHARE = 0.2
OWN_WORK_STRENGTH = 2.0
FREE = -2


@dataclass(frozen=True, eq=False)
class SpanProposal:
    """Without a hand, whichever of the owner's is busiest gets it."""

    owner: str | None
    hand: HandSignal | None
    span: Span
    confidence: float


def propose_spans(evidence: Evidence) -> list[SpanProposal]:
    """The pieces of each hand's time that have contact.

    Work done with both hands is one event, given to the busier hand, unless each is busy with its own object.
    """
    pieces = [(hand, slice(*piece)) for hand in evidence.hands for piece in hand.pieces.tolist()]
    rated = [(_strength(hand, part), hand, part) for hand, part in pieces]
    worked_on: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(evidence.times), FREE))
    proposals = []
    for strength, hand, part in sorted(rated, key=lambda entry: -entry[0]):
        contact, thing = float(np.mean(hand.held[part] >= 0)), held_track(hand, part)
        first, stop = hand.first + part.start, hand.first + part.stop
        other_hand = worked_on[hand.owner][first:stop]
        is_own_work = np.mean(other_hand != FREE) < 0.5 or (strength > OWN_WORK_STRENGTH and thing not in other_hand)
        if contact >= MIN_CONTACT_SHARE and is_own_work:
            other_hand[:] = thing
            proposals.append(SpanProposal(hand.owner, hand, evidence.span(first, stop), 0.3 + 0.2 * contact))
    return sorted(proposals, key=lambda proposal: proposal.span)


def held_track(hand: HandSignal, part: slice) -> int:
    """The track with most contact during `part` of the hand's arrays, or -1."""
    held = hand.held[part]
    touching = held >= 0
    return int(np.bincount(held[touching], hand.contact[part][touching]).argmax()) if touching.any() else -1


def _strength(hand: HandSignal, part: slice) -> float:
    return float(np.minimum(hand.speed[part], 3).mean() + 2 * hand.contact[part].mean())

"""Lock-aware Partial Event Completion (IMPACT-HOI section III) of one video's events, together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hoi_models.events import adapter
from hoi_models.events.adapter import Cues, EventState
from hoi_models.events.decode import Clamps, Decoded, Scores, decode
from hoi_models.events.hop import OnsetPrior
from hoi_models.events.links import Link, find_links, propagate
from hoi_models.events.model import EventModel
from hoi_models.events.onset import onset_confidence
from hoi_models.events.view import EventView
from hoi_models.events.weights import JOINT_COLUMNS
from hoi_models.geometry import Array, log_softmax, softmax

RULED_OUT = -40.0
KNOWN_ONSET_WEIGHT = 0.5


@dataclass(frozen=True)
class Completion:
    decoded: Decoded
    onset_confidence: float


def complete_events(model: EventModel, states: Sequence[EventState], named: dict[str, int]) -> list[Completion | None]:
    """None for an event that has nothing open, or whose locks leave nothing feasible."""
    if not states:
        return []
    cues = _global_cues(model, [state.view for state in states])
    has_context = "context" not in model.without
    if has_context:
        adapter.put_confirmed_cues(model, cues, states, named, ~np.eye(len(states), dtype=bool))
    guides = guide_onsets(model, cues, states)
    verbs, nouns = cues.scores(model)
    for row, state in enumerate(states):
        for scores, locked in ((verbs, state.clamps.verb), (nouns, state.clamps.noun)):
            if locked is not None:
                scores[row], scores[row, locked] = RULED_OUT, 0
    links = links_between(states) if has_context else []
    sameness = model.weights[JOINT_COLUMNS][3] * np.array([on_one_track(states, link) for link in links])
    added = propagate(verbs, nouns, np.exp(model.pair_scores), links, model.link_tables, sameness)
    return [
        _Event(model, cues, row, state, added[0][row], added[1][row]).completed(*guides[row])
        if None in (state.clamps.onset, state.clamps.verb, state.clamps.noun)
        else None
        for row, state in enumerate(states)
    ]


def _global_cues(model: EventModel, views: list[EventView]) -> Cues:
    """Correcting a word changes none of them, so the last refresh's are kept."""
    memory = views[0].context.memory
    if (last := memory.get("cues")) is None or last[0] != (model, views):
        last = memory["cues"] = (model, views), adapter.global_cues(model, views)
    return Cues(last[1].verbs.copy(), last[1].nouns.copy())


def guide_onsets(model: EventModel, cues: Cues, states: Sequence[EventState]) -> list[tuple[OnsetPrior | None, int]]:
    """HOP from the coarse pass, and then the onset-local cues at the place that it points to."""
    guides = [adapter.hand_prior(model, *pair) for pair in zip(states, cues.scores(model)[0], strict=True)]
    for row, (state, (_, onset)) in enumerate(zip(states, guides, strict=True)):
        adapter.put_onset_cues(model, cues, row, state, onset)
    return guides


def links_between(states: Sequence[EventState]) -> list[Link]:
    return find_links([s.view.span for s in states], [s.person for s in states], [s.side for s in states])


def on_one_track(states: Sequence[EventState], link: Link) -> bool:
    return states[link.first].thing == states[link.second].thing != ""


def _same_band(one: OnsetPrior | None, other: OnsetPrior | None) -> bool:
    return (one and (one.position, one.band)) == (other and (other.position, other.band))


@dataclass(frozen=True, eq=False)
class _Event:
    model: EventModel
    cues: Cues
    row: int
    state: EventState
    verb_context: Array
    noun_context: Array

    def completed(self, prior: OnsetPrior | None, guess: int) -> Completion | None:
        """Eq. 15: the first hypothesis goes back into the features, and the second stands unless it is less sure."""
        first = self._decoded(prior)
        if first is None or self.state.clamps.onset is not None or "feedback" in self.model.without:
            return first
        assumed = replace(self.state, clamps=Clamps(verb=first.decoded.verb))
        fed_back = adapter.hand_prior(self.model, assumed, first.decoded.verb_marginal)[0]
        if _same_band(fed_back, prior) and (first.decoded.onset == guess or not self.model.verb_heads):
            return first
        adapter.put_onset_cues(self.model, self.cues, self.row, self.state, first.decoded.onset)
        second = self._decoded(fed_back)
        return second if second and second.decoded.joint_probability >= first.decoded.joint_probability else first

    def _decoded(self, prior: OnsetPrior | None) -> Completion | None:
        view, clamps = self.state.view, self.state.clamps
        verbs, nouns = self.cues.scores(self.model, self.row)
        verbs, nouns = verbs + self.verb_context, nouns + self.noun_context
        onsets = adapter.onset_scores(
            self.model, view, prior, int(nouns.argmax()) if clamps.noun is None else clamps.noun
        )
        # An open onset is relative to its peak, so that a verb gains nothing from having a narrow one.
        is_open = clamps.onset is None
        onsets = onsets - onsets.max(axis=1, keepdims=True) if is_open else KNOWN_ONSET_WEIGHT * log_softmax(onsets)
        decoded = decode(Scores(verbs, nouns, self.model.pair_scores, onsets), clamps)
        if decoded is None:
            return None
        shares = softmax(onsets[decoded.verb])
        return Completion(decoded, onset_confidence(view.positions, shares, decoded.onset, view.seconds))

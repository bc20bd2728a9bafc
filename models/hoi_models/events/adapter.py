"""The semantic adapter (IMPACT-HOI eqs. 12 and 13): the cues for every verb, noun and onset of an event.

Linear heads read the frozen features. Their scores stand beside image-text match as cues whose weights do not depend
on the label, so a label with no examples can still win.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hoi_models.events.decode import Clamps
from hoi_models.events.hop import TEMPLATES, OnsetPrior
from hoi_models.events.model import EventModel
from hoi_models.events.onset import log_bell, prior_scores
from hoi_models.events.view import EventView
from hoi_models.events.weights import NOUN_COLUMNS, NOUN_CUES, VERB_COLUMNS, VERB_CUES
from hoi_models.geometry import Array, softmax
from hoi_models.learning.linear import Head
from hoi_models.ontology import Family

BLOCKS = ("motion", "layout", "look")
AT_ONSET = "onset"
FAMILIES = list(Family)
CORRECTED_VOTE = 10
LATELY_SECONDS = 12.0
SAME_THING_SECONDS = 20.0


@dataclass(frozen=True, eq=False)
class EventState:
    """The partial state of eq. 2. `corrected` is whether a person set the noun, which outweighs accepting one."""

    view: EventView
    clamps: Clamps
    person: str | None = None
    side: str | None = None
    corrected: bool = False
    track: str | None = None  # the scene's track for the thing, which a person may have merged or split

    @property
    def has_no_object(self) -> bool:
        """A person said so. That is about this event, and names nothing that others are done to."""
        return self.clamps.noun == len(self.view.context.ontology.nouns)

    @property
    def thing(self) -> str:
        """Equal for events on one object, and empty when there is none."""
        if self.has_no_object:
            return ""
        return self.track or ("" if self.view.thing < 0 else f"#{self.view.thing}")


@dataclass(frozen=True, eq=False)
class Cues:
    """(events, labels, cues), in the order of VERB_CUES and NOUN_CUES."""

    verbs: Array
    nouns: Array

    def scores(self, model: EventModel, rows: slice | int = slice(None)) -> tuple[Array, Array]:
        return self.verbs[rows] @ model.weights[VERB_COLUMNS], self.nouns[rows] @ model.weights[NOUN_COLUMNS]

    def put(
        self, name: str, verbs: Array | float, nouns: Array | float, rows: slice | int | Array = slice(None)
    ) -> None:
        self.verbs[rows, :, list(VERB_CUES).index(f"verb_{name}")] = verbs
        self.nouns[rows, :, list(NOUN_CUES).index(f"noun_{name}")] = nouns


def global_cues(model: EventModel, views: Sequence[EventView]) -> Cues:
    """Everything that depends on neither the locks nor the onset."""
    verbs, nouns = model.allowed.shape
    cues = Cues(
        *(np.zeros((len(views), *shape), np.float32) for shape in ((verbs, len(VERB_CUES)), (nouns, len(NOUN_CUES))))
    )
    for row, view in enumerate(views):
        cues.verbs[row, :, :2], cues.nouns[row, :, :4] = view.untrained
    for block in BLOCKS:
        if (block in model.verb_heads or block in model.noun_heads) and block in views[0].blocks:
            cues.put(block, *_head_scores(model, block, np.array([view.blocks[block] for view in views])))
    examples = model.counts.verbs[:, 0], model.counts.nouns[:, 0]
    cues.put("frequency", *(np.log1p(count) for count in examples))
    cues.put("has_examples", *(np.minimum(count, 1) for count in examples))
    return cues


def put_onset_cues(model: EventModel, cues: Cues, row: int, state: EventState, onset: int) -> None:
    if AT_ONSET in model.verb_heads or AT_ONSET in model.noun_heads:
        name = "at_guessed_onset" if state.clamps.onset is None else "at_known_onset"
        cues.put(name, *_head_scores(model, AT_ONSET, state.view.at_onset(onset)), rows=row)


def put_confirmed_cues(
    model: EventModel, cues: Cues, states: Sequence[EventState], named: dict[str, int], heard: Array
) -> None:
    """Adaptation inside a video. `heard[i, j]` is whether event i may use j's locks; `named` gives tracks' nouns."""
    looks = np.array([state.view.own_look for state in states])
    times, things = np.array([sum(state.view.span) / 2 for state in states]), np.array([s.thing for s in states])
    like_verbs, like_nouns = np.zeros(cues.verbs.shape[:2]), np.zeros(cues.nouns.shape[:2])
    same_thing, lately = np.zeros_like(like_nouns), np.zeros_like(like_nouns)
    corrections, guessed = np.zeros(heard.shape, np.float32), cues.scores(model)[1].argmax(axis=1)
    for column, state in enumerate(states):
        verb, noun = state.clamps.verb, state.clamps.noun
        if verb is None and noun is None:
            continue
        likeness, apart = np.maximum(looks @ looks[column], 0) ** 2 * heard[:, column], np.abs(times - times[column])
        if verb is not None:
            like_verbs[:, verb] = np.maximum(like_verbs[:, verb], likeness)
        if noun is not None and not state.has_no_object:
            like_nouns[:, noun] = np.maximum(like_nouns[:, noun], likeness)
            lately[:, noun] = np.maximum(lately[:, noun], np.exp(-apart / LATELY_SECONDS) * heard[:, column])
            on_it = (things == things[column]) & (things != "") & heard[:, column]
            vote = on_it * (CORRECTED_VOTE if state.corrected else 1) / (1 + apart / SAME_THING_SECONDS)
            same_thing[:, noun] += vote
            corrections[:, column] = vote * (state.corrected and noun != guessed[column])
    for thing, noun in named.items():
        same_thing[things == thing, noun] += CORRECTED_VOTE
    votes = np.maximum(same_thing.sum(axis=1, keepdims=True), 1e-9)
    # How the corrected event looked has been overruled, so only what looks different from it still counts.
    if len(rows := np.flatnonzero(corrections.any(axis=1))):
        columns = np.flatnonzero(corrections.any(axis=0))
        cues.nouns[rows] -= np.tensordot((corrections / votes)[np.ix_(rows, columns)], cues.nouns[columns], 1)
    cues.put("like_confirmed", like_verbs, like_nouns)
    cues.nouns[..., -2] = same_thing / votes
    cues.nouns[..., -1] = lately


def hand_prior(model: EventModel, state: EventState, verb_scores: Array) -> tuple[OnsetPrior | None, int]:
    """Eqs. 5 to 11 from the coarse or the locked verb, and the position at which to take onset-local features."""
    families, verb = model.statistics.families, state.clamps.verb
    confidence = 1.0
    if verb is None:
        verb = int(verb_scores.argmax())
        confidence = float(softmax(verb_scores)[families == families[verb]].sum())
    family = FAMILIES[families[verb]]
    prior = None if "hop" in model.without else state.view.prior(family, confidence)
    guess = state.view.nearest_position(prior.position if prior else TEMPLATES[family].ratio)
    return prior, guess if state.clamps.onset is None else state.clamps.onset


def onset_cues(model: EventModel, view: EventView, prior: OnsetPrior | None, noun: int) -> tuple[Array, Array, Array]:
    """In the order of ONSET_CUES. The second has a row for each verb."""
    positions, statistics, uses = view.positions, model.statistics, "scr" not in model.without
    by_noun = log_bell(positions, *(moment[noun] for moment in statistics.noun_onsets))
    return prior_scores(positions, prior), uses * log_bell(positions, *statistics.verb_onsets), uses * by_noun


def onset_scores(model: EventModel, view: EventView, prior: OnsetPrior | None, noun: int) -> Array:
    """(verbs, positions). A correction elsewhere seldom changes them."""
    return view.context.remembered(
        ("onsets", model, view, prior, noun), partial(_onset_scores, model, view, prior, noun)
    )


def _onset_scores(model: EventModel, view: EventView, prior: OnsetPrior | None, noun: int) -> Array:
    cues = onset_cues(model, view, prior, noun)
    scores = sum(weight * cue for weight, cue in zip(model.onset_weights, cues, strict=True))
    if model.moment_weights is None:
        return np.asarray(scores)
    return scores + (model.moment_weights @ view.moments.T)[model.statistics.families]


def _head_scores(model: EventModel, block: str, features: Array) -> tuple[Array | float, Array | float]:
    def scores(head: Head | None) -> Array | float:
        return head(features) if head else 0.0

    return scores(model.verb_heads.get(block)), scores(model.noun_heads.get(block))

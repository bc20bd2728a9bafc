"""A project's vocabulary: verbs, nouns, which pairs are valid, predicates and further track categories."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from hoi_models.geometry import Array
from hoi_models.wording import key

NO_OBJECT = "no object"
MAX_LABELS = 2000
MAX_LABEL_LENGTH = 200


class Phase(StrEnum):
    """What a verb does to the contact between hand and object."""

    ACQUIRE = "acquire"
    MANIPULATE = "manipulate"
    HOLD = "hold"
    RELEASE = "release"


class Family(StrEnum):
    """Where in an event the contact that matters usually falls (IMPACT-HOI eq. 5)."""

    BOUNDARY = "boundary"
    EARLY = "early"
    MID = "mid"
    LATE = "late"


class Cue(StrEnum):
    """What shows that a predicate is true. `look` leaves it to image-text match during contact."""

    HOLD = "hold"
    TOUCH = "touch"
    LOOK = "look"
    NEAR = "near"
    ON = "on"
    INSIDE = "inside"
    ABOVE = "above"
    BELOW = "below"
    LEFT = "left"
    RIGHT = "right"
    TOWARDS = "towards"
    AWAY = "away"


# Everyday English, for labels whose ontology states no phase or cue. Each list begins with the plainest word.
PHASE_WORDS = {
    Phase.ACQUIRE: "take,pick up,pick,grab,grasp,get,lift,fetch,catch,collect,retrieve,remove,extract,reach,approach",
    Phase.HOLD: "hold,carry,support,steady,keep,show",
    Phase.RELEASE: "put,put down,place,set down,release,drop,leave,store,return,lay,throw,give,hand over,retreat",
}
CUE_WORDS = {
    Cue.HOLD: "hold,holds,holding,carry,carries,carrying,grasp,grasps,has",
    Cue.TOUCH: "touch,touches,touching,contact",
    Cue.NEAR: "next to,near,beside,close to,by",
    Cue.ON: "on,on top of,sit on,stand on,lie on",
    Cue.INSIDE: "in,inside",
    Cue.ABOVE: "above,over",
    Cue.BELOW: "below,under,beneath",
    Cue.LEFT: "left,left of",
    Cue.RIGHT: "right,right of",
    Cue.TOWARDS: "towards,toward,move toward,move towards,approach",
    Cue.AWAY: "away,away from,move away from,leave",
}
_FAMILIES = {
    Phase.ACQUIRE: Family.MID,
    Phase.MANIPULATE: Family.EARLY,
    Phase.HOLD: Family.BOUNDARY,
    Phase.RELEASE: Family.LATE,
}
_PHASES = {word: phase for phase, listed in PHASE_WORDS.items() for word in listed.split(",")}
_CUES = {word: cue for cue, listed in CUE_WORDS.items() for word in listed.split(",")}


@dataclass(frozen=True)
class Verb:
    """`nouns` of None allows every noun. `says` is the form used in captions, when the regular one is wrong."""

    name: str
    nouns: frozenset[str] | None = None
    without_object: bool = False
    stated_phase: Phase | None = None
    says: str | None = None
    stated_family: Family | None = None

    @cached_property
    def phase(self) -> Phase:
        spelled = key(self.name)
        return self.stated_phase or _PHASES.get(spelled) or _PHASES.get(spelled.split()[0], Phase.MANIPULATE)

    @cached_property
    def family(self) -> Family:
        return self.stated_family or _FAMILIES[self.phase]

    @cached_property
    def is_plain(self) -> bool:
        """The verb that people use for its phase when nothing more specific applies."""
        return key(self.name) in PHASE_WORDS.get(self.phase, "").split(",")[:3]

    def allows(self, noun: str | None) -> bool:
        return self.without_object if noun is None else self.nouns is None or noun in self.nouns


@dataclass(frozen=True)
class Predicate:
    name: str
    stated_cue: Cue | None = None

    @cached_property
    def cue(self) -> Cue:
        return self.stated_cue or _CUES.get(key(self.name), Cue.LOOK)


@dataclass(frozen=True)
class Ontology:
    verbs: tuple[Verb, ...] = ()
    nouns: tuple[str, ...] = ()
    predicates: tuple[Predicate, ...] = ()
    categories: tuple[str, ...] = ()

    @cached_property
    def verb_index(self) -> dict[str, int]:
        return {verb.name: index for index, verb in enumerate(self.verbs)}

    @cached_property
    def noun_index(self) -> dict[str | None, int]:
        """The nouns, then None for "no object"."""
        return {noun: index for index, noun in enumerate((*self.nouns, None))}

    @cached_property
    def valid(self) -> Array:
        """(verbs, nouns + 1): the pairs that the feasible set of IMPACT-HOI eq. 16 may contain."""
        pairs = [[verb.allows(noun) for noun in self.noun_index] for verb in self.verbs]
        return np.array(pairs, bool).reshape(len(self.verbs), len(self.noun_index))

    @cached_property
    def object_names(self) -> tuple[str, ...]:
        """What an object track may be called."""
        return tuple(dict.fromkeys((*self.nouns, *self.categories)))

"""The Trust-Calibrated Supervisory Controller (IMPACT-HOI section III-E): how to offer each value, and what first."""

from collections import Counter
from functools import cache, partial
from typing import Any, NamedTuple

from hoi_models.control.policy import Policy, is_audited
from hoi_models.scene import Authority, Event, Field, Item, Scene, Status

# A region cannot be drawn without these, and hiding them would save the annotator nothing.
ALWAYS_SHOWN = frozenset({"start", "end", "boxes"})
LEVELS = list(Authority)
# The lambdas of eq. 18 after the first, which is 1.
GAIN_WEIGHT, COST_WEIGHT, RISK_WEIGHT = 0.24, 0.14, 0.22
LOOKING_COST = 0.3  # in corrections


class Candidate(NamedTuple):
    """One way to settle a field: filled unasked, offered for review, or left as a question."""

    authority: Authority
    utility: float
    gain: float
    cost: float
    risk: float

    @property
    def score(self) -> float:
        """Eq. 18."""
        return self.utility + GAIN_WEIGHT * self.gain - COST_WEIGHT * self.cost - RISK_WEIGHT * self.risk


def candidates(confidence: float, acceptance: float, dependants: int, cost: float) -> list[Candidate]:
    """A person's answer spreads to the dependants. A wrong suggestion risks being overlooked; a question cannot."""
    gain = (1 - confidence) * dependants / (dependants + 1)
    return [
        Candidate(Authority.SAFE_LOCAL, confidence, gain, 0, 1 - confidence),
        Candidate(Authority.HUMAN_CONFIRM, acceptance, gain, (LOOKING_COST + 1 - acceptance) * cost, 1 - confidence),
        Candidate(Authority.HUMAN_ONLY, 0, gain, cost, 0),
    ]


def grant_authority(scene: Scene, policy: Policy, only_new: bool = False) -> Scene:
    """With `only_new`, a field that has a level keeps it."""
    decide = cache(partial(_decision, policy))  # scores have two decimals, so most decisions repeat

    def granted(item: Item) -> Item:
        may_skip_review, fields = not item.flags and not is_audited(f"{scene.duration} {item.origin or item.id}"), {}
        for name, field in item.fields.items():
            if field.status is Status.SUGGESTED and (field.authority is None or not only_new):
                score = (field.confidence or 0) if field.score is None else field.score
                confidence, authority = decide(item.KIND, name, score, may_skip_review)
                fields[name] = Field(
                    field.value, field.status, field.source, None, confidence, authority, field.candidates, score
                )
        return item.with_fields(fields)

    return scene.with_items(list(map(granted, scene)))


def _decision(policy: Policy, kind: str, name: str, score: float, may_skip_review: bool) -> tuple[float, Authority]:
    """Eq. 19 for an open field. The safe set has nothing above the cap, and no unbounded `safe_local`."""
    confidence = policy.confidence(f"{kind}.{name}", score)
    safe = {Authority.HUMAN_CONFIRM} if name in ALWAYS_SHOWN else set(LEVELS[:2])
    if may_skip_review and policy.is_bounded(f"{kind}.{name}", score):
        safe.add(Authority.SAFE_LOCAL)
    allowed = safe.intersection(LEVELS[: LEVELS.index(policy.cap) + 1]) or {Authority.HUMAN_CONFIRM}
    options = candidates(confidence, policy.acceptance(confidence), 0, policy.habits.cost)
    best = max((option for option in options if option.authority in allowed), key=lambda option: option.score)
    return round(confidence, 2), best.authority


def review_order(scene: Scene, policy: Policy, kind: str) -> list[Item]:
    """The regions that still ask for a look, ranked by eq. 18: what a look would put right, less its cost."""
    open_nouns = Counter(event.object.value for event in scene.events if event.active and not event.noun.locked)

    @cache
    def gain(confidence: float, dependants: int) -> float:
        look = candidates(confidence, policy.acceptance(confidence), dependants, policy.habits.cost)[1]
        return look._replace(utility=1 - confidence, risk=0).score

    def worth(item: Item) -> float:
        shared = open_nouns[item.object.value] - 1 if isinstance(item, Event) and item.object.value else 0
        return sum(gain(field.confidence or 0, shared * (name == "noun")) for name, field in _asked(item).items())

    return sorted(
        (item for item in scene if kind == item.KIND and item.active and _asked(item)), key=worth, reverse=True
    )


def _asked(item: Item) -> dict[str, Field[Any]]:
    """Without the links that the editor has no control for."""
    unseen = "object" if isinstance(item, Event) else "owner"
    return {
        name: field
        for name, field in item.fields.items()
        if field.status is Status.SUGGESTED and field.authority is not Authority.SAFE_LOCAL and name != unseen
    }


def is_worth_offering(policy: Policy, name: str, score: float) -> bool:
    """Whether eq. 18 prefers offering a value of that field for review to leaving it to the annotator."""
    confidence = policy.confidence(name, score)
    _, offered, withheld = candidates(confidence, policy.acceptance(confidence), 0, policy.habits.cost)
    return offered.score > withheld.score


def is_shown(field: Field[Any]) -> bool:
    return field.locked or (field.filled and field.authority is not Authority.HUMAN_ONLY)


def scene_score(scene: Scene) -> float:
    """The mean of each region's weakest field: lower means more work for the annotator."""
    scores = [item_score(item) for item in scene if item.active]
    return round(sum(scores) / len(scores), 3) if scores else 0.0


def item_score(item: Item) -> float:
    return min((field.confidence or 0 for field in _asked(item).values()), default=1.0) if item.active else 0.0

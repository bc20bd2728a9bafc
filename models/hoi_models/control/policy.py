"""What a project's history says about each field, and what the project allows."""

import zlib
from dataclasses import dataclass, field

from hoi_models.control.guarantee import logit
from hoi_models.geometry import sigmoid
from hoi_models.scene import Authority

AUDIT_SHARE = 0.15
DEFAULT_ERROR_LIMIT = 0.05


@dataclass(frozen=True)
class FieldHistory:
    slope: float = 1.0
    bias: float = 0.0
    safe_from: float | None = None
    reviews: int = 0


@dataclass(frozen=True)
class Habits:
    """`leniency` is added to the logit of acceptance; `cost` is time for a correction, against the project's."""

    leniency: float = 0.0
    cost: float = 1.0


@dataclass(frozen=True)
class History:
    """`fields` are named like "event.verb". The bounds hold for that revision and that error limit only."""

    version: int = 1
    revision: int = 0
    error_limit: float = DEFAULT_ERROR_LIMIT
    fields: dict[str, FieldHistory] = field(default_factory=dict)
    annotators: dict[str, Habits] = field(default_factory=dict)


@dataclass(frozen=True)
class Policy:
    history: History = field(default_factory=History)
    cap: Authority = Authority.SAFE_LOCAL
    annotator: str | None = None

    @property
    def habits(self) -> Habits:
        return self.history.annotators.get(self.annotator or "", Habits())

    def confidence(self, name: str, score: float) -> float:
        known = self.history.fields.get(name)
        return float(sigmoid(known.slope * logit(score) + known.bias)) if known else score

    def acceptance(self, confidence: float) -> float:
        leniency = self.habits.leniency
        return float(sigmoid(logit(confidence) + leniency)) if leniency else confidence

    def is_bounded(self, name: str, score: float) -> bool:
        known = self.history.fields.get(name)
        return known is not None and known.safe_from is not None and score >= known.safe_from


NO_HISTORY = Policy()


def is_audited(identity: str) -> bool:
    """A random share that stays the same across refreshes, and has nothing to do with the value."""
    return zlib.crc32(identity.encode()) % 1000 < 1000 * AUDIT_SHARE

"""The figures of IMPACT-HOI's Tables I and II, and its paired tests."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from scipy.stats import wilcoxon

from hoi_backend.labelstudio.responses import Answer
from hoi_backend.study.plan import Condition
from hoi_backend.study.rows import Kind
from hoi_backend.study.tables import Tables
from hoi_backend.study.trace_digest import REFRESH, ROLLED_BACK, WITHHELD
from hoi_models.scene import Authority

CONDITIONS = [Condition.MANUAL.value, Condition.ASSIST.value]
TIME, ACTIONS, ONSET, TIOU = "Time per clip (s)", "Actions per event", "Onset error (frames)", "Temporal IoU"
VERB, NOUN, COMPLETE = "Verb accuracy (%)", "Noun accuracy (%)", "Complete match (%)"


class Share(NamedTuple):
    part: int
    whole: int

    @property
    def percent(self) -> float | None:
        return 100 * self.part / self.whole if self.whole else None


@dataclass(frozen=True)
class Comparison:
    """`values` has a row for each participant and a column for each condition."""

    name: str
    values: pd.DataFrame

    @property
    def pairs(self) -> pd.DataFrame:
        return self.values.dropna()

    @property
    def p(self) -> float | None:
        """Two-sided Wilcoxon signed-rank. Rounding keeps equal differences tied."""
        differences = (self.pairs[CONDITIONS[1]] - self.pairs[CONDITIONS[0]]).round(9)
        if len(differences) < 2:
            return None
        return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def comparisons(by_participant: pd.DataFrame) -> list[Comparison]:
    """From a table that is indexed by participant and condition, with a column for each measure."""
    return [
        Comparison(name, column.astype(float).unstack("condition").reindex(columns=CONDITIONS))
        for name, column in by_participant.items()
    ]


def main_results(tables: Tables) -> list[Comparison]:
    """Table I. Participants are the unit, so each one's trials and events are pooled first."""
    keys = ["participant", "condition"]
    trials = tables.trials.fillna({"participant": ""})
    own, events = trials.groupby(keys), tables.events.merge(trials[["trial", *keys]], on="trial").groupby(keys)

    def ratio(part: str, whole: str) -> pd.Series:
        return own[part].sum() / own[whole].sum().replace(0, pd.NA)

    measures = {
        TIME: own["seconds"].mean(),
        ACTIONS: ratio("actions", "events"),
        ONSET: events["onset_error_frames"].mean(),
        TIOU: events["tiou"].mean(),
        VERB: 100 * events["verb_right"].mean(),
        NOUN: 100 * events["noun_right"].mean(),
        COMPLETE: 100 * ratio("complete_events", "reference_events"),
    }
    return comparisons(pd.DataFrame(measures))


@dataclass(frozen=True)
class Behaviour:
    """Table II, of some operations."""

    operations: pd.DataFrame

    def _count(self, kind: str) -> int:
        return int((self.operations["kind"] == kind).sum())

    @property
    def suggestions(self) -> pd.DataFrame:
        return self.operations[self.operations["kind"] == Kind.SUGGESTION]

    def answered(self, *answers: Answer) -> Share:
        return Share(int(self.suggestions["answer"].isin(answers).sum()), len(self.suggestions))

    @property
    def _asked(self) -> "Behaviour":
        """Nobody is asked about a `safe_local` value, so changing one corrects no acceptance."""
        rows = self.suggestions
        return Behaviour(rows[(rows["authority"] != Authority.SAFE_LOCAL) | (rows["answer"] == Answer.ACCEPTED)])

    @property
    def accepted(self) -> Share:
        return Share(self._asked.answered(Answer.ACCEPTED, Answer.LATER_CORRECTED).part, len(self.suggestions))

    @property
    def acceptance(self) -> Share:
        """Eq. 24. A suggestion that was changed, emptied or deleted was rejected."""
        return Share(self.accepted.part, self.accepted.part + self._asked.answered(Answer.EDITED, Answer.REJECTED).part)

    @property
    def correction(self) -> Share:
        """Eq. 25."""
        return Share(self._asked.answered(Answer.LATER_CORRECTED).part, self.accepted.part)

    @property
    def rework(self) -> Share:
        return self.answered(Answer.EDITED, Answer.LATER_CORRECTED)

    @property
    def rework_after_automation(self) -> Share:
        automatic = Behaviour(self.suggestions[self.suggestions["authority"] == Authority.SAFE_LOCAL])
        return automatic.answered(Answer.EDITED, Answer.REJECTED, Answer.LATER_CORRECTED)

    @property
    def violations(self) -> Share:
        """Of the replies to a refresh. Each was rolled back: the editor got nothing."""
        return Share(self._count(WITHHELD), self._count(WITHHELD) + self._count(REFRESH))

    @property
    def model_rollbacks(self) -> int:
        return self._count(ROLLED_BACK)

    @property
    def authority(self) -> dict[str, Share]:
        levels = self.operations.loc[self.operations["kind"].isin([Kind.SUGGESTION, Kind.HELD_BACK]), "authority"]
        return {level.value: Share(int((levels == level).sum()), int(levels.count())) for level in Authority}

    def by(self, *columns: str) -> dict[tuple[object, ...], "Behaviour"]:
        return {values: Behaviour(rows) for values, rows in self.suggestions.groupby(list(columns))}

"""How far annotators who labelled the same video agree."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from statistics import fmean
from typing import Any

import pandas as pd

from hoi_backend.formats.clock import Clock
from hoi_backend.study.matching import LEAST_TIOU, ROUNDING, match_by_hand
from hoi_backend.study.tables import Tables
from hoi_models.geometry import span_iou
from hoi_models.metrics.events import Tally


@dataclass
class Agreement:
    """Pooled over pairs of trials. Overlap, onsets and words are of the events that matched."""

    pairs: int = 0
    spans: Tally = field(default_factory=Tally)
    overlaps: list[float] = field(default_factory=list)
    onset_gaps: list[int] = field(default_factory=list)
    words: dict[str, list[tuple[str, str]]] = field(default_factory=lambda: {"verb": [], "noun": []})

    def add(self, one: list[dict[str, Any]], other: list[dict[str, Any]], clock: Clock) -> None:
        mine, theirs = ([(event["hand"], (event["start"], event["end"])) for event in own] for own in (one, other))
        # An event with no hand matches either hand from one side only, so both sides get their turn.
        backwards = {i: j for j, i in match_by_hand(theirs, mine, LEAST_TIOU - ROUNDING).items()}
        matches = max(match_by_hand(mine, theirs, LEAST_TIOU - ROUNDING), backwards, key=len)
        self.pairs += 1
        self.spans += Tally(len(matches), len(one), len(other))
        for i, j in matches.items():
            self.overlaps.append(span_iou(mine[i][1], theirs[j][1]))
            if one[i]["onset"] is not None and other[j]["onset"] is not None:
                self.onset_gaps.append(abs(clock.frame_at(one[i]["onset"]) - clock.frame_at(other[j]["onset"])))
            for name, said in self.words.items():
                said += [(one[i][name], other[j][name])] if one[i][name] and other[j][name] else []

    @property
    def f1(self) -> float | None:
        return self.spans.f1 if self.spans.predicted + self.spans.reference else None

    @property
    def tiou(self) -> float | None:
        return fmean(self.overlaps) if self.overlaps else None

    @property
    def onset_gap(self) -> float | None:
        return fmean(self.onset_gaps) if self.onset_gaps else None

    def same(self, name: str) -> float | None:
        return fmean(a == b for a, b in self.words[name]) if self.words[name] else None

    def scotts_pi(self, name: str) -> float | None:
        """Agreement beyond chance. Unlike Cohen's kappa, it does not depend on who is first in a pair."""
        counts, same = Counter(word for pair in self.words[name] for word in pair), self.same(name)
        if same is None or len(counts) < 2:
            return None
        chance = sum((count / counts.total()) ** 2 for count in counts.values())
        return (same - chance) / (1 - chance)


def agreement(tables: Tables) -> dict[str, Agreement]:
    """By condition, over every two participants who had the same video in it."""
    events: dict[int, list[dict[str, Any]]] = defaultdict(list)
    shared = tables.trials[tables.trials.duplicated(["condition", "video"], keep=False)]
    own = tables.events[tables.events["trial"].isin(shared["trial"])]
    for event in own.astype(object).where(pd.notna(own), None).to_dict("records"):
        events[event["trial"]].append(event)
    found: dict[str, Agreement] = defaultdict(Agreement)
    for (condition, _), trials in shared.groupby(["condition", "video"]):
        for one, other in combinations(trials.itertuples(), 2):
            if one.participant != other.participant:
                found[condition].add(events[one.trial], events[other.trial], Clock(one.fps))
    return dict(found)

"""Training all of a project's models from its lessons, and keeping only what does well on held-out videos."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hoi_models.control.guarantee import Outcome
from hoi_models.events.model import EventModel
from hoi_models.learning.labels import Renames
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.parts import PARTS, Events, Identity, Means, Part, Rival

Digests = dict[str, str]  # of each video's labels


class Result(NamedTuple):
    """`model` is None for the untrained one. Unless `replaces`, whatever serves now stays."""

    replaces: bool
    model: Any
    note: str
    outcomes: Mapping[str, list[Outcome]] = {}


class Revision(NamedTuple):
    """`model` is None when the current one stays. `results` has the parts that were tried."""

    model: TrainedModel | None
    results: dict[str, Result]


@dataclass(frozen=True)
class Teacher:
    """`tried` remembers, from one turn to the next, what a part was last trained on even if that was not kept."""

    means: Means
    encoders: tuple[str, ...]
    tried: dict[str, Digests] = field(default_factory=dict)

    def first(self, lessons: list[Lesson], judged: bool = True) -> Revision:
        """From nothing."""
        digests, results = _digests(lessons), {}
        for part in (kind(self.means) for kind in PARTS):
            if chosen := [lesson for lesson in lessons if lesson.name in digests[part.NAME]]:
                must_win = judged and not part.SCORES_LABELS
                results[part.NAME] = _judged(part, chosen, Rival()) if must_win else _trained(part, chosen)
        return Revision(self._assembled(None, results, digests, {}), results)

    def revised(
        self, current: TrainedModel | None, lessons: list[Lesson], renames: Renames, is_whole: bool, eager: bool
    ) -> Revision:
        """Without `is_whole`, some annotated videos are missing from the lessons. `eager` waits for nothing more."""
        new_labels = bool(current and current.events.ontology != self.means.ontology)
        current = current.fitted_to(self.means.ontology) if current and current.encoders == self.encoders else None
        digests, results = _digests(lessons), {}
        for part in (kind(self.means) for kind in PARTS):
            own, learned = digests[part.NAME], current.taught.get(part.NAME, {}) if current else {}
            unchanged = {name for name, labels in own.items() if learned.get(name) == labels}
            last = self.tried.get(part.NAME, learned)
            is_due = eager or not part.DUE_SHARE or len(own.items() ^ last.items()) > part.DUE_SHARE * len(last)
            has_news = own != learned and (is_whole or len(unchanged) < len(own))
            if (new_labels and learned and part.SCORES_LABELS) or (is_due and has_news):
                # A copy of another project's model has none of this one's videos, and is itself the one to beat.
                copied = getattr(current, part.NAME) if current and not current.videos else None
                chosen = [lesson for lesson in lessons if lesson.name in own]
                result = _judged(part, chosen, Rival(unchanged, bool(learned), copied))
                has_effect = result.model is not None or (bool(learned) and is_whole)
                results[part.NAME] = result._replace(replaces=result.replaces and has_effect)
                self.tried[part.NAME] = own
        if not any(result.replaces for result in results.values()):
            return Revision(None, results)
        return Revision(self._assembled(current, results, digests, renames), results)

    def _assembled(
        self, current: TrainedModel | None, results: dict[str, Result], digests: dict[str, Digests], renames: Renames
    ) -> TrainedModel:
        model = current or TrainedModel(EventModel.untrained(self.means.ontology), self.encoders, {}, {})
        for part, result in results.items():
            if result.replaces:
                untrained = EventModel.untrained(self.means.ontology) if part == Events.NAME else None
                taught = model.taught | {part: digests[part] if result.model else {}}
                changed: dict[str, Any] = {part: result.model or untrained}
                model = replace(model, taught=taught, **changed)
        return replace(model, renames=renames)


def _digests(lessons: list[Lesson]) -> dict[str, Digests]:
    """For each part, the videos that teach it something."""
    return {part.NAME: {each.name: own for each in lessons if (own := part.digest(each))} for part in PARTS}


def _trained(part: Part, lessons: list[Lesson]) -> Result:
    count, what = sum(len(part.examples(each)) for each in lessons), part.NAME.replace(Identity.NAME, "named people")
    return Result(True, part.train(lessons), f"{count} {what} in {len(lessons)} video{'s' * (len(lessons) > 1)}")


def _judged(part: Part, lessons: list[Lesson], rival: Rival) -> Result:
    if (found := part.compare(lessons, rival)) is None:
        return Result(True, None, f"{part.NAME}: too few are reviewed to learn from yet")
    figures = f"held-out {found.measure} {100 * found.before:.0f} before, {100 * found.after:.0f} after"
    if found.holds and (not rival.copied or found.after > found.before):
        result = _trained(part, lessons)
        return result._replace(note=f"{result.note}; {figures}", outcomes=found.outcomes)
    if rival.copied:
        why = "kept the copied model, since this project's own is no better"
    elif isinstance(part, Events) or (part.SCORES_LABELS and rival.serves):
        why = "kept as they were, since the new annotations make it worse"
    else:
        return Result(True, None, f"{part.NAME}: no better than untrained; {figures}")
    return Result(False, None, f"{part.NAME}: {why}; {figures}")

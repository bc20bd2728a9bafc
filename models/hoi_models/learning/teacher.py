"""Training all of a project's models from its lessons, and keeping only what does well on held-out videos."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hoi_models.captions.model import CaptionModel, IdentityModel
from hoi_models.control.guarantee import Outcome
from hoi_models.events.model import EventModel
from hoi_models.geometry import singles
from hoi_models.learning import training
from hoi_models.learning.caption_evaluation import retrieved, sentence_pairs
from hoi_models.learning.caption_lessons import CaptionLesson, likeliest_grain
from hoi_models.learning.gate import held_out_of, judge
from hoi_models.learning.labels import Renames
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.relation_evaluation import RelationExaminer
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import Ontology
from hoi_models.relations.model import RelationModel
from hoi_models.scene import Relation, Source
from hoi_models.wording import name_key

EVENTS, RELATIONS, CAPTIONS, IDENTITY = PARTS = "events", "relations", "captions", "identity"
FEWEST_CAPTIONS, FEWEST_NAMED = 12, 20
# Gradient descent takes minutes, so a part waits until this share of its videos is new or changed.
DUE_SHARES = {EVENTS: 0.0, RELATIONS: 0.05, CAPTIONS: 0.2, IDENTITY: 0.2}

Digests = dict[str, str]  # of each video's labels


class Result(NamedTuple):
    """`model` is None for the untrained one. Unless `replaces`, whatever serves now stays."""

    replaces: bool
    model: Any
    note: str
    outcomes: Mapping[str, list[Outcome]] = {}


class Rival(NamedTuple):
    """What a new model must match: a stand-in trained on the `unchanged` videos, a copy, or the untrained one."""

    unchanged: Collection[str] = ()
    serves: bool = False
    copied: Any = None


class Comparison(NamedTuple):
    """On held-out videos. `holds` is whether any fall is within chance."""

    measure: str
    before: float
    after: float
    holds: bool
    outcomes: Mapping[str, list[Outcome]] = {}


class Revision(NamedTuple):
    """`model` is None when the current one stays. `results` has the parts that were tried."""

    model: TrainedModel | None
    results: dict[str, Result]


def taught_digests(lessons: Sequence[Lesson]) -> dict[str, Digests]:
    """For each part, the videos that teach it something."""
    digests: dict[str, Digests] = {part: {} for part in PARTS}
    for lesson in lessons:
        relations, captions = RelationLesson(lesson), CaptionLesson(lesson)
        contents = {
            RELATIONS: relations.trusted and relations.content,
            CAPTIONS: [(one.sentence, [clip for _, clip in one.views]) for one in captions.told],
            IDENTITY: [(one.name, [view.track for view in one.views]) for one in captions.named],
        }
        for part, content in contents.items():
            digests[part] |= {lesson.name: hashlib.sha256(repr(content).encode()).hexdigest()[:16]} if content else {}
        digests[EVENTS] |= {lesson.name: lesson.digest} if lesson.trust.any() else {}
    return digests


@dataclass(frozen=True)
class Teacher:
    """`lexicon` and `hardware` are called only when needed. The second gives the decoder to start from, and its device.

    `tried` remembers, from one turn to the next, what a part was last trained on even if the result was not kept.
    """

    ontology: Ontology
    encoders: tuple[str, ...]
    lexicon: Callable[[], Lexicon]
    hardware: Callable[[], tuple[str, str]]
    pause: Callable[[], None] = lambda: None
    tried: dict[str, Digests] = field(default_factory=dict)

    def first(self, lessons: list[Lesson], judged: bool = True) -> Revision:
        """From nothing. Events and relations begin as the untrained ones, so only the rest must prove itself."""
        digests, results = taught_digests(lessons), {}
        for part, own in digests.items():
            if chosen := [lesson for lesson in lessons if lesson.name in own]:
                must_win = judged and part in (CAPTIONS, IDENTITY)
                results[part] = self._judged(part, chosen, Rival()) if must_win else self._trained(part, chosen)
        return Revision(self._assembled(None, results, digests, {}), results)

    def revised(
        self, current: TrainedModel | None, lessons: list[Lesson], renames: Renames, is_whole: bool, eager: bool
    ) -> Revision:
        """Without `is_whole`, some annotated videos are missing from the lessons. `eager` waits for nothing more."""
        current = current.fitted_to(self.ontology) if (old := current) and current.encoders == self.encoders else None
        digests, results = taught_digests(lessons), {}
        for part, own in digests.items():
            learned = current.taught.get(part, {}) if current else {}
            unchanged = {name for name, labels in own.items() if learned.get(name) == labels}
            new_words = bool(old and learned and part in (EVENTS, RELATIONS) and old.events.ontology != self.ontology)
            last = self.tried.get(part, learned)
            is_due = eager or not DUE_SHARES[part] or len(own.items() ^ last.items()) > DUE_SHARES[part] * len(last)
            if new_words or (is_due and own != learned and (is_whole or len(unchanged) < len(own))):
                # A copy of another project's model has none of this one's videos, and is itself the one to beat.
                rival = Rival(
                    unchanged, bool(learned), getattr(current, part) if current and not current.videos else None
                )
                result = self._judged(part, [lesson for lesson in lessons if lesson.name in own], rival)
                unlearns = rival.serves and is_whole
                results[part] = result._replace(replaces=result.replaces and (result.model is not None or unlearns))
                self.tried[part] = own
        if not any(result.replaces for result in results.values()):
            return Revision(None, results)
        return Revision(self._assembled(current, results, digests, renames), results)

    def _assembled(
        self, current: TrainedModel | None, results: dict[str, Result], digests: dict[str, Digests], renames: Renames
    ) -> TrainedModel:
        model = current or TrainedModel(EventModel.untrained(self.ontology), self.encoders, {}, {})
        for part, result in results.items():
            if result.replaces:
                untrained = EventModel.untrained(self.ontology) if part == EVENTS else None
                taught = model.taught | {part: digests[part] if result.model else {}}
                changed: dict[str, Any] = {part: result.model or untrained}
                model = replace(model, taught=taught, **changed)
        return replace(model, renames=renames)

    def _trained(self, part: str, lessons: list[Lesson]) -> Result:
        model = getattr(self, f"_train_{part}")(lessons)
        count = sum(_count(part, lesson) for lesson in lessons)
        return Result(True, model, f"{count} {'named people' if part == IDENTITY else part} in {len(lessons)} videos")

    def _judged(self, part: str, lessons: list[Lesson], rival: Rival) -> Result:
        found: Comparison | None = getattr(self, f"_compare_{part}")(lessons, rival)
        if found is None:
            return Result(True, None, f"{part}: too few are reviewed to learn from yet")
        figures = f"held-out {found.measure} {100 * found.before:.0f} before, {100 * found.after:.0f} after"
        if found.holds and (not rival.copied or found.after > found.before):
            result = self._trained(part, lessons)
            return result._replace(note=f"{result.note}; {figures}", outcomes=found.outcomes)
        if rival.copied:
            return Result(
                False, None, f"{part}: kept the copied model, since this project's own is no better; {figures}"
            )
        if part == EVENTS or (part == RELATIONS and rival.serves):
            return Result(False, None, f"{part}: kept as they were, since the new annotations make it worse; {figures}")
        return Result(True, None, f"{part}: no better than untrained; {figures}")

    def _train_events(self, lessons: list[Lesson]) -> EventModel:
        return training.train(self.ontology, lessons, pause=self.pause)

    def _train_relations(self, lessons: list[Lesson]) -> RelationModel | None:
        from hoi_models.learning.relations import train_relations

        return train_relations(self.ontology, list(map(RelationLesson, lessons)), self.lexicon(), pause=self.pause)

    def _train_captions(self, lessons: list[Lesson]) -> CaptionModel | None:
        from hoi_models.learning.captions import train_captions

        told = [one for lesson in lessons for one in CaptionLesson(lesson).told]
        return train_captions(told, likeliest_grain(lessons), *self.hardware(), pause=self.pause)

    def _train_identity(self, lessons: list[Lesson]) -> IdentityModel | None:
        from hoi_models.learning.identity import train_identity

        return train_identity([one for lesson in lessons for one in CaptionLesson(lesson).named], pause=self.pause)

    def _compare_events(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        def fit(some: list[Lesson]) -> EventModel:
            return rival.copied if rival.copied and not some else self._train_events(some)

        if not lessons or (verdict := judge(lessons, rival.unchanged, fit)) is None:
            return None
        return Comparison("accuracy", verdict.before, verdict.after, not verdict.is_worse, verdict.outcomes)

    def _compare_relations(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        held_out = held_out_of([each for each in lessons if RelationLesson(each).is_reviewed], rival.unchanged)
        if not held_out:
            return None
        rest = [lesson for lesson in lessons if lesson not in held_out]
        old = rival.copied or self._train_relations([lesson for lesson in rest if lesson.name in rival.unchanged])
        sides = [
            [RelationExaminer(model, RelationLesson(each)) for each in held_out]
            for model in (old, self._train_relations(rest))
        ]
        before, after = np.array([[examiner.tracks_given()["map"][0] for examiner in side] for side in sides])
        chance = max((after - before).std(), 0.1) / np.sqrt(len(after)) if rival.serves else -1e-6
        outcomes = [
            Outcome(video, *outcome) for video, examiner in enumerate(sides[1]) for outcome in examiner.outcomes()
        ]
        by_field = {f"relation.{name}": outcomes for name in Relation.FIELDS}
        return Comparison("mAP", before.mean(), after.mean(), after.mean() >= before.mean() - chance, by_field)

    def _compare_captions(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        # Templates that were only accepted cannot teach a decoder to beat the templates.
        written = sum(one.caption.text.source is Source.PERSON for each in lessons for one in CaptionLesson(each).told)
        if written < FEWEST_CAPTIONS or not (held_out := held_out_of(lessons, ())):
            return None
        from hoi_models.captions.decoder import Captioner
        from hoi_models.metrics.captions import caption_scores

        def cider(model: CaptionModel | None) -> float:
            tell = Captioner(model, self.hardware()[1]).tell if model else None
            contexts = [replace(lesson.context, caption_model=model) for lesson in held_out]
            pairs = [
                p
                for each, own in zip(held_out, contexts, strict=True)
                for p in sentence_pairs(CaptionLesson(each), own, tell)
            ]
            return caption_scores(*zip(*pairs, strict=True))["cider"]

        before, after = (
            cider(rival.copied),
            cider(self._train_captions([each for each in lessons if each not in held_out])),
        )
        return Comparison("CIDEr", before, after, after > before, {"caption.text": []})

    def _compare_identity(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        if sum(_count(IDENTITY, lesson) for lesson in lessons) < FEWEST_NAMED or not (
            held_out := held_out_of(lessons, ())
        ):
            return None
        rest = [lesson for lesson in lessons if lesson not in held_out]
        known, queries = ([one for lesson in own for one in CaptionLesson(lesson).named] for own in (rest, held_out))
        truth, models = np.array([name_key(one.name) for one in queries]), (None, self._train_identity(rest))
        before, after = singles([truth == list(map(name_key, retrieved(known, queries, model))) for model in models])
        wins = after.mean() - before.mean() > (after - before).std() / np.sqrt(len(truth))
        return Comparison("ID Acc", before.mean(), after.mean(), wins)


def _count(part: str, lesson: Lesson) -> int:
    if part in (CAPTIONS, IDENTITY):
        return len(CaptionLesson(lesson).told if part == CAPTIONS else CaptionLesson(lesson).named)
    return len(lesson.events if part == EVENTS else RelationLesson(lesson).trusted)

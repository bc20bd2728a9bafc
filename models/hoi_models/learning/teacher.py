"""Training all of a project's models from its lessons, and keeping only what does well on held-out videos."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hoi_models.captions.model import CaptionModel, Grain, IdentityModel
from hoi_models.captions.stretches import proposed_captions, span_of
from hoi_models.complete import complete
from hoi_models.control.guarantee import Outcome
from hoi_models.events.model import EventModel
from hoi_models.learning import training
from hoi_models.learning.caption_evaluation import retrieved, sentence_pairs
from hoi_models.learning.caption_lessons import CaptionLesson
from hoi_models.learning.gate import held_out_of, judge
from hoi_models.learning.labels import Renames
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.relation_evaluation import RelationExaminer
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.lexicon import Lexicon
from hoi_models.metrics.events import Tally, tally_spans
from hoi_models.ontology import Ontology
from hoi_models.relations.model import RelationModel
from hoi_models.scene import Relation, Scene
from hoi_models.tracks.draft import draft_tracks
from hoi_models.wording import name_key

EVENTS, RELATIONS, CAPTIONS, IDENTITY = PARTS = "events", "relations", "captions", "identity"
FEWEST_CAPTIONS, FEWEST_NAMED = 12, 20
# Gradient descent takes minutes, so a part waits until this share of its videos is new or changed.
DUE_SHARES = {EVENTS: 0.0, RELATIONS: 0.05, CAPTIONS: 0.2, IDENTITY: 0.2}
GRAIN_VIDEOS = 30
TOO_FEW = "too few are reviewed to learn from yet"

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
                results[part] = self._judged(part, chosen, (), False) if must_win else self._trained(part, chosen)
        return Revision(self._assembled(None, results, digests, {}), results)

    def revised(
        self, current: TrainedModel | None, lessons: list[Lesson], renames: Renames, is_whole: bool, eager: bool
    ) -> Revision:
        """Without `is_whole`, some annotated videos are missing from the lessons. `eager` waits for nothing more."""
        stale = current is not None and current.encoders != self.encoders
        current = None if stale else current
        digests, results = taught_digests(lessons), {}
        for part, own in digests.items():
            learned = current.taught.get(part, {}) if current else {}
            unchanged = {name for name, labels in own.items() if learned.get(name) == labels}
            new_words = bool(current and own and part in (EVENTS, RELATIONS) and current.events.ontology != self.ontology)
            last = self.tried.get(part, learned)
            changes = len(own.items() ^ last.items())
            is_due = own != learned and (eager or changes > DUE_SHARES[part] * len(last) or not DUE_SHARES[part])
            if (is_due or new_words) and (is_whole or new_words or len(unchanged) < len(own)):
                serves = bool(current and learned)
                result = self._judged(part, [lesson for lesson in lessons if lesson.name in own], unchanged, serves)
                results[part] = result._replace(replaces=result.replaces and (result.model is not None or (serves and is_whole)))
                self.tried[part] = own
        if not any(result.replaces for result in results.values()):
            return Revision(None, results)
        return Revision(self._assembled(current, results, digests, renames), results)

    def _assembled(
        self, current: TrainedModel | None, results: dict[str, Result], digests: dict[str, Digests], renames: Renames
    ) -> TrainedModel:
        model = current.fitted_to(self.ontology) if current else TrainedModel(EventModel.untrained(self.ontology), self.encoders, {}, {})
        for part, result in results.items():
            if result.replaces:
                untrained = EventModel.untrained(self.ontology) if part == EVENTS else None
                taught = model.taught | {part: digests[part] if result.model else {}}
                model = replace(model, taught=taught, **{part: result.model or untrained})
        return replace(model, renames=renames)

    def _trained(self, part: str, lessons: list[Lesson]) -> Result:
        model = getattr(self, f"_train_{part}")(lessons)
        count = sum(_count(part, lesson) for lesson in lessons)
        return Result(True, model, f"{count} {'named people' if part == IDENTITY else part} in {len(lessons)} videos")

    def _judged(self, part: str, lessons: list[Lesson], unchanged: Collection[str], serves: bool) -> Result:
        if part == EVENTS:
            verdict = judge(lessons, unchanged, self._train_events) if lessons else None
            found = verdict and (not verdict.is_worse, "accuracy", verdict.before, verdict.after, verdict.outcomes)
        else:
            found = getattr(self, f"_compare_{part}")(lessons, unchanged, serves)
        if not found:
            return Result(True, None, f"{part}: {TOO_FEW}")
        wins, measure, before, after, outcomes = found
        figures = f"held-out {measure} {100 * before:.0f} before, {100 * after:.0f} after"
        if wins:
            result = self._trained(part, lessons)
            return result._replace(note=f"{result.note}; {figures}", outcomes=outcomes)
        if part in (EVENTS, RELATIONS) and (serves or part == EVENTS):
            return Result(False, None, f"{part}: the new annotations make it worse; {figures}")
        return Result(True, None, f"{part}: no better than untrained; {figures}")

    def _train_events(self, lessons: list[Lesson]) -> EventModel:
        return training.train(self.ontology, lessons, pause=self.pause)

    def _train_relations(self, lessons: list[Lesson]) -> RelationModel | None:
        from hoi_models.learning.relations import train_relations

        return train_relations(self.ontology, list(map(RelationLesson, lessons)), self.lexicon(), pause=self.pause)

    def _train_captions(self, lessons: list[Lesson]) -> CaptionModel | None:
        from hoi_models.learning.captions import train_captions

        told = [one for lesson in lessons for one in CaptionLesson(lesson).told]
        return train_captions(told, _grain(lessons), *self.hardware(), pause=self.pause)

    def _train_identity(self, lessons: list[Lesson]) -> IdentityModel | None:
        from hoi_models.learning.identity import train_identity

        return train_identity([one for lesson in lessons for one in CaptionLesson(lesson).named], pause=self.pause)

    def _compare_relations(self, lessons: list[Lesson], unchanged: Collection[str], serves: bool) -> Any:
        """Against a stand-in for the model that serves or, if none does, against the untrained cues."""
        if not (held_out := held_out_of([each for each in lessons if RelationLesson(each).is_reviewed], unchanged)):
            return None
        rest = [lesson for lesson in lessons if lesson not in held_out]
        old = self._train_relations([lesson for lesson in rest if lesson.name in unchanged]) if serves else None
        before, after = ([RelationExaminer(model, RelationLesson(each)) for each in held_out] for model in (old, self._train_relations(rest)))
        marks = np.array([[examiner.tracks_given()["map"][0] for examiner in side] for side in (before, after)])
        change = marks[1] - marks[0]
        wins = change.mean() >= -max(change.std(), 0.1) / np.sqrt(len(change)) if serves else change.mean() > 0
        outcomes = [Outcome(video, *outcome) for video, examiner in enumerate(after) for outcome in examiner.outcomes()]
        return wins, "mAP", *marks.mean(axis=1), {f"relation.{name}": outcomes for name in Relation.FIELDS}

    def _compare_captions(self, lessons: list[Lesson], unchanged: Collection[str], serves: bool) -> Any:
        from hoi_models.captions.decoder import Captioner
        from hoi_models.metrics.captions import caption_scores

        if sum(_count(CAPTIONS, lesson) for lesson in lessons) < FEWEST_CAPTIONS or not (held_out := held_out_of(lessons, ())):
            return None
        if (model := self._train_captions([lesson for lesson in lessons if lesson not in held_out])) is None:
            return None
        scores = []
        for tell in (None, Captioner(model, self.hardware()[1]).tell):
            contexts = [replace(lesson.context, caption_model=model) for lesson in held_out]
            pairs = [pair for each, own in zip(held_out, contexts, strict=True) for pair in sentence_pairs(CaptionLesson(each), own, tell)]
            scores.append(caption_scores(*zip(*pairs, strict=True))["cider"])
        return scores[1] > scores[0], "CIDEr", *scores, {}

    def _compare_identity(self, lessons: list[Lesson], unchanged: Collection[str], serves: bool) -> Any:
        if sum(_count(IDENTITY, lesson) for lesson in lessons) < FEWEST_NAMED or not (held_out := held_out_of(lessons, ())):
            return None
        rest = [lesson for lesson in lessons if lesson not in held_out]
        known, queries = ([one for lesson in own for one in CaptionLesson(lesson).named] for own in (rest, held_out))
        truth = np.array([name_key(one.name) for one in queries])
        right = [truth == list(map(name_key, retrieved(known, queries, model))) for model in (None, self._train_identity(rest))]
        change = np.subtract(right[1], right[0], dtype=float)
        return change.mean() > change.std() / np.sqrt(len(change)), "ID Acc", *np.mean(right, axis=1), {}


def _count(part: str, lesson: Lesson) -> int:
    if part in (CAPTIONS, IDENTITY):
        return len(CaptionLesson(lesson).told if part == CAPTIONS else CaptionLesson(lesson).named)
    return len(lesson.events if part == EVENTS else RelationLesson(lesson).trusted)


def _grain(lessons: list[Lesson]) -> Grain:
    """The way of cutting time into captions that agrees best with the team's."""
    tallies = dict.fromkeys(Grain, Tally())
    for lesson in lessons[-GRAIN_VIDEOS:]:
        context, wanted = lesson.context, [span_of(one.caption) for one in CaptionLesson(lesson).told]
        scene = complete(context, Scene(tracks=lesson.scene.tracks, events=tuple(lesson.events), labelled=lesson.scene.labelled * bool(lesson.events)), up_to_events=True)
        scene = replace(scene, events=tuple(sorted(scene.events, key=span_of)))
        for grain in Grain:
            captions = proposed_captions(context, scene, draft_tracks(context, scene), grain)[0]
            tallies[grain] += tally_spans(list(map(span_of, captions)), wanted, 0.6)
    return max(Grain, key=lambda grain: (tallies[grain].f1, grain is Grain.INTERACTION))

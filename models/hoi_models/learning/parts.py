"""The four things that a project learns: what teaches each, how it trains, and how it is judged on held-out videos."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sized
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hoi_models.captions.model import CaptionModel, IdentityModel
from hoi_models.control.guarantee import Outcome
from hoi_models.events.model import EventModel
from hoi_models.geometry import singles
from hoi_models.learning import training
from hoi_models.learning.caption_evaluation import retrieved, sentence_pairs
from hoi_models.learning.caption_lessons import CaptionLesson, Named, Told, likeliest_grain
from hoi_models.learning.gate import held_out_of, judge
from hoi_models.learning.lessons import Lesson, digest_of
from hoi_models.learning.relation_evaluation import RelationExaminer
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.lexicon import Lexicon
from hoi_models.ontology import Ontology
from hoi_models.relations.model import RelationModel
from hoi_models.scene import Relation, Source
from hoi_models.wording import name_key

FEWEST_CAPTIONS, FEWEST_NAMED = 12, 20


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


@dataclass(frozen=True)
class Means:
    """`lexicon` and `hardware` are called only when needed. The second names the pretrained decoder and a device."""

    ontology: Ontology
    lexicon: Callable[[], Lexicon]
    hardware: Callable[[], tuple[str, str]]
    pause: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Part(ABC):
    NAME: ClassVar[str]  # of its field in a TrainedModel
    KIND: ClassVar[str]  # of the items whose fields it fills
    # Gradient descent takes minutes, so a part waits until this share of its videos is new or changed.
    DUE_SHARE: ClassVar[float]
    # One that scores the ontology's labels needs no proof to start, and retrains when those change.
    SCORES_LABELS: ClassVar[bool]
    means: Means

    @staticmethod
    @abstractmethod
    def examples(lesson: Lesson) -> Sized: ...

    @staticmethod
    @abstractmethod
    def digest(lesson: Lesson) -> str | None:
        """It changes with what the lesson teaches; None when that is nothing."""

    @abstractmethod
    def train(self, lessons: list[Lesson]) -> Any: ...

    @abstractmethod
    def compare(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        """None when too little is reviewed."""


class Events(Part):
    NAME, KIND, DUE_SHARE, SCORES_LABELS = "events", "event", 0.0, True

    @staticmethod
    def examples(lesson: Lesson) -> Sized:
        return lesson.events

    @staticmethod
    def digest(lesson: Lesson) -> str | None:
        return lesson.digest if lesson.trust.any() else None

    def train(self, lessons: list[Lesson]) -> EventModel:
        return training.train(self.means.ontology, lessons, pause=self.means.pause)

    def compare(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        def fit(some: list[Lesson]) -> EventModel:
            return rival.copied if rival.copied and not some else self.train(some)

        if not lessons or (verdict := judge(lessons, rival.unchanged, fit)) is None:
            return None
        return Comparison("accuracy", verdict.before, verdict.after, not verdict.is_worse, verdict.outcomes)


class Relations(Part):
    NAME, KIND, DUE_SHARE, SCORES_LABELS = "relations", "relation", 0.05, True

    @staticmethod
    def examples(lesson: Lesson) -> Sized:
        return lesson.about(RelationLesson).trusted

    @staticmethod
    def digest(lesson: Lesson) -> str | None:
        taught = lesson.about(RelationLesson)
        return taught.digest if taught.trusted else None

    def train(self, lessons: list[Lesson]) -> RelationModel | None:
        from hoi_models.learning.relations import train_relations

        taught = [lesson.about(RelationLesson) for lesson in lessons]
        return train_relations(self.means.ontology, taught, self.means.lexicon(), pause=self.means.pause)

    def compare(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        held_out = held_out_of([each for each in lessons if each.about(RelationLesson).is_reviewed], rival.unchanged)
        if not held_out:
            return None
        rest = [lesson for lesson in lessons if lesson not in held_out]
        models = rival.copied or self.train([each for each in rest if each.name in rival.unchanged]), self.train(rest)
        sides = [[RelationExaminer(model, each.about(RelationLesson)) for each in held_out] for model in models]
        before, after = np.array([[examiner.tracks_given()["map"][0] for examiner in side] for side in sides])
        chance = max((after - before).std(), 0.1) / np.sqrt(len(after)) if rival.serves else -1e-6
        outcomes = [Outcome(video, *one) for video, examiner in enumerate(sides[1]) for one in examiner.outcomes()]
        by_field = {f"relation.{name}": outcomes for name in Relation.FIELDS}
        return Comparison("mAP", before.mean(), after.mean(), after.mean() >= before.mean() - chance, by_field)


class Captions(Part):
    NAME, KIND, DUE_SHARE, SCORES_LABELS = "captions", "caption", 0.2, False

    @staticmethod
    def examples(lesson: Lesson) -> list[Told]:
        return lesson.about(CaptionLesson).told

    @staticmethod
    def digest(lesson: Lesson) -> str | None:
        told = Captions.examples(lesson)
        return digest_of([(one.sentence, [clip for _, clip in one.views]) for one in told]) if told else None

    def train(self, lessons: list[Lesson]) -> CaptionModel | None:
        from hoi_models.learning.captions import train_captions

        told = [one for lesson in lessons for one in self.examples(lesson)]
        return train_captions(told, likeliest_grain(lessons), *self.means.hardware(), pause=self.means.pause)

    def compare(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        # Templates that were only accepted cannot teach a decoder to beat the templates.
        written = sum(one.caption.text.source is Source.PERSON for each in lessons for one in self.examples(each))
        if written < FEWEST_CAPTIONS or not (held_out := held_out_of(lessons, ())):
            return None
        models = rival.copied, self.train([each for each in lessons if each not in held_out])
        before, after = (self._cider(model, held_out) for model in models)
        return Comparison("CIDEr", before, after, after > before, {"caption.text": []})

    def _cider(self, model: CaptionModel | None, lessons: list[Lesson]) -> float:
        from hoi_models.captions.decoder import Captioner
        from hoi_models.metrics.captions import caption_scores

        tell, pairs = Captioner(model, self.means.hardware()[1]).tell if model else None, []
        for lesson in lessons:
            pairs += sentence_pairs(lesson.about(CaptionLesson), replace(lesson.context, caption_model=model), tell)
        return caption_scores(*zip(*pairs, strict=True))["cider"]


class Identity(Part):
    NAME, KIND, DUE_SHARE, SCORES_LABELS = "identity", "track", 0.2, False

    @staticmethod
    def examples(lesson: Lesson) -> list[Named]:
        return lesson.about(CaptionLesson).named

    @staticmethod
    def digest(lesson: Lesson) -> str | None:
        named = Identity.examples(lesson)
        return digest_of([(one.name, [view.track for view in one.views]) for one in named]) if named else None

    def train(self, lessons: list[Lesson]) -> IdentityModel | None:
        from hoi_models.learning.identity import train_identity

        return train_identity(self._named(lessons), pause=self.means.pause)

    def compare(self, lessons: list[Lesson], rival: Rival) -> Comparison | None:
        if len(self._named(lessons)) < FEWEST_NAMED or not (held_out := held_out_of(lessons, ())):
            return None
        rest = [lesson for lesson in lessons if lesson not in held_out]
        known, queries = self._named(rest), self._named(held_out)
        truth, models = np.array([name_key(one.name) for one in queries]), (None, self.train(rest))
        before, after = singles([truth == list(map(name_key, retrieved(known, queries, model))) for model in models])
        wins = after.mean() - before.mean() > (after - before).std() / np.sqrt(len(truth))
        return Comparison("ID Acc", before.mean(), after.mean(), wins)

    def _named(self, lessons: list[Lesson]) -> list[Named]:
        return [one for lesson in lessons for one in self.examples(lesson)]


PARTS: tuple[type[Part], ...] = (Events, Relations, Captions, Identity)

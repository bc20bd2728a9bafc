"""Every measure that a set of lessons allows, for `hoi evaluate`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from hoi_models.captions.model import CaptionModel
from hoi_models.errands import Tell
from hoi_models.learning.caption_evaluation import retrieved, sentence_pairs
from hoi_models.learning.caption_lessons import CaptionLesson, Named
from hoi_models.learning.evaluation import Estimate, Rows, examine, report
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.learning.relation_evaluation import RelationExaminer
from hoi_models.learning.relation_lessons import RelationLesson
from hoi_models.wording import name_key

RELATIONS, CAPTIONS, IDENTITY = "relations, tracks given", "captions, spans given", "identity, one gallery clip each"


@dataclass(frozen=True)
class ReportCard:
    teller: Callable[[CaptionModel], Tell]

    def of(self, pairs: Iterable[tuple[TrainedModel | None, Lesson]]) -> dict[str, dict[str, Estimate]]:
        """Each lesson is scored by the model beside it; None is the untrained one."""
        examined: list[dict[str, Rows]] = []
        sentences: list[tuple[str, str]] = []
        gallery: dict[str, Named] = {}
        queries: list[tuple[TrainedModel | None, Named]] = []
        for model, lesson in pairs:
            context = model.applied_to(lesson.context) if model else lesson.context
            if (lesson.trust == 1).any():
                examined.append(examine(context.event_model, lesson))
            if (relations := RelationLesson(lesson)).is_reviewed:
                examined.append({RELATIONS: RelationExaminer(context.relation_model, relations).tracks_given()})
            if (captions := CaptionLesson(lesson)).told:
                sentences += sentence_pairs(
                    captions, context, self.teller(context.caption_model) if context.caption_model else None
                )
            queries += [
                (model, one) for one in captions.named if gallery.setdefault(name_key(one.name), one) is not one
            ]
        card = report(examined)
        if sentences or queries:
            from hoi_models.metrics.captions import caption_scores, identity_scores

            if sentences:
                card[CAPTIONS] = _plain(caption_scores(*zip(*sentences, strict=True)), len(sentences))
            if queries:
                guesses = [
                    retrieved(list(gallery.values()), [one], model.identity if model else None)[0]
                    for model, one in queries
                ]
                card[IDENTITY] = _plain(identity_scores(guesses, [one.name for _, one in queries]), len(queries))
        return card


def _plain(scores: dict[str, float], count: int) -> dict[str, Estimate]:
    return {name: Estimate(score, None, None, count) for name, score in scores.items()}

"""Rewriting captions, and the trained decoder with the real FLAN-T5."""

from dataclasses import replace

import pytest

import people
import synthetic
from hoi_models.captions.decoder import Captioner
from hoi_models.captions.model import CaptionModel, CaptionSettings, Grain
from hoi_models.captions.mviml import Branch
from hoi_models.captions.rewriting import with_identity, without_identity
from hoi_models.complete import complete
from hoi_models.errands import Aids
from hoi_models.events.model import EventModel
from hoi_models.learning.caption_evaluation import sentence_pairs
from hoi_models.learning.caption_lessons import CaptionLesson
from hoi_models.learning.captions import Recipe, train_captions
from hoi_models.learning.lessons import Lesson
from hoi_models.learning.model_file import TrainedModel
from hoi_models.metrics.captions import caption_scores
from hoi_models.scene_file import scene_from_json

ANY_DECODER = CaptionModel(CaptionSettings(Branch(1, 1, 1, 1), (), "", (), 0, Grain.EVENT), {})


class Saying:
    def __init__(self, *sentences):
        self.sentences, self.asked = sentences, []

    def tell(self, clips):
        self.asked += clips
        return [self.sentences or None] * len(clips)


@pytest.mark.parametrize(
    ("written", "learned"),
    [
        ("Ada takes the cup.", "The person takes the cup."),
        ("A person waves", "The person waves."),
        ("Person 2 hands Ada's knife to Bo.", "The person hands someone's knife to someone."),
        ("he reads his watch", "The person reads their watch."),
        ("Mary Jane bows to her.", "The person bows to her."),
        ("taking bread", "The person is taking bread."),
        ("Take cups", "The person takes cups."),
        ("drink from a bottle", "The person drinks from a bottle."),
        ("Adam takes the cup.", "The person takes the cup."),
        ("The cup falls.", "The cup falls."),
    ],
)
def test_no_name_or_gender_is_learned(written, learned):
    assert without_identity(written, "Ada", ["Bo"], synthetic.ONTOLOGY) == learned


@pytest.mark.parametrize("name", ["李小龙", "محمد", "van der Berg", r"\g<0> $1 {x}", "The person"])
def test_a_name_arrives_letter_for_letter(name):
    assert with_identity("The person lifts the chair.", name) == f"{name} lifts the chair."


def told(errands, event=None, **content):
    """The text of a caption that was drawn over the first event."""
    events = [{"start": 1, "end": 3} | event] if event else []
    scene = scene_from_json({"captions": [{"start": 1, "end": 3}], "events": events, "labelled": [[0, 16]]} | content)
    context = replace(synthetic.context(seen=people.at_work("Ada")), caption_model=ANY_DECODER)
    return complete(context, scene, aids=Aids(people.gallery("Ada"), errands=errands)).captions[0].text.value


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (None, "Ada is slowly taking a cup with the right hand."),
        ({"hand": "left", "verb": "pour"}, "Ada is slowly pouring a cup with the left hand."),
        ({"noun": "knife", "verb": "take"}, "Ada is slowly taking a knife with the right hand."),
        ({"verb": "hold", "noun": "jar"}, "Ada holds the jar tightly."),
        ({"verb": "wave", "noun": None, "hand": "right"}, "Ada waves with the right hand."),
    ],
)
def test_the_decoders_sentence_follows_what_was_confirmed(event, text):
    assert (
        told(
            Saying("The person is slowly taking a cup with the right hand.", "The person holds the jar tightly."), event
        )
        == text
    )


def test_templates_serve_when_the_decoder_cannot_agree_or_has_not_answered():
    assert (
        told(Saying("The person dances."), {"verb": "cut", "noun": "knife", "hand": "left"})
        == "Ada cuts the knife with the left hand."
    )
    relations = [{"start": 1, "end": 3, "subject": "P1", "predicate": "touch", "object": "O2"}]
    assert told(Saying("The person dances."), relations=relations).startswith("Ada touches the")
    assert told(Saying()) == "Ada is in view."


def test_an_edited_caption_is_not_even_asked_for():
    errands = Saying("The person dances.")
    assert (told(errands, captions=[{"start": 1, "end": 3, "text": "Mine."}]), errands.asked) == ("Mine.", [])


def acted(name, action, views=0):
    context = synthetic.context(seen=people.in_view((name, (0, 7.9)), seconds=8, action=action))
    scene = scene_from_json({"captions": [{"start": 0, "end": 8, "text": f"{name} {action} happily."}]})
    return CaptionLesson(Lesson(name + action, context, scene, views=(context,) * views))


def test_the_decoder_learns_from_several_views_and_tells_a_new_person_from_one():
    lessons = [acted(name, action, views) for name, views in (("Ada", 0), ("Bo", 2)) for action in people.MOVED_JOINTS]
    recipe = Recipe(steps=(40, 40), batch=6, word_steps=60)
    model = train_captions(
        [one for each in lessons for one in each.told], Grain.PERSON, "google/flan-t5-small", "cpu", recipe
    )
    stored = TrainedModel(EventModel.untrained(synthetic.ONTOLOGY), (), {}, {}, captions=model).to_bytes()
    model = TrainedModel.from_bytes(stored).captions
    tell, unseen = Captioner(model, "cpu").tell, [acted("Cy", action) for action in people.MOVED_JOINTS]
    pairs = [sentence_pairs(each, replace(each.lesson.context, caption_model=model), tell)[0] for each in unseen]
    assert [mine for mine, _ in pairs] == [f"The person {action} happily." for action in people.MOVED_JOINTS]


def test_caption_scores_rise_with_agreement():
    reference = ["The person takes the red cup.", "The person cuts an apple in two."]
    same, other = (caption_scores(own, reference) for own in (reference, ["The person took a cup.", ""]))
    assert (same["bleu_4"], same["rouge_l"], same["cider"]) == pytest.approx((1, 1, 10), abs=1e-3)
    assert all(0 <= other[name] < 0.5 * same[name] for name in same)

"""Naming people from the gallery, and the names' way into captions."""

from dataclasses import replace

import numpy as np
import pytest

import people
import synthetic
from hoi_models.captions.gallery import MAX_ENROLMENTS, Enrolment, Gallery, GalleryError
from hoi_models.captions.gallery_file import gallery_from_bytes, gallery_to_bytes
from hoi_models.captions.identity import learned_signatures
from hoi_models.complete import complete
from hoi_models.errands import Aids
from hoi_models.learning.caption_lessons import CaptionLesson, Named
from hoi_models.learning.identity import train_identity
from hoi_models.learning.lessons import Lesson
from hoi_models.metrics.captions import identity_scores
from hoi_models.scene import Review, Scene, confirmed
from people import gallery, in_view

EARLY, LATE, ALWAYS = (0, 6), (8, 15), (0, 15)


def drafted(evidence, known=(), scene=None, **aids):
    return complete(synthetic.context(seen=evidence), scene or Scene(), aids=Aids(gallery(*known), **aids))


def names(scene):
    return [track.identity.value for track in scene.tracks if track.role == "person"]


def texts(scene):
    return {caption.subject.value: caption.text.value for caption in scene.captions}


def named(scene, at, field):
    return replace(
        scene, tracks=tuple(replace(t, identity=field) if n == at else t for n, t in enumerate(scene.tracks))
    )


def test_each_person_has_their_own_caption_and_a_stranger_only_candidates():
    scene = drafted(in_view(("李小龙", ALWAYS), ("Stranger", ALWAYS)), ["Ada", "李小龙"])
    assert texts(scene) == {"P1": "李小龙 is next to Person 2.", "P2": "Person 2 is in view."}
    assert {name for name, _ in scene.tracks[1].identity.candidates} == {"Ada", "李小龙"}


def test_two_people_in_view_at_once_never_share_a_name():
    assert sorted(map(str, names(drafted(in_view(("Ada", ALWAYS), ("Ada", EARLY)), ["Ada"])))) == ["Ada", "None"]
    assert names(drafted(in_view(("Ada", EARLY), ("Ada", LATE)), ["Ada"])) == ["Ada", "Ada"]
    evidence = in_view(("Ada", ALWAYS), ("Bo", ALWAYS))
    assert names(drafted(evidence, ["Ada"], named(drafted(evidence), 1, confirmed("ada")))) == [None, "ada"]


def test_look_alikes_in_the_gallery_get_no_name():
    twins = Gallery().adding(Enrolment.of(name, name, people.portraits("Ada")) for name in ("Ada", "Ida"))
    assert names(complete(synthetic.context(seen=in_view(("Ada", ALWAYS))), Scene(), aids=Aids(twins))) == [None]


def test_a_stranger_who_returns_keeps_their_label_and_takes_a_typed_name_at_once():
    evidence = in_view(("X", EARLY), ("Y", EARLY), ("X", LATE))
    scene = drafted(evidence)
    assert [text.split(" is")[0] for text in texts(scene).values()] == ["Person 1", "Person 2", "Person 1"]
    assert names(drafted(evidence, scene=named(scene, 0, confirmed("Xi")))) == ["Xi", None, "Xi"]


def test_a_new_name_reaches_open_captions_but_not_an_edited_one():
    scene = drafted(people.at_work("Ada"), ["Ada"])
    scene = replace(scene, captions=(replace(scene.captions[0], text=confirmed("Ada fumbles.")), *scene.captions[1:]))
    renamed = complete(
        synthetic.context(seen=people.at_work("Ada")), scene, aids=Aids(gallery("Ada").renaming("ada", r"Þóra \1"))
    )
    assert renamed.captions[0].text.value == "Ada fumbles."
    assert (
        renamed.captions[1].text.value
        == scene.captions[1].text.value.replace("Ada", r"Þóra \1")
        != scene.captions[1].text.value
    )


def test_the_wearer_is_whoever_has_hands_and_no_body():
    seen = synthetic.evidence()
    assert names(drafted(seen, wearer="Wei")) == [None]
    seen = replace(seen, tracks=tuple(replace(t, label="") if t.role == "person" else t for t in seen.tracks))
    assert drafted(seen, wearer="Wei").captions[0].text.value.startswith("Wei ")


def test_only_a_reviewed_name_teaches():
    evidence = in_view(("Ada", ALWAYS))
    scene = drafted(evidence, ["Ada"])
    fields = [scene.tracks[0].identity.confirm(review) for review in (Review.SUBMITTED, Review.ACCEPTED)]
    taught = [
        CaptionLesson(Lesson("a", synthetic.context(seen=evidence), named(scene, 0, field))).named for field in fields
    ]
    assert [len(own) for own in taught] == [0, 1]


def test_the_gallery_follows_annotations_and_forgets_for_good():
    def annotated(name, source):
        return Enrolment.of(name, source, people.portraits(name), from_annotation=True)

    known = gallery("Ada").following([annotated("ADA ", "1"), annotated("Bo", "2")])
    assert {name: len(own) for name, own in known.people.items()} == {"Ada": 2, "Bo": 1}
    assert list(known.following([annotated("Cy", "3")]).people) == ["Ada", "Cy"]
    assert list(known.renaming("Bo", "Bob").following([annotated("Bo", "2")]).people) == ["Ada", "Bob"]
    stored, encoder = gallery_from_bytes(content := gallery_to_bytes(known.removing("bo"), "dino"))
    assert (list(stored.following([annotated("Bo", "2")]).people), encoder) == (["Ada"], "dino")
    assert b"Bo" not in content[:600] and known.people["Bo"][0].portraits.tobytes()[:40] not in content
    many = known.following(annotated("Ada", str(source)) for source in range(50)).people["Ada"]
    assert (len(many), many[-1].from_annotation) == (MAX_ENROLMENTS, False)
    for mistake in (
        lambda: known.removing("Nobody"),
        lambda: known.renaming("Bo", " "),
        lambda: gallery_from_bytes(b"x"),
    ):
        with pytest.raises(GalleryError):
            mistake()


def test_the_identity_branch_trains_on_several_views_and_serves_from_one():
    def view(name, count):
        return replace(people.signal("P1", name, ALWAYS), portraits=people.portraits(name, count, noise=1))

    model = train_identity(
        [Named(name, [view(name, 2 + n) for n in range(views)]) for name in "ABC" for views in (1, 3, 4)]
    )
    looks = [learned_signatures(model, [people.portraits(name, count, noise=1) for name in "ABC"]) for count in (7, 8)]
    assert np.argmax(looks[0] @ looks[1].T, axis=1).tolist() == [0, 1, 2]


def test_weighted_accuracy_counts_every_person_alike():
    assert identity_scores(["a", "a", "a", None], ["A", "a", "a", "b"]) == {"id_acc": 0.75, "weighted_id_acc": 0.5}

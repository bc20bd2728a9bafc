"""Scoring captions and names against the reviewed ones."""

from collections.abc import Sequence
from dataclasses import replace

from hoi_models.captions.gallery import Enrolment, Gallery
from hoi_models.captions.identity import similarities
from hoi_models.captions.model import IdentityModel
from hoi_models.captions.rewriting import without_identity
from hoi_models.complete import complete
from hoi_models.context import Context
from hoi_models.errands import Aids, ErrandsAtHand, Tell
from hoi_models.learning.caption_lessons import CaptionLesson, Named
from hoi_models.scene import EMPTY


def sentence_pairs(taught: CaptionLesson, context: Context, tell: Tell | None) -> list[tuple[str, str]]:
    """Ours and the reviewed one for each caption, without identity. Its span and the rest of the scene are given."""
    scene = taught.lesson.scene
    blank = replace(scene, captions=tuple(replace(one.caption, text=EMPTY) for one in taught.told))
    blank = replace(blank, tracks=tuple(replace(track, identity=EMPTY) for track in scene.tracks))
    drafted = complete(context, blank, aids=Aids(errands=tell and ErrandsAtHand(context, tell))).captions
    return [
        (without_identity(mine.text.value or "", None, (), context.ontology), one.sentence)
        for mine, one in zip(drafted, taught.told, strict=False)
    ]


def retrieved(known: Sequence[Named], queries: Sequence[Named], model: IdentityModel | None) -> list[str]:
    """Eq. 10: for each query's first view, the nearest name, however far it is."""
    views = [(one.name, view) for one in known for view in one.views]
    gallery = Gallery().adding(Enrolment.of(name, str(at), view.portraits) for at, (name, view) in enumerate(views))
    ranking = similarities(gallery, [one.views[0].portraits for one in queries], model)[1]
    return [list(gallery.people)[at] for at in ranking.argmax(axis=1)]

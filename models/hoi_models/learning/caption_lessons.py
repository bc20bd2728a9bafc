"""What a reviewed scene teaches about captions and about who is who."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hoi_models.captions.identity import signature
from hoi_models.captions.model import Grain
from hoi_models.captions.mviml import MAX_VIEWS
from hoi_models.captions.rewriting import without_identity
from hoi_models.captions.stretches import proposed_captions, span_of
from hoi_models.complete import Stage, complete
from hoi_models.context import Context
from hoi_models.errands import Clip
from hoi_models.evidence import PersonSignal
from hoi_models.learning.lessons import Lesson, is_reviewed
from hoi_models.metrics.events import Tally, tally_spans
from hoi_models.scene import PERSON, Caption, Scene, Track
from hoi_models.tracks.draft import draft_tracks

GRAIN_VIDEOS = 30


class Told(NamedTuple):
    """A reviewed caption without identity, and its clip in each view."""

    caption: Caption
    sentence: str
    views: list[tuple[Context, Clip]]


class Named(NamedTuple):
    """A reviewed name, and its person in each view."""

    name: str
    views: list[PersonSignal]


@dataclass(frozen=True, eq=False)
class CaptionLesson:
    lesson: Lesson

    @cached_property
    def told(self) -> list[Told]:
        context, scene, told = self.lesson.context, self.lesson.scene, []
        names = {track.id: track.identity.value for track in scene.tracks if track.identity.value}
        for caption in scene.captions:
            if caption.active and caption.span and caption.text.value and is_reviewed(caption.text):
                subject = caption.subject.value or ""
                sentence = without_identity(caption.text.value, names.get(subject), names.values(), context.ontology)
                person = self._observed(subject)
                views = [(view, Clip(who, caption.span)) for view, who in self._in_each_view(person)]
                told.append(Told(caption, sentence, views))
        return told

    @cached_property
    def named(self) -> list[Named]:
        """A name that we suggested counts only once a person has accepted it, or a mistake would feed on itself."""
        named = []
        for track in self.lesson.scene.tracks:
            if not (track.active and track.role == PERSON and track.identity.value and is_reviewed(track.identity)):
                continue
            if own := self.lesson.own_cast.sighting(self.lesson.context.evidence, track) or self._only_person(track):
                views = self._in_each_view(own.track)[1:]
                others = [person for view, who in views for person in view.evidence.people if person.track == who]
                named.append(Named(track.identity.value, [own, *others]))
        return named

    def _only_person(self, track: Track) -> PersonSignal | None:
        """A scene may name its one person without boxing them."""
        people = [own for own in self.lesson.scene.tracks if own.role == PERSON]
        return self.lesson.context.evidence.main_person if people == [track] and not track.boxes.value else None

    def _observed(self, subject: str) -> str | None:
        known = next((name for name, track in self.lesson.own_cast.by_observed_id.items() if track.id == subject), None)
        return known or self.lesson.context.evidence.main_actor

    def _in_each_view(self, person: str | None) -> list[tuple[Context, str | None]]:
        """In another view the person is whoever looks most like them."""
        first = self.lesson.context
        own, found = next((one for one in first.evidence.people if one.track == person), None), [(first, person)]
        for view in self.lesson.views[: MAX_VIEWS - 1]:
            people = view.evidence.people if own else ()
            likeness = [signature(one.portraits) @ signature(own.portraits) for one in people if own]
            found.append((view, people[np.argmax(likeness)].track if likeness else view.evidence.main_actor))
        return found


def likeliest_grain(lessons: list[Lesson]) -> Grain:
    """The way of cutting time into captions that agrees best with the team's."""
    tallies = dict.fromkeys(Grain, Tally())
    for lesson in lessons[-GRAIN_VIDEOS:]:
        context, wanted = lesson.context, [span_of(one.caption) for one in lesson.about(CaptionLesson).told]
        labelled = lesson.scene.labelled if lesson.events else ()
        given = Scene(tracks=lesson.scene.tracks, events=tuple(lesson.events), labelled=labelled)
        scene = complete(context, given, up_to=Stage.EVENTS)
        scene = replace(scene, events=tuple(sorted(scene.events, key=span_of)))
        for grain in Grain:
            captions = proposed_captions(context, scene, draft_tracks(context, scene), grain)[0]
            tallies[grain] += tally_spans(list(map(span_of, captions)), wanted, 0.6)
    return max(Grain, key=lambda grain: (tallies[grain].f1, grain is Grain.INTERACTION))

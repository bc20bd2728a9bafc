"""What a reviewed scene teaches about relations, segment by segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hoi_models.geometry import Array, joined_spans, singles
from hoi_models.learning.lessons import Lesson, digest_of, trust_in
from hoi_models.relations.cues import Cues
from hoi_models.relations.segments import Segments
from hoi_models.scene import Relation, Span, Standing
from hoi_models.wording import key


@dataclass(frozen=True, eq=False)
class RelationLesson:
    lesson: Lesson

    @cached_property
    def cues(self) -> Cues:
        return Cues(self.lesson.context, self.lesson.own_cast, self.lesson.own_cast.tracks)

    @cached_property
    def columns(self) -> dict[str, int]:
        return {key(predicate.name): at for at, predicate in enumerate(self.lesson.context.ontology.predicates)}

    @cached_property
    def trusted(self) -> dict[Relation, float]:
        """Whole relations between known tracks. One is reviewed if a person looked at its predicate or its span."""
        tracks = {track.id for track in self.lesson.scene.tracks if track.active and track.boxes.value}
        return {
            item: trust
            for item in self.lesson.scene.relations
            if item.active and item.span and {item.subject.value, item.object.value} <= tracks
            if item.predicate.locked and key(item.predicate.value or "") in self.columns
            if (trust := max(trust_in(item.predicate), trust_in(item.start)))
        }

    @property
    def is_reviewed(self) -> bool:
        return 1 in self.trusted.values()

    @cached_property
    def labelled(self) -> list[Span]:
        """Where no relation means that there is none. Unless the scene says, that is only while some relation holds."""
        return joined_spans(self.lesson.scene.labelled or [item.span for item in self.trusted if item.span])

    @cached_property
    def digest(self) -> str:
        """Changes when anything that would be learned changes."""
        relations = [(r.subject.value, r.predicate.value, r.object.value, r.span, t) for r, t in self.trusted.items()]
        tracks = [(track.id, track.category.value, track.boxes.value) for track in self.lesson.scene.tracks]
        return digest_of((relations, tracks, self.labelled))

    def targets(self, segments: Segments) -> tuple[Array, Array]:
        """(rows, predicates): the share of a segment's labelled time in which it holds, and how far to trust that."""
        times, every = self.lesson.context.evidence.times, np.arange(len(segments))
        seen = sum((segments.covered(every, span, times) for span in self.labelled), np.zeros(len(segments)))
        targets = np.zeros((len(segments), len(self.columns)), np.float32)
        trust = targets + singles(seen * np.mean(list(self.trusted.values())))[:, None]
        triplets: dict[tuple[str | None, str | None, int, float], list[Span]] = {}
        for item in self.lesson.scene.relations:
            column = self.columns.get(key(item.predicate.value or ""))
            if item in self.trusted and item.span and column is not None:
                triplet = item.subject.value, item.object.value, column, self.trusted[item]
                triplets.setdefault(triplet, []).append(item.span)
            elif (
                item.span
                and item.standing is not Standing.WITHDRAWN
                and (column is not None or not item.predicate.filled)
            ):
                # A deleted relation is a sure negative. One that is unfinished or unconfirmed is neither kind.
                rows = segments.rows_of(item.subject.value, item.object.value)
                rows = rows[segments.covered(rows, item.span, times) >= 0.5]
                trust[rows, slice(None) if column is None else column] = not item.active and column is not None
        for (subject, thing, column, own), spans in triplets.items():
            rows = segments.rows_of(subject, thing)
            share = np.sum([segments.covered(rows, span, times) for span in joined_spans(spans)], axis=0)
            rows, share = rows[share > 0], share[share > 0]
            known = np.maximum(seen[rows], share)
            targets[rows, column] = np.minimum(targets[rows, column] + share / known, 1)
            trust[rows, column] = own * known
        return targets, trust

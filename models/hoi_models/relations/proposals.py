"""A relation that a model finds, before it is merged with the scene."""

from typing import NamedTuple

from hoi_models.scene import Relation, Span, suggested


class Found(NamedTuple):
    score: float
    subject: str
    predicate: str
    thing: str
    span: Span
    candidates: tuple[tuple[str | None, float], ...] = ()

    @property
    def origin(self) -> str:
        return f"{triplet_name(self.subject, self.predicate, self.thing)}@{self.span[0]:.2f}"

    def as_relation(self, number: int) -> Relation:
        return Relation(
            id=f"r{number}",
            origin=self.origin,
            start=suggested(self.span[0], self.score),
            end=suggested(self.span[1], self.score),
            subject=suggested(self.subject, self.score),
            predicate=suggested(self.predicate, self.score, self.candidates),
            object=suggested(self.thing, self.score),
        )


def triplet_name(subject: str, predicate: str, thing: str) -> str:
    return f"{subject} {predicate} {thing}"

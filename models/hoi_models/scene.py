"""The core type. Times are seconds from the first picture shown; boxes are displayed pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

T = TypeVar("T")
Side = Literal["left", "right"]
Box = tuple[float, float, float, float]
Span = tuple[float, float]
SIDES: tuple[Side, Side] = ("left", "right")
PERSON = "person"
HAND = "hand"
OBJECT = "object"


class Status(StrEnum):
    EMPTY = "empty"
    SUGGESTED = "suggested"
    CONFIRMED = "confirmed"


class Source(StrEnum):
    MODEL = "model"
    PERSON = "person"


class Review(StrEnum):
    """How a field came to be locked. Only the first two show that someone looked at it."""

    EDITED = "edited"
    ACCEPTED = "accepted"
    SUBMITTED = "submitted"


class Authority(StrEnum):
    HUMAN_ONLY = "human_only"
    HUMAN_CONFIRM = "human_confirm"
    SAFE_LOCAL = "safe_local"


class Standing(StrEnum):
    """Withdrawn: the model no longer proposes it. Deleted: a person removed it, so nothing like it returns."""

    ACTIVE = "active"
    WITHDRAWN = "withdrawn"
    DELETED = "deleted"


@dataclass(frozen=True, slots=True)
class Field(Generic[T]):
    """A value with its status and provenance (IMPACT-HOI eq. 2). A filled field may hold None: "no object"."""

    value: T | None = None
    status: Status = Status.EMPTY
    source: Source | None = None
    review: Review | None = None
    confidence: float | None = None
    authority: Authority | None = None
    candidates: tuple[tuple[str | None, float], ...] = ()
    score: float | None = None  # the model's own confidence, before the project's history calibrated it

    @property
    def locked(self) -> bool:
        return self.status is Status.CONFIRMED

    @property
    def filled(self) -> bool:
        return self.status is not Status.EMPTY

    def confirm(self, review: Review) -> "Field[T]":
        return self if self.locked else replace(self, status=Status.CONFIRMED, review=review)

    def unlock(self) -> "Field[T]":
        return replace(self, status=Status.SUGGESTED, review=None)

    def clamp(self, proposal: "Field[T]") -> "Field[T]":
        """The one way a proposal gets into a field."""
        return self if self.locked else proposal


EMPTY: Field[Any] = Field()


def suggested(value: T | None, confidence: float, candidates: tuple[tuple[str | None, float], ...] = ()) -> Field[T]:
    return Field(value, Status.SUGGESTED, Source.MODEL, None, round(float(confidence), 2), None, candidates)


def confirmed(value: T | None) -> Field[T]:
    return Field(value, Status.CONFIRMED, Source.PERSON, Review.EDITED)


class Keyframe(NamedTuple):
    """Boxes between keyframes are linear. After `gap_after`, and after the last keyframe, there is none."""

    t: float
    xyxy: Box
    gap_after: bool = False


@dataclass(frozen=True, kw_only=True)
class Item:
    KIND: ClassVar[str]
    FIELDS: ClassVar[tuple[str, ...]]

    id: str
    origin: str | None = None  # names the proposal that it began as, however much it was edited since
    standing: Standing = Standing.ACTIVE
    flags: tuple[str, ...] = ()

    @property
    def fields(self) -> dict[str, Field[Any]]:
        return {name: getattr(self, name) for name in self.FIELDS}

    @property
    def has_locks(self) -> bool:
        return any(getattr(self, name).locked for name in self.FIELDS)

    @property
    def active(self) -> bool:
        return self.standing is Standing.ACTIVE

    def with_fields(self, fields: dict[str, Any]) -> Self:
        """Like `replace`, which checks every field again and took a seventh of a refresh."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **fields)
        return changed

    def propose(self, **proposals: Field[Any]) -> Self:
        return self.with_fields({name: getattr(self, name).clamp(value) for name, value in proposals.items()})


@dataclass(frozen=True, kw_only=True)
class Track(Item):
    KIND = "track"
    FIELDS = ("boxes", "category", "identity", "hand", "owner")

    boxes: Field[tuple[Keyframe, ...]] = EMPTY
    category: Field[str] = EMPTY
    identity: Field[str] = EMPTY
    hand: Field[Side] = EMPTY
    owner: Field[str] = EMPTY

    @property
    def role(self) -> str:
        category = (self.category.value or "").casefold()
        return category if category in (PERSON, HAND) else OBJECT


@dataclass(frozen=True, kw_only=True)
class Timed(Item):
    """Something that a subject does from `start` up to, but not including, `end`."""

    start: Field[float] = EMPTY
    end: Field[float] = EMPTY
    subject: Field[str] = EMPTY

    @property
    def span(self) -> Span | None:
        return None if self.start.value is None or self.end.value is None else (self.start.value, self.end.value)


@dataclass(frozen=True, kw_only=True)
class Event(Timed):
    """IMPACT-HOI eq. 1, tied to the tracks of its person and its object."""

    KIND = "event"
    FIELDS = ("start", "end", "hand", "onset", "verb", "noun", "subject", "object")

    hand: Field[Side] = EMPTY
    onset: Field[float] = EMPTY
    verb: Field[str] = EMPTY
    noun: Field[str] = EMPTY
    object: Field[str] = EMPTY


@dataclass(frozen=True, kw_only=True)
class Relation(Timed):
    KIND = "relation"
    FIELDS = ("start", "end", "subject", "predicate", "object")

    predicate: Field[str] = EMPTY
    object: Field[str] = EMPTY


@dataclass(frozen=True, kw_only=True)
class Caption(Timed):
    KIND = "caption"
    FIELDS = ("start", "end", "subject", "text")

    text: Field[str] = EMPTY


ITEM_TYPES: dict[str, type[Item]] = {kind.KIND: kind for kind in (Track, Event, Relation, Caption)}


@dataclass(frozen=True, kw_only=True)
class Scene:
    video: str = ""
    duration: float = 0.0
    width: int = 0
    height: int = 0
    fps: float = 0.0  # only for figures in frames; 0 when unknown
    tracks: tuple[Track, ...] = ()
    events: tuple[Event, ...] = ()
    relations: tuple[Relation, ...] = ()
    captions: tuple[Caption, ...] = ()
    labelled: tuple[Span, ...] = ()  # ranges in which a person labelled everything
    views: tuple[str, ...] = ()  # further videos of the same moments, for training
    wearer: str | None = None  # the name of whoever wears the camera

    def __iter__(self) -> Iterator[Item]:
        yield from (*self.tracks, *self.events, *self.relations, *self.captions)

    def with_items(self, items: list[Item]) -> "Scene":
        lists: dict[str, Any] = {f"{kind}s": tuple(item for item in items if kind == item.KIND) for kind in ITEM_TYPES}
        return replace(self, **lists)

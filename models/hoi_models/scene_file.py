"""The scene file: plain values, with each item's metadata under `fields`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError, model_validator

from hoi_models.errors import SceneError, explain
from hoi_models.scene import (
    ITEM_TYPES,
    Authority,
    Field,
    Item,
    Keyframe,
    Review,
    Scene,
    Side,
    Source,
    Standing,
    Status,
)

SCENE_FORMAT = 1
MAX_FILE_BYTES = 200_000_000
MAX_ITEMS = 20_000
VIDEO_KEYS = ("video", "duration", "width", "height", "fps")

Seconds = Annotated[float, pydantic.Field(ge=0)]
Text = Annotated[str, StringConstraints(min_length=1, pattern=r"\S")]
AnySide = Annotated[Side, BeforeValidator(lambda side: side.strip().lower() if isinstance(side, str) else side)]


class _Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class FieldNotes(_Model):
    """A field without its value. The defaults are what a bare value in a file means."""

    status: Status = Status.CONFIRMED
    source: Source | None = Source.PERSON
    review: Review | None = None
    confidence: float | None = None
    authority: Authority | None = None
    candidates: tuple[tuple[str | None, float], ...] = ()
    score: float | None = None

    def around(self, value: Any) -> Field[Any]:
        review = (self.review or Review.EDITED) if self.status is Status.CONFIRMED else None
        return Field(
            value, self.status, self.source, review, self.confidence, self.authority, self.candidates, self.score
        )


def notes_of(field: Field[Any]) -> dict[str, Any]:
    """The JSON form of FieldNotes."""
    notes = {name: getattr(field, name) for name in FieldNotes.model_fields}
    notes["candidates"] = [list(candidate) for candidate in field.candidates] or None
    return {name: note for name, note in notes.items() if note is not None}


class _Box(_Model):
    t: Seconds
    xyxy: tuple[float, float, float, float]
    gap_after: bool = False


class _Entry(_Model):
    id: Text | None = None
    origin: str | None = None
    fields: dict[str, FieldNotes] = {}
    flags: tuple[str, ...] = ()


class _Track(_Entry):
    category: Text | None = None
    identity: Text | None = None
    hand: AnySide | None = None
    owner: Text | None = None
    boxes: list[_Box] | None = None


class _Timed(_Entry):
    start: Seconds | None = None
    end: Seconds | None = None
    subject: Text | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.start is not None and self.end is not None and self.end < self.start:
            raise ValueError(f"it ends at {self.end}, before its start at {self.start}")
        return self


class _Event(_Timed):
    hand: AnySide | None = None
    onset: Seconds | None = None
    verb: Text | None = None
    noun: Text | None = None
    object: Text | None = None


class _Relation(_Timed):
    predicate: Text | None = None
    object: Text | None = None


class _Caption(_Timed):
    text: Text | None = None


class _Lists(_Model):
    tracks: list[_Track] = pydantic.Field([], max_length=MAX_ITEMS)
    events: list[_Event] = pydantic.Field([], max_length=MAX_ITEMS)
    relations: list[_Relation] = pydantic.Field([], max_length=MAX_ITEMS)
    captions: list[_Caption] = pydantic.Field([], max_length=MAX_ITEMS)


class _SceneFile(_Lists):
    version: Literal[1] = 1
    video: str = ""
    duration: Seconds = 0.0
    width: int = 0
    height: int = 0
    fps: float = pydantic.Field(0.0, ge=0)
    labelled: tuple[tuple[Seconds, Seconds], ...] = ()
    views: tuple[Text, ...] = ()
    wearer: Text | None = None
    deleted: _Lists = _Lists()


def read_scene(path: Path) -> Scene:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SceneError(f"it is over {MAX_FILE_BYTES // 10**6} MB")
        return scene_from_json(json.loads(path.read_bytes()))
    except (OSError, ValueError, RecursionError, SceneError) as error:
        raise SceneError(f"{path.name}: {error}") from error


def scene_from_json(content: Any) -> Scene:
    try:
        file = _SceneFile.model_validate(content)
    except ValidationError as error:
        raise SceneError(explain(error)) from error
    if file.model_fields_set.isdisjoint(_SceneFile.model_fields) and content:
        raise SceneError("it has none of a scene's keys (video, tracks, events, relations, captions)")
    items: dict[tuple[str, str], Item] = {}
    for lists, standing in ((file, Standing.ACTIVE), (file.deleted, Standing.DELETED)):
        for kind, item_type in ITEM_TYPES.items():
            for entry in getattr(lists, f"{kind}s"):
                item_id = entry.id or f"{kind}-{len(items) + 1}"
                if (kind, item_id) in items:
                    raise SceneError(f"two {kind}s have the id {item_id!r}")
                item = item_type(id=item_id, origin=entry.origin, standing=standing, flags=entry.flags)
                items[kind, item_id] = item.with_fields(_fields(entry, item_type))
    scene = Scene(**{name: getattr(file, name) for name in (*VIDEO_KEYS, "labelled", "views", "wearer")})
    return scene.with_items(list(items.values()))


def scene_to_json(scene: Scene) -> dict[str, Any]:
    """Withdrawn proposals are left out. Deleted ones stand apart, so that they are not proposed again."""
    content = {"version": SCENE_FORMAT} | {name: getattr(scene, name) for name in VIDEO_KEYS}
    content |= _lists(scene, Standing.ACTIVE)
    deleted = {name: entries for name, entries in _lists(scene, Standing.DELETED).items() if entries}
    extras: dict[str, Any] = {"deleted": deleted, "labelled": [list(span) for span in scene.labelled]}
    extras |= {"views": list(scene.views), "wearer": scene.wearer}
    return content | {name: extra for name, extra in extras.items() if extra}


def _fields(entry: _Entry, item_type: type[Item]) -> dict[str, Field[Any]]:
    fields = {}
    for name in item_type.FIELDS:
        value = getattr(entry, name)
        if name == "boxes" and value is not None:
            value = tuple(sorted(Keyframe(box.t, box.xyxy, box.gap_after) for box in value)) or None
        if value is not None or (name == "noun" and name in entry.model_fields_set):
            fields[name] = entry.fields.get(name, FieldNotes()).around(value)
    return fields


def _lists(scene: Scene, standing: Standing) -> dict[str, Any]:
    return {
        f"{kind}s": [_entry(item) for item in scene if kind == item.KIND and item.standing is standing]
        for kind in ITEM_TYPES
    }


def _entry(item: Item) -> dict[str, Any]:
    filled = {name: field for name, field in item.fields.items() if field.filled}
    entry: dict[str, Any] = {"id": item.id} | {name: field.value for name, field in filled.items()}
    if "boxes" in entry:
        entry["boxes"] = [
            {"t": t, "xyxy": list(xyxy)} | ({"gap_after": True} if gap else {}) for t, xyxy, gap in entry.pop("boxes")
        ]
    extras = {"origin": item.origin, "flags": list(item.flags), "fields": {n: notes_of(f) for n, f in filled.items()}}
    return entry | {name: extra for name, extra in extras.items() if extra}

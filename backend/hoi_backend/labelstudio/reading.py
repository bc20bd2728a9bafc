"""From regions to scene items: which fields a person has locked, and how."""

from dataclasses import dataclass, replace
from typing import Any

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.regions import EXTENTS, LOCK_CONTROLS, SLOTS, Region
from hoi_backend.labelstudio.slots import REFERENCES, Slots
from hoi_models.scene import (
    EMPTY,
    ITEM_TYPES,
    OBJECT,
    Authority,
    Field,
    Item,
    Review,
    Source,
    Standing,
    Track,
    confirmed,
)


@dataclass(frozen=True, eq=False)
class Reading:
    """`locked` are the slots whose editor values must go back as they came; `reopened` were unlocked by hand."""

    region: Region
    item: Item
    locked: frozenset[str]
    reopened: frozenset[str]
    overruled: dict[str, Field[Any]]  # the model's proposals that a person changed or emptied
    commanded: bool = False

    def edited(self, item: Item) -> "Reading":
        """After a command. A slot whose value it changed is locked in the item, and no longer as the editor has it."""
        slots, before = SLOTS[item.KIND], self.item.fields
        changed = {
            name for name, field in item.fields.items() if field.value != before[name].value or not before[name].filled
        }
        changed |= {
            name for name, field in before.items() if field.authority is Authority.HUMAN_ONLY and not field.locked
        }
        locked = {slot for slot, names in slots.items() if all(getattr(item, name).locked for name in names)}
        as_sent = {slot for slot in locked if changed.isdisjoint(slots[slot]) and slot in self.region.values}
        overruled = {
            name: field
            for name, field in before.items()
            if field.source is Source.MODEL and getattr(item, name).source is Source.PERSON
        }
        reopened = (self.reopened | self.locked) - locked
        return Reading(self.region, item, frozenset(as_sent), reopened, self.overruled | overruled, commanded=True)


def read_regions(
    config: EditorConfig, grid: FrameGrid, regions: list[Region], submitted: list[Region] | None = None
) -> list[Reading]:
    """`submitted` is the annotation that the regions are, or came from."""
    earlier = {region.id: region for region in submitted or ()}
    plain = Slots(config, grid)
    tracks = [_read(config, plain, region, earlier.get(region.id)) for region in regions if region.kind == "track"]
    slots = Slots(config, grid, [reading.item for reading in tracks if isinstance(reading.item, Track)])
    return tracks + [
        _read(config, slots, region, earlier.get(region.id)) for region in regions if region.kind != "track"
    ]


def ticked_slots(kind: str, values: dict[str, Any]) -> set[str]:
    everything = kind == "track" and "track_ok" in values
    return {slot for slot in SLOTS[kind] if everything or slot in values.get(LOCK_CONTROLS[kind], ())}


def _read(config: EditorConfig, slots: Slots, region: Region, submitted: Region | None) -> Reading:
    meta, item_type = region.meta, ITEM_TYPES[region.kind]
    stored = meta.fields if meta else {}
    fields: dict[str, Field[Any]] = {
        name: stored[name].around(stored[name].value) for name in item_type.FIELDS if name in stored
    }
    ticks = ticked_slots(region.kind, region.values)
    can_untick = LOCK_CONTROLS[region.kind] in config.controls or region.kind == "track"
    # Only taking the label off means anything: the editor may stamp it on.
    accepted = bool(meta and meta.to_review and config.review and not region.to_review)
    revived = bool(meta and meta.withdrawn and "standing" in config.controls and "standing" not in region.values)
    locked, reopened = set(), set(meta.reopened if meta else ())
    for slot, names in SLOTS[region.kind].items():
        if slot not in EXTENTS and slot not in config.controls:
            continue
        now, shown = region.values.get(slot), meta and meta.shown.get(slot)
        if now is None:
            fields |= dict.fromkeys(names if shown else (), EMPTY)
            continue
        if now != shown:
            own = [confirmed(value) for value in slots.read(region, slot)]
            reopened.discard(slot)
        else:
            own = _as_sent(slots, region, slot, [fields.get(name, EMPTY) for name in names])
            if not own[0].filled or (
                slot == "entity" and own[0].value and own[0].value not in now
            ):  # only its id shows
                continue
            if can_untick and meta and slot in meta.ticks and slot not in ticks:
                own = [field.unlock() for field in own]
                reopened.add(slot)
        if (
            accepted
            or slot in ticks
            or (revived and slot in EXTENTS)
            or (region.result_of(config.name_of(slot)) or region.head).get("readonly")
        ):
            own = [field.confirm(Review.ACCEPTED) for field in own]
        elif submitted and submitted.values.get(slot) == now and slot not in reopened and not (meta and meta.withdrawn):
            own = [field.confirm(Review.SUBMITTED) for field in own]
        fields |= dict(zip(names, own, strict=True))
        if all(field.locked for field in own):
            locked.add(slot)
    if region.kind == "track" and (category := _category_from_label(region)):
        fields["category"] = category
        locked.discard("class")
    item = item_type(id=region.id, origin=meta.origin if meta else None, flags=meta.flags if meta else ()).with_fields(
        fields
    )
    if meta and meta.withdrawn and not item.has_locks:
        item = replace(item, standing=Standing.WITHDRAWN)
    overruled = {name: notes.around(notes.value) for name, notes in meta.overruled.items()} if meta else {}
    overruled |= {
        name: notes.around(notes.value)
        for name, notes in stored.items()
        if name in fields and notes.source is Source.MODEL and fields[name].source is not Source.MODEL
    }
    overruled = {name: field for name, field in overruled.items() if fields.get(name, EMPTY).source is not Source.MODEL}
    return Reading(region, item, frozenset(locked), frozenset(reopened - locked), overruled)


def _as_sent(slots: Slots, region: Region, slot: str, stored: list[Field[Any]]) -> list[Field[Any]]:
    """The exact values behind an unchanged slot. Boxes are too large to keep twice."""
    if slot == "boxes":
        return [replace(stored[0], value=slots.read(region, slot)[0])]
    if slot in REFERENCES and isinstance(stored[0].value, str):
        return [replace(stored[0], value=slots.resolve(stored[0].value))]
    return stored


def _category_from_label(region: Region) -> Field[str] | None:
    """A box's label names its class when a person chose the label and did not choose a class."""
    meta = region.meta
    if "class" in region.values and region.values["class"] != (meta and meta.shown.get("class")):
        return None
    drawn_as = meta is None and region.label.casefold() not in ("", OBJECT)
    relabelled = meta is not None and region.label != meta.label and not region.is_stamped
    if not (drawn_as or relabelled):
        return None
    return confirmed(region.label.casefold() if region.label.casefold() in ("person", "hand") else region.label)

"""From scene items to regions. What a person locked, and whatever is not ours, is copied and never rebuilt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.hints import REFUSAL, hint_for, summary_of
from hoi_backend.labelstudio.meta import META_FORMAT, META_KEY, digest
from hoi_backend.labelstudio.protocol import Result
from hoi_backend.labelstudio.reading import Reading, ticked_slots
from hoi_backend.labelstudio.regions import EXTENTS, LOCK_CONTROLS, SLOTS, VALUE_KEYS, Region, sequence_digest
from hoi_backend.labelstudio.slots import Slots
from hoi_models.control.authority import item_score
from hoi_models.scene import Authority, Field, Item, Track
from hoi_models.scene_file import notes_of


@dataclass(frozen=True)
class Writer:
    config: EditorConfig
    grid: FrameGrid
    slots: Slots
    batches: list[str]
    is_refresh: bool = False
    revision: int = 0

    def values(self, item: Item, before: Reading | None) -> dict[str, Any]:
        """Each filled slot as the editor will hold it."""
        values = {}
        for slot in SLOTS[item.KIND]:
            if before and (slot in before.locked or (slot == "boxes" and _same_boxes(item, before.item))):
                values[slot] = before.region.values[slot]
            elif isinstance(item, Track) and slot == "boxes":
                values[slot] = item.boxes.value and sequence_digest(self.grid.sequence(item.boxes.value))
            else:
                values[slot] = self.slots.show(item, slot)
        return {slot: value for slot, value in values.items() if value is not None}

    def differs(self, item: Item, before: Reading) -> bool:
        """Whether the annotator would see anything new. If not, the region is left alone."""
        region = before.region
        return (
            "ask" in region.values
            or before.commanded
            or (item.standing, item.flags) != (before.item.standing, before.item.flags)
            or before.reopened != frozenset(region.meta.reopened if region.meta else ())
            or self.values(item, before)
            != {slot: region.values[slot] for slot in SLOTS[item.KIND] if slot in region.values}
        )

    def results(self, item: Item, before: Reading | None, notes: Sequence[str] = ()) -> list[Result]:
        region, values = before.region if before else None, self.values(item, before)
        label = self._label(item, region)
        if not label or values.keys().isdisjoint(EXTENTS):
            return []
        fields = {slot: [getattr(item, name) for name in SLOTS[item.KIND][slot]] for slot in values}
        locked = [slot for slot, own in fields.items() if all(field.locked for field in own)]
        asked = any(
            f.filled and not f.locked and f.authority is not Authority.SAFE_LOCAL
            for own in fields.values()
            for f in own
        )
        marks = self._marks(item, locked, region, asked)
        if "summary" in self.config.controls:
            marks["summary"] = [
                summary_of(item, values, asked) + "".join(f" ({n})" for n in notes if n.startswith(REFUSAL))
            ]
        to_review = bool(asked and self.config.review and item.KIND != "track")
        head = self._head(item, label, values, region)
        extent = {"ranges": head["value"]["ranges"]} if "span" in values else {}
        results = [head]
        for name, value in (values | marks).items():
            if name not in EXTENTS:
                kept = region and region.values.get(name) == value and region.result_of(self.config.name_of(name))
                results.append(_reused(kept, extent) if kept else self._field(item.id, name, value, extent))
        if to_review and (review := self.config.review):
            results.append(
                self._result(item.id, review.name, review.tag, extent | {review.tag: list(review.options)[:1]})
            )
        meta = {
            "version": META_FORMAT,
            "id": item.id,
            "kind": item.KIND,
            "label": label,
            "origin": item.origin,
            "revision": self.revision,
            "fields": _stored(item.fields),
            "overruled": _stored(before.overruled) if before else {},
            "shown": values,
            "ticks": sorted(ticked_slots(item.KIND, marks)),
            "reopened": sorted(before.reopened) if before else [],
            "to_review": to_review,
            "withdrawn": not item.active,
            "refreshed": self.is_refresh,
            "flags": list(item.flags),
            "batches": self.batches,
        }
        if region and region.is_stamped and item.KIND != "track":
            notes = [*notes, f"The editor relabelled this region: click {label} to get its form back."]
        head["meta"] = with_hint(region, {name: value for name, value in meta.items() if value}, hint_for(item, notes))
        return results + (foreign_fields(self.config, region) if region else [])

    def _label(self, item: Item, region: Region | None) -> str | None:
        if region and item.KIND == "track":
            return region.label or self.config.label_for(item)
        return self.config.label_for(item)

    def _marks(self, item: Item, locked: list[str], region: Region | None, asked: bool) -> dict[str, list[str]]:
        """Ticks that show the locks, so that a person can undo them, and the withdrawn mark."""
        controls, lock_name = self.config.controls, LOCK_CONTROLS[item.KIND]
        marks = {}
        if item.KIND == "track" and region and "track_ok" in region.values and not asked:
            marks["track_ok"] = region.values["track_ok"]
        elif lock_name in controls:
            others = [
                tick for tick in (region.values.get(lock_name, ()) if region else ()) if tick not in SLOTS[item.KIND]
            ]
            marks[lock_name] = [slot for slot in locked if slot in controls[lock_name].options] + others
        if not item.active and "standing" in controls:
            marks["standing"] = list(controls["standing"].options)[:1]
        return {name: value for name, value in marks.items() if value}

    def _head(self, item: Item, label: str, values: dict[str, Any], region: Region | None) -> Result:
        extent = "boxes" if isinstance(item, Track) else "span"
        control = self.config.box if extent == "boxes" else self.config.span
        assert control  # the item has a label, so its control exists
        if region and region.values[extent] == values[extent]:
            shape = region.head["value"]
        elif isinstance(item, Track):
            shape = {"sequence": self.grid.sequence(item.boxes.value or ()), "framesCount": self.grid.frame_count}
            shape["duration"] = self.grid.video.duration
        else:
            shape = {"ranges": [{"start": start, "end": end} for start, end in values["span"]]}
        if not region or region.label != label:
            shape = shape | {"labels" if extent == "boxes" else "timelinelabels": [label]}
        else:
            shape = region.head["value"] | shape
        return (
            self._result(item.id, control.name, control.tag, {})
            | (region.head if region else {})
            | {"value": shape, "score": item_score(item)}
        )

    def _field(self, region_id: str, name: str, value: Any, extent: dict[str, Any]) -> Result:
        control = self.config.controls[name]
        stored = [control.paths[option] for option in value] if control.tag == "taxonomy" else value
        result = self._result(region_id, control.name, control.tag, extent | {VALUE_KEYS[control.tag]: stored})
        return result | {"readonly": True} if name == "summary" else result

    def _result(self, region_id: str, name: str, tag: str, value: dict[str, Any]) -> Result:
        video = self.config.video_name
        return {
            "id": region_id,
            "from_name": name,
            "to_name": video,
            "type": tag,
            "origin": "prediction",
            "value": value,
        }


def foreign_fields(config: EditorConfig, region: Region) -> list[Result]:
    """Results of the team's own controls. One of ours from another kind's form is a stray, and is dropped."""
    ours = {control.name for control in (*config.controls.values(), config.span, config.review, config.box) if control}
    return [result for result in region.results if result.get("from_name") not in ours]


def with_hint(region: Region | None, meta: dict[str, Any], hint: str) -> dict[str, Any]:
    """A region's whole `meta`. Text that the annotator wrote there stays in place of our hint."""
    earlier = region.head.get("meta") if region else None
    earlier = earlier if isinstance(earlier, dict) else {}
    theirs = earlier.get("text") and digest(earlier["text"]) != (region and region.meta and region.meta.hint)
    ours = {META_KEY: meta | {"hint": digest([hint])}} if meta else {}
    return earlier | ours | ({} if theirs else {"text": [hint]})


def with_notice(region: Region, notice: str) -> list[Result]:
    """The region as it came, without the request and with a message in its Info panel."""
    meta = region.head["meta"][META_KEY] | {"refreshed": True} if region.meta else {}
    head = region.head | {"meta": with_hint(region, meta, notice)}
    return [head, *(r for r in region.results if r is not region.head and r.get("from_name") != "ask")]


def _stored(fields: dict[str, Field[Any]]) -> dict[str, Any]:
    """Boxes are too large to keep twice."""
    return {
        name: notes_of(field) | ({} if name == "boxes" else {"value": field.value})
        for name, field in fields.items()
        if field.filled
    }


def _same_boxes(item: Item, other: Item) -> bool:
    """For open boxes. Locked ones that are not among a reading's locked slots were changed by a command."""
    return isinstance(item, Track) and not item.boxes.locked and item.boxes.value == other.fields["boxes"].value


def _reused(result: Result, extent: dict[str, Any]) -> Result:
    """Without the copies of the region's `meta` and boxes that the editor puts on every result."""
    meta = {key: value for key, value in (result.get("meta") or {}).items() if key not in (META_KEY, "text")}
    value = {key: value for key, value in result["value"].items() if key != "sequence"} | extent
    return (
        {key: part for key, part in result.items() if key != "meta"}
        | {"value": value}
        | ({"meta": meta} if meta else {})
    )

"""Results grouped into regions, and each region's values as the editor holds them.

A slot is something that the annotator can set and lock: a control, a span's extent, or a track's boxes.
"""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import FiniteFloat, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from hoi_backend.labelstudio.config import PICKERS, Control, EditorConfig
from hoi_backend.labelstudio.grid import EditorKeyframe
from hoi_backend.labelstudio.meta import META_KEY, RegionMeta
from hoi_backend.labelstudio.protocol import Result, SharedResult

# For each kind: its slots, and the scene fields behind each.
SLOTS: dict[str, dict[str, tuple[str, ...]]] = {
    "track": {"boxes": ("boxes",), "class": ("category",), "entity": ("identity",), "hand": ("hand",)},
    "event": {"span": ("start", "end"), **{name: (name,) for name in ("hand", "verb", "noun", "onset", "subject")}},
    "relation": {"span": ("start", "end"), **{name: (name,) for name in ("subject", "predicate", "object")}},
    "caption": {"span": ("start", "end"), "subject": ("subject",), "caption": ("text",)},
}
EXTENTS = ("span", "boxes")
LOCK_CONTROLS = {"track": "lock_track", "event": "lock", "relation": "lock_relation", "caption": "lock_caption"}
VALUE_KEYS = {"choices": "choices", "taxonomy": "taxonomy", "textarea": "text", "number": "number"}


class Range(TypedDict):
    start: int
    end: int


_RANGES, _SEQUENCE = TypeAdapter(list[Range]), TypeAdapter(list[EditorKeyframe])
_WORDS, _PATHS, _NUMBER = TypeAdapter(list[str]), TypeAdapter(list[list[str]]), TypeAdapter(FiniteFloat)


@dataclass(frozen=True, eq=False)
class Region:
    """`head` is the result that carries the shape. `values` has each of our controls that is not empty."""

    id: str
    kind: str
    label: str
    head: Result
    results: list[Result]
    meta: RegionMeta | None
    values: dict[str, Any]
    sequence: list[EditorKeyframe]
    to_review: bool

    @property
    def is_stamped(self) -> bool:
        return self.meta is not None and self.label != self.meta.label and self.meta.refreshed

    def result_of(self, control: str) -> Result | None:
        return next((result for result in self.results if result.get("from_name") == control), None)


def split_regions(config: EditorConfig, results: list[Result]) -> tuple[list[Region], list[Result]]:
    """Our regions, and everything else. A region that we cannot read is someone else's."""
    grouped: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if isinstance(result.get("id"), str) and isinstance(result.get("value"), dict):
            grouped[result["id"]].append(result)
    regions = []
    for region_id, group in grouped.items():
        try:
            shared = [result for result in group if isinstance(result, SharedResult)]
            region = (
                shared_region(config, region_id, *shared)
                if len(shared) == len(group)
                else _region(config, region_id, *group)
            )
        except ValidationError:
            continue
        if region:
            regions.append(region)
    ours = {id(result) for region in regions for result in grouped[region.id]}
    return regions, [result for result in results if id(result) not in ours]


def sequence_digest(sequence: list[EditorKeyframe]) -> str:
    """Without the keys that the editor rewrites on saving."""
    rows = [
        (k["frame"], k["x"], k["y"], k["width"], k["height"], k.get("rotation", 0), k.get("enabled", True))
        for k in sequence
    ]
    return hashlib.blake2s((np.array(rows, "<f8") + 0.0).tobytes(), digest_size=8).hexdigest()  # -0.0 becomes 0.0


def _region(config: EditorConfig, region_id: str, *group: Result) -> Region | None:
    results = list(group)
    by_control = {name: result for result in results if isinstance(name := result.get("from_name"), str)}
    head = config.box and by_control.get(config.box.name)
    if head:
        # A timeline label stamped on a box is saved as a span with no ranges.
        results = [result for result in results if result.get("type") != "timelinelabels"]
    elif not (head := config.span and by_control.get(config.span.name)):
        return None
    is_track = head.get("type") == "videorectangle"
    label = next(iter(_WORDS.validate_python(head["value"].get("labels" if is_track else "timelinelabels") or [])), "")
    values: dict[str, Any] = {
        name: _value(control, by_control[control.name])
        for name, control in config.controls.items()
        if control.name in by_control
    }
    sequence = _SEQUENCE.validate_python(head["value"].get("sequence")) if is_track else []
    if is_track:
        values["boxes"] = sequence and sequence_digest(sequence)
    else:
        values["span"] = [[part["start"], part["end"]] for part in _RANGES.validate_python(head["value"].get("ranges"))]
    values = {name: value for name, value in values.items() if value or value == 0}
    stored = head["meta"].get(META_KEY) if isinstance(head.get("meta"), dict) else None
    meta = RegionMeta.model_validate(stored) if stored else None
    meta = meta if meta and meta.id == region_id and (meta.kind == "track") == is_track else None
    kind = "track" if is_track else _span_kind(config, label, meta, values)
    if kind is None or values.keys().isdisjoint(EXTENTS):
        return None
    review = config.review and by_control.get(config.review.name)
    to_review = bool(review and review["value"].get("timelinelabels")) and not is_track
    meta = meta if meta and meta.kind == kind else None
    return Region(region_id, kind, label, head, results, meta, values, sequence, to_review)


shared_region = lru_cache(maxsize=4096)(_region)


def _span_kind(config: EditorConfig, label: str, meta: RegionMeta | None, values: dict[str, Any]) -> str | None:
    """A label that may have been stamped counts only once the annotator fills in that kind's form."""
    kind = next((kind for kind, its_label in config.span_labels.items() if its_label == label), None)
    if meta and meta.refreshed and meta.kind in config.span_labels:
        filled_in = kind and any(slot in values for slot in SLOTS[kind].keys() - SLOTS[meta.kind].keys())
        return kind if filled_in else meta.kind
    return kind


def _value(control: Control, result: Result) -> list[str] | float | None:
    # A list of choices that grew may have become a Taxonomy since the result was saved.
    tag = result["type"] if control.tag in PICKERS and result.get("type") in PICKERS else control.tag
    raw = result["value"].get(VALUE_KEYS[tag])
    if raw is None or raw == "":
        return None
    if tag == "number":
        return _NUMBER.validate_python(raw)
    if tag == "taxonomy":
        return [path[-1] for path in _PATHS.validate_python(raw) if path]
    return [text for text in _WORDS.validate_python([raw] if isinstance(raw, str) else raw) if text.strip()]

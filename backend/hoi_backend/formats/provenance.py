"""Where a value came from, in one word."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

from hoi_models.scene import EMPTY, Authority, Field, Item, Review, Scene, Source, Status, confirmed


class Provenance(StrEnum):
    TYPED = "typed"
    ACCEPTED = "accepted"
    UNREVIEWED = "unreviewed"
    SAFE_LOCAL = "safe_local"

    def around(self, value: Any) -> Field[Any]:
        if self is Provenance.TYPED:
            return confirmed(value)
        review = Review.ACCEPTED if self is Provenance.ACCEPTED else Review.SUBMITTED
        authority = Authority.SAFE_LOCAL if self is Provenance.SAFE_LOCAL else None
        return Field(value, Status.CONFIRMED, Source.MODEL, review, authority=authority)


REVIEWED = {Review.EDITED: Provenance.TYPED, Review.ACCEPTED: Provenance.ACCEPTED}


def provenance_of(item: Item) -> dict[str, Provenance]:
    """Of each filled field."""
    return {name: _provenance(field) for name, field in item.fields.items() if field.filled}


def reviewed_only(scene: Scene) -> Scene:
    """Once an item has lost its extent, time without one no longer means that nothing happened."""
    items = [
        item.with_fields({name: EMPTY for name, field in item.fields.items() if field.review not in REVIEWED})
        for item in scene
    ]
    is_whole = all(getattr(item, item.FIELDS[0]).filled for item in items if item.active)
    kept = scene.with_items([item for item in items if item.has_locks])
    return replace(kept, labelled=scene.labelled if is_whole else ())


def _provenance(field: Field[Any]) -> Provenance:
    if field.review in REVIEWED:
        return REVIEWED[field.review]
    return Provenance.SAFE_LOCAL if field.authority is Authority.SAFE_LOCAL else Provenance.UNREVIEWED

"""Authority without history: a suggestion is shown for review, or held back when it is little better than a guess.

`safe_local` needs a project's own error bound, so it is never granted here.
"""

from dataclasses import replace
from typing import Any

from hoi_models.scene import Authority, Field, Item, Scene, Status

MIN_SHOWN_CONFIDENCE = 0.15
# A region cannot be drawn without these, and hiding them would save the annotator nothing.
ALWAYS_SHOWN = frozenset({"start", "end", "boxes"})


def is_shown(field: Field[Any]) -> bool:
    return field.locked or (field.filled and (field.confidence or 0) >= MIN_SHOWN_CONFIDENCE)


def grant_authority(scene: Scene) -> Scene:
    return scene.with_items([_granted(item) for item in scene])


def scene_score(scene: Scene) -> float:
    """The mean of each region's weakest field: lower means more work for the annotator."""
    scores = [item_score(item) for item in scene if item.active]
    return round(sum(scores) / len(scores), 3) if scores else 0.0


def item_score(item: Item) -> float:
    if not item.active:
        return 0.0
    return min(
        (field.confidence or 0 for field in item.fields.values() if field.status is Status.SUGGESTED), default=1.0
    )


def _granted(item: Item) -> Item:
    levels = {
        name: Authority.HUMAN_CONFIRM if name in ALWAYS_SHOWN or is_shown(field) else Authority.HUMAN_ONLY
        for name, field in item.fields.items()
        if field.status is Status.SUGGESTED
    }
    return item.with_fields({name: replace(getattr(item, name), authority=level) for name, level in levels.items()})

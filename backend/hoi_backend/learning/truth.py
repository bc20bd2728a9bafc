"""What a submitted annotation teaches."""

from dataclasses import replace
from typing import Any

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.protocol import Labelling
from hoi_backend.labelstudio.reading import read_regions
from hoi_backend.labelstudio.regions import split_regions
from hoi_models.scene import Field, Item, Review, Scene

SECONDS_TO_LOOK = 1.0  # at one region, at the very least


def taught_scene(config: EditorConfig, grid: FrameGrid, annotation: Labelling) -> Scene:
    """Accepts that came faster than anyone could look were made in bulk, and count as only submitted."""
    regions = split_regions(config, annotation.result)[0]
    items = [reading.item for reading in read_regions(config, grid, regions, submitted=regions) if reading.item.active]
    accepted = sum(any(field.review is Review.ACCEPTED for field in item.fields.values()) for item in items)
    if annotation.lead_time is not None and annotation.lead_time < SECONDS_TO_LOOK * accepted:
        items = [_unreviewed(item) for item in items]
    return Scene(labelled=((0.0, grid.video.duration),)).with_items(items)


def _unreviewed(item: Item) -> Item:
    def demoted(field: Field[Any]) -> Field[Any]:
        return replace(field, review=Review.SUBMITTED) if field.review is Review.ACCEPTED else field

    return item.with_fields({name: demoted(field) for name, field in item.fields.items()})

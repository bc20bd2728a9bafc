"""Submitted values that nobody looked at, and fields that were left empty."""

from collections.abc import Iterator
from dataclasses import dataclass

from hoi_backend.labelstudio.client import ANNOTATED, PAGE_SIZE, Client
from hoi_backend.labelstudio.config import EditorConfig, parse_config
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.labelstudio.regions import SLOTS
from hoi_backend.labelstudio.responses import reviewed_readings
from hoi_backend.learning.supervision import ANY_VIDEO
from hoi_models.scene import Authority, Review, Source

OPTIONAL = {"track": ("class", "entity", "hand"), "event": ("subject",)}


@dataclass(frozen=True)
class LooseEnds:
    """Each entry is a region's id and a field, as in `e2.verb`."""

    task: int
    annotation: int | None
    unreviewed: list[str]
    empty: list[str]


def loose_ends_in_project(client: Client, project_id: int) -> Iterator[LooseEnds]:
    config = parse_config(client.project(project_id)[1])
    for rows in client.row_pages(project_id, ANNOTATED, PAGE_SIZE):
        for task in client.tasks_by_id(project_id, [row.id for row in rows]):
            yield from loose_ends(config, task)


def loose_ends(config: EditorConfig, task: Task) -> Iterator[LooseEnds]:
    """A value that the model had the authority to fill unasked needed no review."""
    grid = FrameGrid(editor_rate(config.frame_rate, task.data), ANY_VIDEO)
    for annotation in task.submitted:
        unreviewed, empty = [], []
        for reading in reviewed_readings(config, grid, annotation):
            item = reading.item
            for slot, names in SLOTS[item.KIND].items():
                field = item.fields[names[0]]
                if slot not in reading.region.values:
                    if slot in config.controls and slot not in OPTIONAL.get(item.KIND, ()):
                        empty.append(f"{item.id}.{slot}")
                elif (
                    field.source is Source.MODEL
                    and field.review not in (Review.ACCEPTED, Review.EDITED)
                    and field.authority is not Authority.SAFE_LOCAL
                ):
                    unreviewed.append(f"{item.id}.{slot}")
        if unreviewed or empty:
            yield LooseEnds(task.id, annotation.id, unreviewed, empty)

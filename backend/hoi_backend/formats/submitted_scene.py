"""An annotation as the scene that its annotator saw and submitted."""

from dataclasses import replace
from typing import Any

from hoi_backend.formats.footage import Footage
from hoi_backend.formats.work import FormatError
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid, editor_rate
from hoi_backend.labelstudio.protocol import Labelling, Task
from hoi_backend.labelstudio.reading import Reading
from hoi_backend.labelstudio.regions import SLOTS
from hoi_backend.labelstudio.slots import Slots
from hoi_models.scene import EMPTY, SIDES, Authority, Field, Item, Scene, Track
from hoi_models.video import MAX_SECONDS

PERCENT = 100


def grid_for(config: EditorConfig, task: Task, footage: Footage, annotation: Labelling) -> FrameGrid:
    """Of an unmeasured video, boxes stay in percent; the editor saves its length with every track."""
    video = footage.video
    values = (result.get("value") for result in annotation.result)
    lengths = (value.get("duration") for value in values if isinstance(value, dict))
    duration = video.duration or next((float(n) for n in lengths if isinstance(n, int | float) and n > 0), MAX_SECONDS)
    video = replace(video, duration=duration, width=video.width or PERCENT, height=video.height or PERCENT)
    return FrameGrid(editor_rate(config.frame_rate, task.data), video)


def submitted_scene(config: EditorConfig, grid: FrameGrid, footage: Footage, readings: list[Reading]) -> Scene:
    slots, video = Slots(config, grid), footage.video
    duration = video.duration or (0.0 if grid.video.duration == MAX_SECONDS else grid.video.duration)
    scene = Scene(
        video=str(footage.path or footage.name),
        duration=duration,
        width=video.width,
        height=video.height,
        fps=video.fps,
        labelled=((0.0, duration),) if duration else (),
    )
    return scene.with_items([_as_seen(slots, reading) for reading in readings])


def check_assumed_config(task: Task, grid: FrameGrid, annotation: Labelling, readings: list[Reading]) -> None:
    """An export file does not have its project's config. The spans that we sent show whether ours has its rate."""
    advice = "pass the project's labelling config with --config"
    if annotation.result and not any(r.get("from_name") in ("span", "box") for r in annotation.result):
        raise FormatError(f"its controls are not those of `hoi config`; {advice}", "unknown_config")
    metas = [meta for reading in readings if (meta := reading.region.meta) and "span" in meta.shown]
    agrees = [
        abs(grid.frame(start.value) - meta.shown["span"][0][0]) <= 1
        for meta in metas
        if (start := meta.fields.get("start")) and isinstance(start.value, float) and start.value
    ]
    if not all(agrees) or (readings and not agrees and "fps" not in task.data):
        raise FormatError(f"the editor's frame rate is unknown; {advice}, and --videos", "unknown_config")


def has_other_hand(item: Item) -> bool:
    """A team may have added a choice, such as Both, which no scene can hold."""
    return getattr(item, "hand", EMPTY).value not in (None, *SIDES)


def _as_seen(slots: Slots, reading: Reading) -> Item:
    """Held-back guesses were never on screen, and a proposed time was seen as the frame that the editor showed."""
    item, region = reading.item, reading.region
    shown = {name for slot, names in SLOTS[item.KIND].items() if slot in region.values for name in names}
    fields: dict[str, Field[Any]] = {
        name: EMPTY
        for name, field in item.fields.items()
        if field.authority is Authority.HUMAN_ONLY and not field.locked and name not in shown
    }
    for slot in {"span", "onset"} & region.values.keys() & SLOTS[item.KIND].keys():
        for name, seconds in zip(SLOTS[item.KIND][slot], slots.read(region, slot), strict=True):
            if (field := getattr(item, name)).confidence is not None:
                fields[name] = replace(field, value=seconds)
    if has_other_hand(item):
        fields["hand"] = EMPTY
    if isinstance(item, Track) and region.label and not fields.get("category", item.category).filled:
        fields["category"] = replace(item.fields["boxes"], value=region.label)
    return item.with_fields(fields)

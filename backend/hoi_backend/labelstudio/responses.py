"""How an annotator answered each proposal (IMPACT-HOI eq. 20), read from a submitted annotation."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from hoi_backend.labelstudio.batches import BatchLog, batches_in
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import FrameGrid
from hoi_backend.labelstudio.meta import META_KEY
from hoi_backend.labelstudio.protocol import Labelling, Result
from hoi_backend.labelstudio.reading import Reading, read_regions
from hoi_backend.labelstudio.regions import SLOTS, split_regions
from hoi_models.events.onset import TOLERANCE_SECONDS
from hoi_models.scene import Authority, Field, Item, Review, Scene, Source, Status

SECONDS_TO_LOOK = 1.0  # at one region, at the very least


class Answer(StrEnum):
    ACCEPTED = "accepted"
    EDITED = "edited"
    REJECTED = "rejected"
    UNTOUCHED = "untouched"
    LATER_CORRECTED = "later_corrected"


class Response(BaseModel):
    """`right` is None when nothing shows that a person judged the value."""

    region: str
    field: str
    score: float | None
    authority: Authority | None
    revision: int
    answer: Answer
    right: bool | None


def proposals_in(results: list[Result]) -> list[list[Any]]:
    """Region, field, value, confidence and authority of each suggestion in results that we have just written."""
    metas = [meta for result in results if (meta := (result.get("meta") or {}).get(META_KEY)) and "score" in result]
    return [
        [meta["id"], f"{meta['kind']}.{name}", notes.get("value"), notes.get("confidence"), notes.get("authority")]
        for meta in metas
        for name, notes in meta.get("fields", {}).items()
        if notes["status"] == Status.SUGGESTED
    ]


def reviewed_readings(config: EditorConfig, grid: FrameGrid, annotation: Labelling) -> list[Reading]:
    """Accepts that came faster than anyone could look were made in bulk, and count as only submitted."""
    regions = split_regions(config, annotation.result)[0]
    readings = [reading for reading in read_regions(config, grid, regions, submitted=regions) if reading.item.active]
    accepted = sum(any(f.review is Review.ACCEPTED for f in reading.item.fields.values()) for reading in readings)
    if annotation.lead_time is not None and annotation.lead_time < SECONDS_TO_LOOK * accepted:
        return [replace(reading, item=_unreviewed(reading.item)) for reading in readings]
    return readings


def _unreviewed(item: Item) -> Item:
    accepted = {name: field for name, field in item.fields.items() if field.review is Review.ACCEPTED}
    return item.with_fields({name: replace(field, review=Review.SUBMITTED) for name, field in accepted.items()})


def responses_in(config: EditorConfig, grid: FrameGrid, annotation: Labelling, log: BatchLog) -> list[Response]:
    readings, responses = reviewed_readings(config, grid, annotation), []
    for reading in readings:
        item, revision = reading.item, reading.region.meta.revision if reading.region.meta else 0
        for name in (name for names in SLOTS[item.KIND].values() for name in names):
            final = getattr(item, name)
            proposal = reading.overruled.get(name, final)
            if proposal.source is Source.MODEL:
                answer, right = _answer(proposal, final, name in reading.overruled)
                where: dict[str, Any] = {"region": item.id, "field": f"{item.KIND}.{name}", "revision": revision}
                responses.append(
                    Response(**where, score=proposal.score, authority=proposal.authority, answer=answer, right=right)
                )
    regions = split_regions(config, annotation.result)[0]
    present, revision = {region.id for region in regions}, max((r.meta.revision for r in regions if r.meta), default=0)
    deleted = {s.id: s for batch in log.get(batches_in(regions)).values() for s in batch if s.id not in present}
    for sent in deleted.values():
        for name in next(iter(SLOTS[sent.kind].values())):
            where = {"region": sent.id, "field": f"{sent.kind}.{name}", "revision": revision}
            responses.append(
                Response(**where, score=sent.score, authority=sent.authority, answer=Answer.REJECTED, right=False)
            )
    return responses


def _answer(proposal: Field[Any], final: Field[Any], was_overruled: bool) -> tuple[Answer, bool | None]:
    if not was_overruled:
        return (Answer.ACCEPTED, True) if final.review is Review.ACCEPTED else (Answer.UNTOUCHED, None)
    if not final.locked:
        return Answer.REJECTED, False
    # A held-back guess can be right, and so can the end of a span whose start was dragged.
    right = proposal.value == final.value
    if isinstance(proposal.value, float) and isinstance(final.value, float):
        right = abs(proposal.value - final.value) <= TOLERANCE_SECONDS
    was_settled = proposal.status is Status.CONFIRMED or proposal.authority is Authority.SAFE_LOCAL
    return Answer.LATER_CORRECTED if was_settled and not right else Answer.EDITED, right


def taught_scene(config: EditorConfig, grid: FrameGrid, annotation: Labelling) -> Scene:
    items = [reading.item for reading in reviewed_readings(config, grid, annotation)]
    return Scene(labelled=((0.0, grid.video.duration),)).with_items(items)

"""ImageNet-VidVRD's annotation JSON: frames from 0, the end excluded, and a box on every frame."""

import re
from collections import defaultdict
from typing import Any, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from hoi_backend.formats.clock import Clock, ClockFinder
from hoi_backend.formats.encoder import Encoder, to_json, whole
from hoi_backend.formats.json_types import Checked, Frame, Pixels, Rate, upright
from hoi_backend.formats.provenance import Provenance, provenance_of
from hoi_backend.formats.work import Work
from hoi_models.scene import OBJECT, Box, Item, Relation, Scene, Track
from hoi_models.scene_file import MAX_ITEMS, Text

EDGES = ("xmin", "ymin", "xmax", "ymax")


class _Edges(TypedDict):
    xmin: float
    ymin: float
    xmax: float
    ymax: float


class _Box(TypedDict):
    tid: int
    bbox: _Edges


class _Entry(Checked):
    provenance: dict[str, Provenance] = Field({})

    def fill(self, item: Item, **values: Any) -> Item:
        words = self.provenance
        return item.with_fields({name: words.get(name, Provenance.TYPED).around(v) for name, v in values.items()})


class _Thing(_Entry):
    tid: int = Field(ge=0)
    category: Text


class _Relation(_Entry):
    subject_tid: int
    object_tid: int
    predicate: Text
    begin_fid: Frame
    end_fid: Frame


class _File(Checked):
    video_id: Text
    fps: Rate
    frame_count: Frame
    width: Pixels
    height: Pixels
    things: list[_Thing] = Field(alias="subject/objects", max_length=MAX_ITEMS)
    trajectories: list[list[_Box]]
    relation_instances: list[_Relation] = Field(max_length=MAX_ITEMS)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tids = {thing.tid for thing in self.things}
        used = {box["tid"] for boxes in self.trajectories for box in boxes}
        for number, relation in enumerate(self.relation_instances):
            used |= {relation.subject_tid, relation.object_tid}
            if relation.end_fid <= relation.begin_fid:
                raise ValueError(f"relation_instances.{number} does not end after it begins")
        if len(tids) < len(self.things) or used - tids:
            raise ValueError(f"subject/objects must list each tid once; it lacks {sorted(used - tids)[:5]}")
        return self


def scene_from_vidvrd(content: Any) -> Scene:
    """One official annotation, at the rate that it states. Nothing says which time was labelled, so none is marked."""
    return read_vidvrd(content, lambda _, fps: Clock(fps or 0)).scene


def read_vidvrd(content: Any, clock_for: ClockFinder) -> Work:
    file = _File.model_validate(content)
    clock = clock_for(file.video_id, file.fps)
    boxes: dict[int, dict[int, Box]] = defaultdict(dict)
    for frame, present in enumerate(file.trajectories):
        for box in present:
            edges = box["bbox"]
            boxes[box["tid"]][frame] = upright((edges["xmin"], edges["ymin"], edges["xmax"], edges["ymax"]))
    items = []
    for thing in file.things:
        extent = {"boxes": clock.keyframes(boxes[thing.tid])} if boxes[thing.tid] else {}
        items.append(thing.fill(Track(id=f"T{thing.tid}"), category=thing.category, **extent))
    items += [
        relation.fill(
            Relation(id=f"r{number}"),
            start=clock.seconds(relation.begin_fid),
            end=clock.seconds(relation.end_fid),
            subject=f"T{relation.subject_tid}",
            predicate=relation.predicate,
            object=f"T{relation.object_tid}",
        )
        for number, relation in enumerate(file.relation_instances, 1)
    ]
    scene = Scene(duration=clock.seconds(file.frame_count), width=file.width, height=file.height, fps=clock.fps)
    return Work(file.video_id, scene.with_items(items), clock.stamps)


class VidVrdEncoder(Encoder):
    KINDS = ("track", "relation")

    def encode(self, work: Work) -> str:
        clock, (width, height), tracks = work.clock, work.size, work.scene.tracks
        are_numbered = all(re.fullmatch(r"T(0|[1-9][0-9]{0,8})", track.id) for track in tracks)
        tids = {track.id: int(track.id[1:]) if are_numbered else number for number, track in enumerate(tracks)}
        trajectories: list[list[dict[str, Any]]] = [[] for _ in range(clock.count(work.duration))]
        for track in tracks:
            drawn = {clock.frame_at(keyframe.t) for keyframe in track.boxes.value or ()}
            for frame, box in clock.boxes(track.boxes.value or ()).items():
                if frame < len(trajectories):
                    edges = dict(zip(EDGES, map(round, box), strict=True))
                    trajectories[frame].append(
                        {"tid": tids[track.id], "bbox": edges, "generated": int(frame not in drawn)}
                    )
        relations = []
        for relation, span in self.placed(work.scene.relations, "predicate"):
            subject, target = tids.get(relation.subject.value or ""), tids.get(relation.object.value or "")
            if subject is None or target is None:
                self.remarks.left_out("relations whose subject or object is not a track")
                continue
            first, last = clock.frames(span)
            relations.append(
                {"subject_tid": subject, "object_tid": target, "predicate": relation.predicate.value}
                | {"begin_fid": first, "end_fid": last + 1, "provenance": provenance_of(relation)}
            )
        things = [
            {"tid": tids[track.id], "category": track.category.value or OBJECT, "provenance": provenance_of(track)}
            for track in tracks
        ]
        video = {"video_id": work.name, "frame_count": len(trajectories), "fps": whole(clock.fps)}
        return to_json(
            video
            | {"width": width, "height": height, "subject/objects": things}
            | {"trajectories": trajectories, "relation_instances": relations}
        )

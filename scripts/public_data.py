"""Readers for the public data that the evaluations use. None of it is part of this repository."""

import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hoi_backend.formats.vidvrd import scene_from_vidvrd
from hoi_models.scene import HAND, OBJECT, SIDES, Event, Scene, confirmed
from hoi_models.scene_file import scene_from_json

GTEA_FPS = 15
SOMETHING_FPS = 12
BIMANUAL_FPS = {"optitrack": 60, "zed": 30}
# Designs were chosen while looking at these videos' results; the others were only scored.
DEVELOPMENT = {"2", "862", "3201", "13201", "44862", "77005", "151201", "S2_Cheese_C1", "S2_Tea_C1", "S2_Peanut_C1"}
DEVELOPMENT_ACTORS = {"1", "2", "3", "5"}


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt") as lines:
        yield from map(json.loads, lines)


def gtea_scenes(data: Path) -> list[Scene]:
    """The videos that have pixels. The labels give no hand and no onset."""
    events: dict[str, list[Event]] = {}
    durations = {}
    with (data / "gtea/actions.csv").open() as table:
        for row in csv.DictReader(table):
            if row["has_video"] == "1":
                listed = events.setdefault(row["video"], [])
                span = int(row["start_frame"]) / GTEA_FPS, (int(row["end_frame"]) + 1) / GTEA_FPS
                values = {"start": span[0], "end": span[1], "verb": row["verb"], "noun": row["noun"]}
                listed.append(Event(id=f"g{len(listed)}").with_fields({k: confirmed(v) for k, v in values.items()}))
                durations[row["video"]] = int(row["num_frames"]) / GTEA_FPS
    return [
        Scene(
            video=str(data / f"gtea/videos/{name}.mp4"),
            duration=durations[name],
            events=tuple(listed),
            labelled=((0.0, durations[name]),),
        )
        for name, listed in events.items()
    ]


def something_else_scenes(data: Path) -> list[Scene]:
    """One event a clip, from the approach to the leaving. The start of the action phase stands for the onset."""
    scenes = []
    for clip in json_lines(data / "something_else/phase_tracks.jsonl.gz"):
        phases = clip["phases"]
        if not (phases["action"] and phases["approach"]):  # without an approach, the span would give the onset away
            continue
        boxes: dict[str, dict[int, list[float]]] = defaultdict(dict)
        for frame in clip["frames"]:
            for box in frame["boxes"]:
                boxes[box["role"]][frame["frame"] - 1] = box["xyxy"]
        frames = phases["approach"][0] - 1, phases["action"][0] - 1, (phases["leave"] or phases["action"])[1]
        tracks = [_track(role, HAND if role == HAND else OBJECT, own, SOMETHING_FPS) for role, own in boxes.items()]
        event = _event(frames, SOMETHING_FPS) | {"verb": clip["template"]}
        duration = max(frames[2], clip["frames"][-1]["frame"]) / SOMETHING_FPS
        scenes.append(
            scene_from_json(
                {
                    "video": clip["video_id"],
                    "fps": SOMETHING_FPS,
                    "duration": duration,
                    "tracks": tracks,
                    "events": [event],
                }
            )
        )
    return scenes


def bimanual_scenes(data: Path) -> list[Scene]:
    """An event is an approach and the action after it, and its onset is where they meet.

    Scenes are flat, so boxes keep the two axes along which the hands move most. `video` names the person.
    """
    scenes = []
    for take in json_lines(data / "bimanual_tracks/takes.jsonl.gz"):
        fps, tracks = BIMANUAL_FPS[take["sensor"]], []
        hands = [[box for box in take["tracks"][f"{side}_hand"] if box] for side in SIDES]
        axes = np.sort(np.argsort(sum(np.var(boxes, axis=0)[:3] for boxes in hands))[1:]).tolist()
        for name, solids in take["tracks"].items():
            boxes = {
                at: [box[axis] + 1500 for axis in (*axes, axes[0] + 3, axes[1] + 3)]
                for at, box in enumerate(solids)
                if box
            }
            side = name.removesuffix("_hand") if name.endswith("_hand") else None
            tracks.append(_track(name, HAND if side else OBJECT, boxes, fps) | {"hand": side})
        events = [
            _event((first["start_frame"], first["end_frame"], then["end_frame"]), fps)
            | {"hand": first["hand"], "verb": then["action"]}
            for first, then in pairwise(take["segments"])
            if first["action"] == "approach"
            and first["hand"] == then["hand"]
            and first["start_frame"] < first["end_frame"]
        ]
        size = {"fps": fps, "duration": take["num_frames"] / fps, "width": 3000, "height": 3000}
        scenes.append(scene_from_json({"video": str(take["subject"]), "tracks": tracks, "events": events} | size))
    return scenes


def _track(name: str, category: str, boxes: dict[int, list[float]], fps: float) -> dict[str, Any]:
    keyframes = [{"t": at / fps, "xyxy": box, "gap_after": at + 1 not in boxes} for at, box in boxes.items()]
    return {"id": name, "category": category, "boxes": keyframes}


def _event(frames: tuple[int, int, int], fps: float) -> dict[str, Any]:
    return {name: frame / fps for name, frame in zip(("start", "onset", "end"), frames, strict=True)}


def vidvrd_scenes(data: Path, part: str) -> list[Scene]:
    videos = json_lines(data / f"vidvrd/{part}.jsonl.gz")
    return [replace(scene_from_vidvrd(video), video=video["video_id"]) for video in videos]


def people_clips(data: Path, name: str) -> list[tuple[Path, str, str]]:
    """Each clip of Florence 3D or GMDCSA24, with its person and what they do."""
    with (data / name / "clips.csv").open() as table:
        return [
            (
                data / name / "videos" / row["video"],
                row.get("actor") or row["subject"],
                row.get("action") or row["description"],
            )
            for row in csv.DictReader(table)
        ]


def impact_lengths(data: Path) -> list[int]:
    """How many events each execution has in the head camera's view."""
    rows = json_lines(data / "impact/segments.jsonl.gz")
    return [sum(bool(segment["noun"]) for segment in row["segments"]) for row in rows if row["view"] == "ego"]

"""Track and event quality with no training: `python scripts/eval_cold_start.py DATA_DIR`."""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hoi_backend.learning.scene_lessons import vocabulary_of
from hoi_models.geometry import Array, areas, boxes_at, gap_between, iou, share_inside
from hoi_models.metrics.events import Tally, tally_spans
from hoi_models.metrics.tracks import identity_switches, matched_tracks
from hoi_models.ontology import Ontology
from hoi_models.scene import HAND, OBJECT, Event, Keyframe, Scene, Track, confirmed
from hoi_models.video import probe
from public_data import DEVELOPMENT, gtea_scenes, json_lines

Predict = Callable[[Path, Ontology, Scene], Scene]
PARTS = ("development", "held out")


def _reference_boxes(frames: dict[int, list[dict[str, Any]]], count: int, key: str) -> dict[Any, Array]:
    tracks: dict[Any, Array] = {}
    for index, boxes in frames.items():
        for box in boxes:
            corners = box.get("xyxy") or [box["bbox"][edge] for edge in ("xmin", "ymin", "xmax", "ymax")]
            tracks.setdefault(box[key], np.full((count, 4), np.nan))[index] = corners
    return tracks


def vidvrd(data: Path, predict: Predict, ontology: Ontology) -> None:
    """Scored on the frames that the data set labelled; a match needs the right class."""
    total: Counter[str] = Counter()
    for video in json_lines(data / "vidvrd/test.jsonl.gz"):
        path = data / f"vidvrd/videos/{video['video_id']}.mp4"
        if not path.exists():
            continue
        labelled = np.flatnonzero([bool(frame) for frame in video["trajectories"]])
        reference = _reference_boxes(dict(enumerate(video["trajectories"])), len(video["trajectories"]), "tid")
        scene, times = predict(path, ontology, Scene()), labelled / probe(path).fps
        counts: Counter[str] = Counter()
        for category in {entry["category"] for entry in video["subject/objects"]}:
            theirs = [reference[e["tid"]][labelled] for e in video["subject/objects"] if e["category"] == category]
            mine = [
                boxes_at(track.boxes.value or (), times) for track in scene.tracks if track.category.value == category
            ]
            counts.update(
                reference=len(theirs), matched=matched_tracks(mine, theirs), switches=identity_switches(mine, theirs)
            )
        print(f"  {path.stem}: {dict(counts)}, {len(scene.tracks)} tracks shown")
        total.update(counts)
    print(f"VidVRD: {total['matched']} of {total['reference']} tracks matched, {total['switches']} identity switches")


def something_else(data: Path, predict: Predict, ontology: Ontology) -> None:
    totals: dict[str, Counter[str]] = {part: Counter() for part in PARTS}
    for video in json_lines(data / "something_else/video_boxes.jsonl.gz"):
        count = video["num_frames"]
        reference = _reference_boxes({frame["frame"] - 1: frame["boxes"] for frame in video["frames"]}, count, "role")
        hand = reference.pop("hand", np.full((count, 4), np.nan))
        scene = predict(data / f"something_else/videos/{video['video_id']}.mp4", ontology, Scene())
        found = {
            role: np.array(
                [boxes_at(t.boxes.value or (), np.arange(count) / 12) for t in scene.tracks if t.role == role]
            ).reshape(-1, count, 4)
            for role in (HAND, OBJECT)
        }
        strict = iou(found[HAND], hand) >= 0.5
        # Reference boxes often take in the forearm, so a box that lies inside one and is not tiny counts too.
        lenient = strict | (share_inside(found[HAND], hand) >= 0.6) & (areas(found[HAND]) >= 0.2 * areas(hand))
        # The handled object is the one whose box touches the hand's most often, in the frames where it does.
        thing = max(reference.values(), key=lambda boxes: np.sum(gap_between(boxes, hand) == 0))
        touching = gap_between(thing, hand) == 0
        totals[PARTS[video["video_id"] not in DEVELOPMENT]].update(
            hand_frames=int(np.sum(~np.isnan(hand[:, 0]))),
            hand=int(lenient.any(axis=0).sum()),
            hand_strict=int(strict.any(axis=0).sum()),
            object_frames=int(touching.sum()),
            object=int(((iou(found[OBJECT], thing) >= 0.5).any(axis=0) & touching).sum()),
        )
    for part, total in {**totals, "all": sum(totals.values(), Counter[str]())}.items():
        hands, objects = max(total["hand_frames"], 1), max(total["object_frames"], 1)
        print(
            f"Something-Else, {part}: hand {total['hand'] / hands:.0%} of {hands} frames "
            f"({total['hand_strict'] / hands:.0%} at IoU 0.5), object {total['object'] / objects:.0%} of {objects}"
        )


def drawn_boxes(data: Path, predict: Predict, ontology: Ontology) -> None:
    """Each reference object is drawn on its middle frame only, and scored on the frames that were labelled."""
    clips = [
        (
            data / f"something_else/videos/{own['video_id']}.mp4",
            {f["frame"] - 1: f["boxes"] for f in own["frames"]},
            "role",
        )
        for own in json_lines(data / "something_else/video_boxes.jsonl.gz")
    ]
    for own in json_lines(data / "vidvrd/test.jsonl.gz"):
        if (path := data / f"vidvrd/videos/{own['video_id']}.mp4").exists():
            clips.append((path, {at: boxes for at, boxes in enumerate(own["trajectories"]) if boxes}, "tid"))
    overlaps: dict[str, list[tuple[float, float]]] = {}
    for path, frames, name in clips:
        reference, fps = _reference_boxes(frames, max(frames) + 1, name), probe(path).fps
        for boxes in (boxes for role, boxes in reference.items() if role != HAND):
            seen = np.flatnonzero(~np.isnan(boxes[:, 0]))
            drawn = Keyframe(seen[len(seen) // 2] / fps, tuple(boxes[seen[len(seen) // 2]].tolist()))
            track = predict(path, ontology, Scene(tracks=(Track(id="drawn", boxes=confirmed((drawn,))),))).tracks[0]
            ours, still = boxes_at(track.boxes.value or (), seen / fps), np.array(drawn.xyxy)
            shares = [float(np.mean(iou(own, boxes[seen]) >= 0.5)) for own in (ours, still)]
            overlaps.setdefault(path.parts[-3], []).append((shares[0], shares[1]))
    for name, rows in overlaps.items():
        ours, still = np.mean(rows, axis=0)
        print(f"{name}, {len(rows)} drawn boxes: frames at IoU 0.5 {ours:.0%}; left where it was drawn {still:.0%}")


def gtea(data: Path, predict: Predict) -> None:
    references = gtea_scenes(data)
    ontology = vocabulary_of(references)
    for part in (*PARTS, "all"):
        tallies, right = dict.fromkeys((0.1, 0.25, 0.5), Tally()), Counter[str]()
        for reference in references:
            path = Path(reference.video)
            if part not in ("all", PARTS[path.stem not in DEVELOPMENT]):
                continue
            found = [event.span for event in predict(path, ontology, Scene()).events if event.span]
            for least in tallies:
                tallies[least] += tally_spans(found, [event.span for event in reference.events if event.span], least)
            spans = tuple(Event(id=event.id, start=event.start, end=event.end) for event in reference.events)
            for mine, theirs in zip(
                predict(path, ontology, replace(reference, events=spans)).events, reference.events, strict=True
            ):
                right.update(
                    events=1,
                    verb=int(mine.verb.value == theirs.verb.value),
                    noun=int(mine.noun.value == theirs.noun.value),
                )
        scores = " / ".join(f"{tally.f1:.0%}" for tally in tallies.values())
        print(
            f"GTEA, {part}: span F1 {scores} at tIoU 0.1 / 0.25 / 0.5 "
            f"({tallies[0.1].predicted} found for {right['events']}); with spans given, "
            f"verb {right['verb'] / right['events']:.0%}, noun {right['noun'] / right['events']:.0%}"
        )


def main(data: Path) -> None:
    from hoi_backend.analyst import Analyst
    from hoi_backend.offline import Predictor
    from hoi_backend.ontologies import load_ontology
    from hoi_backend.settings import Settings

    predict, everyday = Predictor(Analyst(Settings())).predict, load_ontology("everyday")
    vidvrd(data, predict, everyday)
    something_else(data, predict, everyday)
    drawn_boxes(data, predict, everyday)
    gtea(data, predict)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Evidence for a scene that has tracks and no video: motion and contact from the boxes, and nothing of pixels."""

from dataclasses import replace

import numpy as np

from hoi_models.errors import SceneError
from hoi_models.evidence import MOTION_GRID, Evidence, HandSignal, ObservedTrack
from hoi_models.geometry import Array, areas, boxes_at, centres, gap_between, interpolate, smooth
from hoi_models.perception.pieces import find_pieces
from hoi_models.scene import HAND, OBJECT, PERSON, SIDES, Scene, Side, Track
from hoi_models.video import MAX_SECONDS, VideoInfo

RATE = 10
TOUCHING_GAP = 0.05  # in hand sizes
NO_LOOK = np.zeros((0, 1), np.float32)


def evidence_from_tracks(scene: Scene) -> Evidence:
    tracks = [track for track in scene.tracks if track.active and track.boxes.value]
    duration = scene.duration or max((key.t for track in tracks for key in track.boxes.value or ()), default=0)
    if not 0 < duration <= MAX_SECONDS or not tracks:
        raise SceneError("a scene without its video needs tracks, within six hours")
    times = np.arange(max(2, round(duration * RATE))) / RATE
    has_hands = any(track.role == HAND for track in tracks)
    boxes = np.array([boxes_at(track.boxes.value or (), times) for track in tracks if has_hands])
    things = np.flatnonzero([track.role == OBJECT for track in tracks])
    still = np.zeros((len(times), 2), np.float32)
    person = next((track.id for track in tracks if track.role == PERSON), PERSON)
    hands: dict[tuple[str, Side], HandSignal] = {}
    for track, own in zip(tracks, boxes, strict=False):
        if track.role == HAND and not np.isnan(own).all():
            owner = track.owner.value or person
            side = track.hand.value or SIDES[(owner, "right") not in hands]
            signal = _signal(track, owner, side, own, things, boxes[things])
            hands[owner, side] = replace(signal, pieces=find_pieces(signal, still, RATE))
    size = scene.width, scene.height
    if not all(size):
        size = np.max([(1, 1), *(key.xyxy[2:] for track in tracks for key in track.boxes.value or ())], axis=0)
    return Evidence(
        video=VideoInfo(duration, int(size[0]), int(size[1]), scene.fps or 30),
        times=times,
        camera_velocity=still,
        motion_grid=np.zeros((len(times), 3 * int(np.prod(MOTION_GRID))), np.float16),
        layout_times=times[:0],
        layouts=NO_LOOK,
        frame_times=times[:0],
        frame_embeddings=NO_LOOK,
        tracks=tuple(
            # Only a person gets a label, since an object's would give its events' nouns away.
            ObservedTrack(
                t.id, t.role, PERSON * (t.role == PERSON), 0.0, 1.0, duration, t.boxes.value or (), np.zeros(1)
            )
            for t in tracks
        ),
        hands=tuple(hands.values()),
    )


def _signal(track: Track, owner: str, side: Side, boxes: Array, things: Array, their_boxes: Array) -> HandSignal:
    seen, samples = ~np.isnan(boxes[:, 0]), np.arange(len(boxes))
    boxes = interpolate(samples, samples[seen], boxes[seen])
    size = np.sqrt(np.median(areas(boxes))) + 1e-3
    velocity = np.gradient(centres(boxes), axis=0) * RATE / size
    # Of the things that it touches, the hand holds the nearest.
    distance = np.linalg.norm(centres(their_boxes) - centres(boxes), axis=-1)
    distance = np.where(seen & (gap_between(their_boxes, boxes) <= TOUCHING_GAP * size), distance, np.inf)
    held = np.append(-1, things)[np.vstack([np.full(len(boxes), 1e9), distance]).argmin(axis=0)]
    return HandSignal(
        track=track.id,
        owner=owner,
        side=side,
        first=0,
        seen=seen,
        boxes=boxes,
        handedness=np.ones(len(boxes)),
        velocity=np.stack([smooth(axis, 3) for axis in velocity.T], axis=1),
        openness=np.full(len(boxes), 0.5),
        pointing=np.zeros((len(boxes), 2)),
        held=held,
        contact=0.7 * (held >= 0),
        pieces=np.empty(0),
        crop_times=np.empty(0),
        crop_embeddings=NO_LOOK,
    )

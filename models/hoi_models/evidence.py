"""What perception saw in one video. It knows no ontology, so it outlives changes to labels and heads."""

import json
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy

from hoi_models.geometry import Array
from hoi_models.scene import Keyframe, Side, Span
from hoi_models.video import VideoInfo

EVIDENCE_FORMAT = 2
MOTION_GRID = (3, 2)  # cells across and down


@dataclass(frozen=True, eq=False)
class ObservedTrack:
    """`label` is the detector's class, empty for an unknown thing or for arms without a body.

    `embedding` is zero when no crop was taken.
    """

    id: str
    role: str
    label: str
    label_confidence: float
    score: float
    seconds_visible: float
    keyframes: tuple[Keyframe, ...]
    embedding: Array


@dataclass(frozen=True, eq=False)
class HandSignal:
    """The hand state of IMPACT-HOI eq. 4 at each sample from `first` on, interpolated where `seen` is false."""

    track: str
    owner: str
    side: Side
    first: int
    seen: Array
    boxes: Array
    handedness: Array  # how likely it is that `side` is right for this hand
    velocity: Array  # hand sizes a second, with the camera's motion removed
    openness: Array
    pointing: Array
    held: Array  # index into Evidence.tracks, or -1
    contact: Array
    pieces: Array  # (n, 2) half-open ranges of these arrays in which the hand does one thing
    crop_times: Array
    crop_embeddings: Array

    @property
    def stop(self) -> int:
        return self.first + len(self.seen)

    @cached_property
    def speed(self) -> Array:
        return np.hypot(*self.velocity.T)

    def part(self, samples: slice) -> slice:
        """`samples` of the video as positions in this hand's arrays."""
        return slice(*(min(max(index - self.first, 0), len(self.seen)) for index in (samples.start, samples.stop)))


@dataclass(frozen=True, eq=False)
class PersonSignal:
    """A person whose body was seen. Skeletons are (times, joints, 3): x and y in displayed pixels, and visibility."""

    track: str
    skeleton_times: Array
    skeletons: Array
    portrait_times: Array
    portraits: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    video: VideoInfo
    times: Array
    camera_velocity: Array  # picture diagonals a second
    motion_grid: Array  # picture widths a second, with the camera's motion removed
    layout_times: Array
    layouts: Array
    frame_times: Array
    frame_embeddings: Array
    tracks: tuple[ObservedTrack, ...]
    hands: tuple[HandSignal, ...]
    people: tuple[PersonSignal, ...] = ()

    @property
    def rate(self) -> float:
        return len(self.times) / self.video.duration

    @property
    def has_pixels(self) -> bool:
        return bool(len(self.layouts))

    @property
    def main_person(self) -> PersonSignal | None:
        """The one whose body fills most of the picture for longest."""
        return max(self.people, key=lambda one: np.ptp(one.skeletons[..., :2], axis=1).max(axis=1).sum(), default=None)

    @property
    def main_actor(self) -> str | None:
        """The id of the main person or, when no body is in view, of whoever the hands belong to."""
        return main.track if (main := self.main_person) else next((hand.owner for hand in self.hands), None)

    def samples(self, span: Span) -> slice:
        """The samples inside `span`; the nearest one when it falls between two."""
        first, stop = np.searchsorted(self.times, [span[0] - 1e-3, span[1] - 1e-3]).tolist()
        first = min(first, len(self.times) - 1)
        return slice(first, max(stop, first + 1))

    def span(self, first: int, stop: int) -> Span:
        end = self.times[stop] if stop < len(self.times) else self.video.duration
        return round(float(self.times[first]), 4), round(float(end), 4)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Array] = {}

        def split(record: Any, prefix: str) -> dict[str, Any]:
            values = {field.name: getattr(record, field.name) for field in fields(record)}
            arrays.update({prefix + name: value for name, value in values.items() if isinstance(value, np.ndarray)})
            return {name: value for name, value in values.items() if not isinstance(value, np.ndarray)}

        header = split(self, "") | {
            "format": EVIDENCE_FORMAT,
            "video": asdict(self.video),
            "tracks": [split(track, f"tracks/{index}/") for index, track in enumerate(self.tracks)],
            "hands": [split(hand, f"hands/{index}/") for index, hand in enumerate(self.hands)],
            "people": [split(person, f"people/{index}/") for index, person in enumerate(self.people)],
        }
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Evidence":
        arrays = safetensors.numpy.load(content)
        header = json.loads(arrays.pop("header").tobytes())
        values: dict[str, Any] = {"video": VideoInfo(**header["video"])}
        for name, array in arrays.items():
            *place, key = name.split("/")
            (header[place[0]][int(place[1])] if place else values)[key] = array
        for track in header["tracks"]:
            track["keyframes"] = tuple(Keyframe(t, tuple(box), gap) for t, box, gap in track["keyframes"])
        tracks = tuple(ObservedTrack(**track) for track in header["tracks"])
        hands = tuple(HandSignal(**hand) for hand in header["hands"])
        return cls(**values, tracks=tracks, hands=hands, people=tuple(PersonSignal(**one) for one in header["people"]))

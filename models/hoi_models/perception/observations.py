"""What the streaming pass leaves behind: small per-sample records, in pixels of the working picture."""

from dataclasses import dataclass, field

import numpy as np

from hoi_models.geometry import Array, box_around, centres, sizes, unit

FINGERTIPS = [4, 8, 12, 16]


@dataclass(frozen=True)
class Detections:
    boxes: Array
    objectness: Array
    class_probabilities: Array
    is_person: Array


@dataclass(frozen=True, slots=True)
class HandPose:
    joints: Array
    presence: float
    rightness: float
    openness: float
    raised: float = 0.0  # from -1, an arm that hangs, to 1; known only from a body's skeleton

    @property
    def box(self) -> Array:
        bones = np.concatenate([self.joints.min(axis=0), self.joints.max(axis=0)])
        return box_around(centres(bones), sizes(bones) + 0.2 * sizes(bones).max())

    @property
    def pointing(self) -> Array:
        """From the wrist to the middle knuckle."""
        return unit(self.joints[9] - self.joints[0])

    @property
    def grasp(self) -> Array:
        return self.joints[FINGERTIPS].mean(axis=0)


@dataclass(eq=False)
class HandTracklet:
    """An unbroken run of poses. Presence is 0 where flow carried the hand because the network had lost it."""

    first: int
    poses: list[HandPose]
    palm_hits: int = 0
    from_body: bool = False  # placed by the body's skeleton, which also settles its side
    embeddings: dict[int, Array] = field(default_factory=dict)

    @property
    def stop(self) -> int:
        return self.first + len(self.poses)


@dataclass(eq=False)
class BoxTracklet:
    """An unbroken run of boxes. `hits` holds the detector's objectness at the samples where it saw the thing."""

    first: int
    boxes: list[Array]
    is_person: bool
    class_votes: Array
    hits: dict[int, float]
    embeddings: dict[int, Array] = field(default_factory=dict)
    skeletons: dict[int, Array] = field(default_factory=dict)
    portraits: dict[int, Array] = field(default_factory=dict)

    @property
    def stop(self) -> int:
        return self.first + len(self.boxes)

    @property
    def score(self) -> float:
        return sum(self.hits.values()) / len(self.hits)


@dataclass
class Observations:
    size: tuple[int, int]
    classes: list[str]
    times: list[float] = field(default_factory=list)
    camera_shifts: list[Array] = field(default_factory=list)
    motion_grids: list[Array] = field(default_factory=list)
    layouts: dict[int, Array] = field(default_factory=dict)
    frame_embeddings: dict[int, Array] = field(default_factory=dict)
    hands: list[HandTracklet] = field(default_factory=list)
    things: list[BoxTracklet] = field(default_factory=list)

"""The frozen features of a clip, at evenly spaced steps (ID-HOINet eq. 1)."""

from itertools import pairwise

import numpy as np

from hoi_models.context import Context
from hoi_models.errands import Clip
from hoi_models.events.signals import window_means
from hoi_models.events.view import signals_of
from hoi_models.evidence import PersonSignal
from hoi_models.geometry import Array, interpolate

STEPS = 16  # the paper's 32 would only repeat themselves: features come two to six times a second
MARGIN_SECONDS = 0.4  # the first and last step look just outside the clip
HEAD, SHOULDERS, ELBOWS, WRISTS, FINGERS, HIPS, KNEES, ANKLES = (
    [0, 3],
    [4, 5],
    [6, 7],
    [8, 9],
    [10, 11],
    [12, 13],
    [14, 15],
    [16, 17],
)
MIRRORED_JOINTS = [0, 2, 1, 3, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14, 17, 16]
EMBEDDED = ("layout", "grasp")  # the blocks that are too wide to learn from as they are


def frame_blocks(context: Context, clip: Clip, mirrored: bool = False) -> dict[str, Array]:
    """(STEPS, features) for each kind of feature that the video has. `mirrored` swaps the skeleton's sides."""
    evidence, (start, end) = context.evidence, clip.span
    edges = np.array([start - MARGIN_SECONDS, *np.linspace(start, end, STEPS - 1), end + MARGIN_SECONDS])
    times, signals = (edges[1:] + edges[:-1]) / 2, signals_of(context, clip.person)
    near = slice(max(np.searchsorted(signals.times, edges[0]) - 1, 0), np.searchsorted(signals.times, edges[-1]) + 1)
    length = np.full((STEPS, 1), np.log(end - start + 0.1))
    blocks = {"hands": np.hstack([window_means(signals.times[near], signals.lane("left", near), edges), length])}
    if person := next((person for person in evidence.people if person.track == clip.person), None):
        blocks["pose"] = _pose(person, times, mirrored)
    elif evidence.has_pixels:  # the picture of someone seen whole is mostly their room
        blocks["layout"] = window_means(evidence.layout_times, evidence.layouts, edges) - context.usual_layout
    if hands := [hand for hand in evidence.hands if hand.owner == clip.person and len(hand.crop_times)]:
        thirds = np.linspace(start, end, 4)
        looks = [np.mean([context.look(hand, part) for hand in hands], axis=0) for part in pairwise(thirds)]
        blocks["grasp"] = np.array(looks)[np.arange(STEPS) * 3 // STEPS] - context.usual_look
    return {name: block.astype(np.float32) for name, block in blocks.items()}


def _pose(person: PersonSignal, times: Array, mirrored: bool) -> Array:
    """In torso lengths, so that neither the person's size nor their place matters."""
    first, stop = np.searchsorted(person.skeleton_times, times[[0, -1]])
    near = slice(max(first - 1, 0), stop + 1)
    known = person.skeletons[near][:, MIRRORED_JOINTS] * [-1, 1, 1] if mirrored else person.skeletons[near]
    joints = interpolate(times, person.skeleton_times[near], known.reshape(len(known), -1)).reshape(len(times), -1, 3)[
        ..., :2
    ]
    hips, shoulders = joints[:, HIPS].mean(axis=1, keepdims=True), joints[:, SHOULDERS].mean(axis=1, keepdims=True)
    joints = (joints - hips.mean(axis=0)) / max(np.linalg.norm(shoulders - hips, axis=-1).max(), 1)
    upright = joints - joints[:, HIPS].mean(axis=1, keepdims=True)
    hands = joints[:, FINGERS]
    marks = [joints[:, [0]], joints[:, [3]], joints[:, [1, 2]], hands[:, ::-1], joints[:, ANKLES], joints[:, SHOULDERS]]
    reaches = [np.log(np.linalg.norm(hands - mark, axis=-1) + 0.1) for mark in marks]
    parts = [upright, joints - joints.mean(axis=0), hands - joints[:, [0]], hands - joints[:, ELBOWS], *reaches]
    return np.hstack([part.reshape(len(times), -1) for part in parts])

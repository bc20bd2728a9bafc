"""Repairs that a person orders on tracks. `origin` records them, so that events and relations follow."""

from dataclasses import replace

import numpy as np

from hoi_models.geometry import boxes_at
from hoi_models.scene import EMPTY, Keyframe, Standing, Track, confirmed

MERGED = " + "
SPLIT = " > "
BRIDGED_SECONDS = 1.0


def merged(kept: Track, other: Track) -> tuple[Track, Track]:
    """The other's boxes fill the time in which the kept track has none; the other is withdrawn."""
    own, theirs = kept.boxes.value or (), other.boxes.value or ()
    unseen = np.isnan(boxes_at(own, np.array([keyframe.t for keyframe in theirs]))[:, 0])
    added = [keyframe for keyframe, is_new in zip(theirs, unseen, strict=True) if is_new]
    ends = {
        own[-1],
        theirs[-1],
        *(key for key, next_is_new in zip(theirs, unseen[1:], strict=False) if not next_is_new),
    }
    keyframes = sorted([*own, *added])
    keyframes = [
        key._replace(gap_after=after.t - key.t > BRIDGED_SECONDS) if key in ends or key.gap_after else key
        for key, after in zip(keyframes, [*keyframes[1:], keyframes[-1]], strict=True)
    ]
    origin = MERGED.join(own for own in (kept.origin, other.origin) if own and SPLIT not in own) or None
    opened = other.with_fields({name: field.unlock() for name, field in other.fields.items() if field.locked})
    withdrawn = replace(opened, standing=Standing.WITHDRAWN, origin=None)
    return replace(kept, origin=origin, boxes=confirmed(tuple(keyframes))), withdrawn


def split(track: Track, last: float, first: float, new_id: str) -> tuple[Track, Track] | None:
    """The track up to `last`, and a new one from `first` on. None when it has no box at one of those times."""
    keyframes, boxes = track.boxes.value or (), boxes_at(track.boxes.value or (), np.array([last, first]))
    if np.isnan(boxes).any():
        return None
    end, start = (Keyframe(t, tuple(box)) for t, box in zip((last, first), boxes.round(1).tolist(), strict=True))
    before = (*(key for key in keyframes if key.t < last - 1e-3), end)
    after = (start, *(key for key in keyframes if key.t > first + 1e-3))
    origin = track.origin and f"{track.origin.partition(SPLIT)[0]}{SPLIT}{first}"
    rest = replace(track, id=new_id, origin=origin, boxes=confirmed(after), identity=EMPTY)
    if rest.category.locked and rest.role == "object":
        rest = replace(rest, category=rest.category.unlock())
    return replace(track, boxes=confirmed(before)), rest

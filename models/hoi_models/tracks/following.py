"""A box that a person drew on one picture, as a request to follow that thing through the video."""

from dataclasses import replace

from hoi_models.scene import Keyframe, Review, Source, Track


def followed(track: Track, path: tuple[Keyframe, ...]) -> Track:
    """The path stays put like the box that it came from, but nobody has looked at it yet."""
    return replace(track, boxes=replace(track.boxes, value=path, source=Source.MODEL, review=Review.SUBMITTED))

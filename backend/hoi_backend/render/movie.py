"""The annotated video: each picture with its overlay, above the lanes around that moment."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from hoi_backend.formats.lanes import Lane, lanes_of
from hoi_backend.playable import write_pictures
from hoi_backend.render.canvas import PAPER, Pen
from hoi_backend.render.overlay import Overlay
from hoi_backend.render.timeline import Timeline
from hoi_models.progress import OnProgress
from hoi_models.scene import Scene
from hoi_models.video import Picture, VideoInfo, read_pictures

LONGEST_SIDE = 1280
LEAST_WIDTH = 640  # below it, the lanes have no room for words
WINDOW_SECONDS = 10.0
MAX_LANES = 10
MAX_RELATION_LANES = 3


def scene_lanes(scene: Scene) -> list[Lane]:
    timed = (*scene.events, *scene.relations, *scene.captions)
    return lanes_of(scene, [(item, item.span) for item in timed if item.active and item.span])


def write_movie(
    source: Path, video: VideoInfo, scene: Scene, target: Path, font: Path | None, on_progress: OnProgress
) -> None:
    """H.264 with the source's timestamps, without sound."""
    scene = replace(scene, width=scene.width or video.width, height=scene.height or video.height)
    scene = scene.with_items([item for item in scene if item.active])
    longest = max(video.width, video.height)
    scale = min(max(1, LEAST_WIDTH / video.width), LONGEST_SIDE / longest)
    size = max(2, round(video.width * scale / 2) * 2), max(2, round(video.height * scale / 2) * 2)
    lanes, width = scene_lanes(scene), max(size[0], LEAST_WIDTH)
    pen = Pen(max(13, width // 70), font)
    shown = [lane for lane in lanes if lane.group != "relations" or lane.row <= MAX_RELATION_LANES][:MAX_LANES]
    overlay, timeline = Overlay(scene, lanes, pen), Timeline(shown, pen, width)
    canvas = Image.new("RGB", (width, size[1] + timeline.height + timeline.height % 2), PAPER)
    window = min(WINDOW_SECONDS, video.duration)

    def drawn(picture: Picture) -> Picture:
        image = Image.fromarray(picture.rgb).resize(size, Image.Resampling.BILINEAR)
        overlay.draw(image, picture.t)
        start = min(max(0.0, picture.t - window / 2), video.duration - window)
        canvas.paste(image, ((width - size[0]) // 2, 0))
        canvas.paste(timeline.strip((start, start + window), picture.t), (0, size[1]))
        on_progress(picture.t / video.duration)
        return Picture(picture.t, np.array(canvas))

    write_pictures(map(drawn, read_pictures(source, longest_side=LONGEST_SIDE)), video.fps, target)

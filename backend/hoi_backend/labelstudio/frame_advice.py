"""Warnings for when the editor's frames are not the file's pictures. Times and boxes are right all the same."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import editor_rate
from hoi_backend.playable import has_steady_rate
from hoi_models.video import VideoInfo


def frame_advice(config: EditorConfig, data: dict[str, Any], path: Path, video: VideoInfo) -> Iterator[str]:
    rate = editor_rate(config.frame_rate, data)
    if not math.isclose(rate, video.fps, rel_tol=1e-4):
        yield (
            f"the editor counts {rate:g} frames a second and the file has {video.fps:g}, so their frame numbers "
            'differ; give the <Video> frameRate="$fps" and each task a numeric fps, as `hoi add` does'
        )
    if not has_steady_rate(path):
        source = shlex.quote(f"./{path.name}")
        yield (
            "its frame rate varies, so stepping repeats or skips pictures; to make it steady, run "
            f"ffmpeg -i {source} -fps_mode cfr -r {round(video.fps) or 1} -pix_fmt yuv420p steady.mp4"
        )

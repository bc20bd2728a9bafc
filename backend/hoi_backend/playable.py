"""A copy that browsers can play, of a video that they cannot."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from hoi_models.video import Picture, VideoInfo, picture_times

BROWSER_CODECS = {".mp4": ("h264", "av1", "vp9"), ".webm": ("vp8", "vp9", "av1")}
STRICTLY_DECODED = 30
CLOCK = Fraction(1, 90_000)
BT_601 = 6  # FFmpeg's number for the colours that we convert to; unless told, players assume others in large videos


def is_playable(path: Path, video: VideoInfo) -> bool:
    """Browsers also give up on damaged pictures that we read past. Recorders leave those at the start."""
    if video.codec not in BROWSER_CODECS.get(path.suffix.lower(), ()):
        return False
    with av.open(f"file:{path.resolve()}", metadata_errors="ignore") as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode"}
        try:
            return bool(sum(1 for _ in islice(container.decode(video=0), STRICTLY_DECODED)))
        except av.FFmpegError:
            return False


def has_steady_rate(path: Path) -> bool:
    """Whether every picture is within half a frame of its place on a steady clock. For a file that was probed."""
    stamps = picture_times(path)
    if len(stamps) < 3:
        return True
    steady, period = np.linspace(stamps[0], stamps[-1], len(stamps), retstep=True)
    return bool(np.abs(stamps - steady).max() <= period / 2)


def write_pictures(pictures: Iterator[Picture], fps: float, target: Path, loss: int = 20) -> float:
    """H.264 without sound, with the same time between pictures. Returns the first picture's old time."""
    first, tick = next(pictures), -1
    with av.open(f"file:{target}", "w", "mp4", options={"movflags": "+faststart"}) as container:
        options = {"crf": str(loss), "preset": "veryfast"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options, time_base=CLOCK)
        stream.height, stream.width = (side + side % 2 for side in first.rgb.shape[:2])
        stream.thread_type, stream.codec_context.colorspace = "AUTO", BT_601
        converter = VideoReformatter()  # one for all pictures, so that it is set up once
        for picture in chain([first], pictures):
            rgb = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(picture.rgb), format="rgb24")
            frame = converter.reformat(rgb, stream.width, stream.height, "yuv420p")
            frame.pts, frame.time_base = (tick := max(tick + 1, round((picture.t - first.t) / CLOCK))), CLOCK
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return first.t

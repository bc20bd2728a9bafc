"""A copy that browsers can play, of a video that they cannot."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np

from hoi_models.video import Picture, VideoInfo, read_pictures

BROWSER_CODECS = {".mp4": ("h264", "av1", "vp9"), ".webm": ("vp8", "vp9", "av1")}
STRICTLY_DECODED = 30
CLOCK = Fraction(1, 90_000)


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
    with av.open(f"file:{path.resolve()}", metadata_errors="ignore") as container:
        packets = container.demux(video=0)
        stamps = np.sort([packet.pts for packet in packets if packet.pts is not None and not packet.is_discard])
    if len(stamps) < 3:
        return True
    steady, period = np.linspace(stamps[0], stamps[-1], len(stamps), retstep=True)
    return bool(np.abs(stamps - steady).max() <= period / 2)


def write_playable(source: Path, video: VideoInfo, target: Path) -> None:
    write_pictures(read_pictures(source), video, target)


def write_pictures(pictures: Iterator[Picture], video: VideoInfo, target: Path) -> float:
    """Upright H.264 without sound, with the same time between pictures. Returns the first picture's old time."""
    first = next(pictures)
    with av.open(str(target), "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", rate=Fraction(video.fps).limit_denominator(1001))
        stream.options = {"crf": "20", "preset": "veryfast"}
        stream.width, stream.height = video.width + video.width % 2, video.height + video.height % 2
        stream.codec_context.time_base = CLOCK
        for picture in chain([first], pictures):
            frame = av.VideoFrame.from_ndarray(picture.rgb, format="rgb24")
            frame.pts, frame.time_base = round((picture.t - first.t) / CLOCK), CLOCK
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return first.t

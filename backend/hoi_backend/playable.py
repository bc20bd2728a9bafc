"""A copy that browsers can play, of a video that they cannot."""

from fractions import Fraction
from itertools import islice
from pathlib import Path

import av

from hoi_models.video import VideoInfo, read_pictures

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


def write_playable(source: Path, video: VideoInfo, target: Path) -> None:
    """Upright H.264 with the same timestamps, without sound."""
    with av.open(str(target), "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", rate=Fraction(video.fps).limit_denominator(1001))
        stream.options = {"crf": "20", "preset": "veryfast"}
        stream.width, stream.height = video.width + video.width % 2, video.height + video.height % 2
        stream.codec_context.time_base = CLOCK
        for picture in read_pictures(source):
            frame = av.VideoFrame.from_ndarray(picture.rgb, format="rgb24")
            frame.pts, frame.time_base = round(picture.t / CLOCK), CLOCK
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))

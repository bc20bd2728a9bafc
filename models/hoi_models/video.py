"""The one video reader: by timestamp, streaming, upright and at the displayed shape, as a browser shows it."""

import hashlib
import heapq
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from hoi_models.errors import VideoError
from hoi_models.geometry import Array

MAX_SECONDS = 6 * 3600
MAX_PIXELS = 8192 * 4352
# Playlists and concat scripts would make the decoder open other files and addresses.
CONTAINERS = "mov,mp4,matroska,webm,avi,mpegts,mpeg,ogg,flv,asf,mxf,wav,mp3,flac,aac"
REORDER_DEPTH = 4
TIME_SLACK = 1e-3


@dataclass(frozen=True)
class VideoInfo:
    """`lead_in` is how long a player's clock runs before the first picture, as when the sound starts earlier."""

    duration: float
    width: int
    height: int
    fps: float
    lead_in: float = 0.0
    codec: str = ""


@dataclass(frozen=True)
class Picture:
    t: float
    rgb: Array


def content_hash(path: Path) -> str:
    _require_content(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def probe(path: Path) -> VideoInfo:
    """Measure the file from its packets, since headers lie, and refuse one that was cut short."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        first, end, any_end, count = np.inf, -np.inf, -np.inf, 0
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None or not packet.size or packet.time_base is None:
                continue
            start, stop = float(stamp * packet.time_base), float((stamp + (packet.duration or 0)) * packet.time_base)
            any_end = max(any_end, stop)
            if packet.stream.index != stream.index:
                continue
            if packet.is_corrupt:
                raise VideoError(f"{path.name} is cut short at {start:.1f} s; copy it again", "truncated_video")
            if not packet.is_discard:
                first, end, count = min(first, start), max(end, stop), count + 1
        declared = (container.duration or 0) / av.time_base
        if not count or any_end < declared - max(0.25, 2 * (end - first) / count):
            raise VideoError(
                f"{path.name} should last {declared:.1f} s but its data ends at {max(any_end, 0):.1f} s; copy it again",
                "truncated_video",
            )
        if end - first > MAX_SECONDS:
            raise VideoError(f"{path.name} lasts over {MAX_SECONDS // 3600} hours; split it", "video_too_long")
        nominal = float(stream.guessed_rate or 0)
        measured = count / max(end - first, TIME_SLACK)
        fps = nominal if abs(nominal - measured) < 0.05 * measured or count == 1 else measured
        lead_in = max(0.0, first)  # a browser's clock is the file's own
        codec = stream.codec_context.codec.canonical_name
    height, width = next(read_pictures(path)).rgb.shape[:2]
    return VideoInfo(round(max(end - first, 1 / fps), 4), width, height, round(fps, 5), round(lead_in, 4), codec)


def picture_times(path: Path) -> Array:
    """Of every picture, counted from the first, without decoding any."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        ticks = [p.pts for p in container.demux(stream) if p.size and p.pts is not None and not p.is_discard]
        return (np.sort(ticks) - min(ticks, default=0)) * float(stream.time_base or 0)


def read_pictures(
    path: Path, rate: float | None = None, longest_side: int | None = None, also_at: float = 0.0
) -> Iterator[Picture]:
    """Every picture or, with `rate`, the first one at or after each tick and `also_at`, and the video's last."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        scaler = VideoReformatter()
        next_tick, skipped, seen = 0.0, None, False
        for t, frame in _timed_frames(container):
            seen = True
            if rate and t + TIME_SLACK < min(next_tick, also_at):
                skipped = (t, frame)
                continue
            next_tick, skipped = ((int((t + TIME_SLACK) * rate) + 1) / rate if rate else 0.0), None
            also_at = also_at if t + TIME_SLACK < also_at else np.inf
            yield Picture(t, _displayed(frame, scaler, pixel_aspect, longest_side))
        if not seen:
            raise VideoError(f"no picture in {path.name} can be decoded", "corrupt_video")
        if skipped:
            yield Picture(skipped[0], _displayed(skipped[1], scaler, pixel_aspect, longest_side))


def _timed_frames(container: InputContainer) -> Iterator[tuple[float, av.VideoFrame]]:
    # Some muxers stamp B-frames in decoding order. Pictures leave the decoder in the right order, so sort the stamps.
    period = 1 / float(container.streams.video[0].guessed_rate or 25)
    stamps: list[float] = []
    waiting: deque[av.VideoFrame] = deque()
    origin, latest = None, -period
    for frame in container.decode(video=0):
        latest = latest + period if frame.time is None else frame.time
        origin = latest if origin is None else origin
        heapq.heappush(stamps, max(0.0, latest - origin))
        waiting.append(frame)
        if len(waiting) > REORDER_DEPTH:
            yield heapq.heappop(stamps), waiting.popleft()
    while waiting:
        yield heapq.heappop(stamps), waiting.popleft()


def _displayed(frame: av.VideoFrame, scaler: VideoReformatter, pixel_aspect: float, longest_side: int | None) -> Array:
    # Browsers stretch non-square pixels and never shrink them.
    width, height = frame.width * max(pixel_aspect, 1), frame.height / min(pixel_aspect, 1)
    scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
    scaled = scaler.reformat(frame, max(1, round(width * scale)), max(1, round(height * scale)), "rgb24")
    return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), round(frame.rotation / 90)))


def _require_content(path: Path) -> None:
    if not path.is_file():
        raise VideoError(f"{path} is not a file", "missing_file")
    if not path.stat().st_size:
        raise VideoError(f"{path.name} is empty", "empty_file")


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    _require_content(path)
    try:
        container = av.open(
            f"file:{path.resolve()}",
            container_options={"format_whitelist": CONTAINERS, "protocol_whitelist": "file"},
            metadata_errors="ignore",
        )
    except av.FFmpegError as error:
        with path.open("rb") as file:
            starts_as_mp4 = file.read(8)[4:] == b"ftyp"
        if starts_as_mp4:
            raise VideoError(f"{path.name} is cut short before its index; copy it again", "truncated_video") from error
        raise VideoError(f"{path.name} is not a video file", "not_a_video") from error
    with container:
        streams = container.streams.video
        if not streams or streams[0].disposition & av.stream.Disposition.attached_pic:
            raise VideoError(f"{path.name} has no video track", "no_video_track")
        if streams[0].codec_context is None:
            raise VideoError(f"{path.name} uses an unknown video codec; re-encode it as H.264", "unknown_codec")
        if streams[0].width * streams[0].height > MAX_PIXELS:
            raise VideoError(f"{path.name} is larger than 8K; scale it down", "video_too_large")
        try:
            yield container
        except av.FFmpegError as error:
            raise VideoError(f"{path.name} is damaged: {error.strerror}", "corrupt_video") from error

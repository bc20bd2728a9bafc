"""What is known of a task's video: from the task's data, from the file, or from the user. Nothing is guessed."""

import re
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, unquote

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from hoi_backend.cutting import Original
from hoi_backend.formats.work import FormatError, Remarks, name_key
from hoi_backend.labelstudio.config import EditorConfig
from hoi_backend.labelstudio.grid import SEEK_SLACK, editor_rate
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.playable import is_playable
from hoi_backend.video_files import video_files
from hoi_backend.workspace import video_source
from hoi_models.errors import HoiError, explain
from hoi_models.geometry import Array
from hoi_models.video import VideoInfo, content_hash, picture_times, probe

if TYPE_CHECKING:  # the SDK takes a second to load, and files do not need it
    from hoi_backend.labelstudio.media import MediaFetcher

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _Measures(BaseModel, allow_inf_nan=False):
    width: int = Field(0, ge=0)
    height: int = Field(0, ge=0)
    duration: float = Field(0.0, ge=0)
    lead_in: float = Field(0.0, ge=0)


@dataclass(frozen=True)
class Footage:
    """`video` has the source's frame rate, and 0 for whatever is unknown. `path` is the source, if it is at hand."""

    name: str
    identity: str
    video: VideoInfo
    original: Original | None = None
    stamps: Array | None = None
    path: Path | None = None

    @property
    def source_name(self) -> str:
        return self.original.name if self.original else self.name

    @property
    def is_measured(self) -> bool:
        return all((self.video.duration, self.video.width, self.video.height, self.video.fps))


class VideoFolder:
    def __init__(self, folder: Path | None = None) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in video_files([folder]) if folder else ():
            self._by_stem[name_key(path.name)].append(path)
        self._last: tuple[Path, VideoInfo, Array | None] | None = None
        self._hashes: dict[Path, str] = {}

    def find(self, name: str, sha256: str | None = None) -> Path | None:
        paths = self._by_stem.get(name_key(name), [])
        if sha256:
            self._hashes |= {path: content_hash(path) for path in paths if path not in self._hashes}
            return next((path for path in paths if self._hashes[path] == sha256), None)
        if len(paths) > 1:
            raise FormatError(f"both {paths[0]} and {paths[1]} could be the video {name!r}", "ambiguous_video")
        return next(iter(paths), None)

    def measure(self, path: Path) -> tuple[VideoInfo, Array | None]:
        """The parts of a recording ask in a row."""
        if self._last is None or self._last[0] != path:
            self._last = (path, *measure(path))
        return self._last[1:]


def measure(path: Path) -> tuple[VideoInfo, Array | None]:
    """With the times of its pictures, if they are uneven."""
    video, stamps = probe(path), picture_times(path)
    is_even = np.allclose(stamps, np.arange(len(stamps)) / video.fps, rtol=0, atol=SEEK_SLACK)
    return video, None if is_even else stamps


def stated_footage(config: EditorConfig, task: Task) -> Footage:
    """Only `hoi add`, which leaves a hash, is known to have put the file's own rate in the task."""
    address, data = video_source(config, task), task.data
    is_ours, measures, fps = isinstance(data.get("sha256"), str), _Measures(), 0.0
    with suppress(ValidationError):  # a team's own keys may have these names
        measures = _Measures.model_validate(data)
    try:
        original = Original.model_validate(data["original"]) if is_ours and data.get("original") else None
    except ValidationError as error:
        raise FormatError(f"its data has a bad `original`: {explain(error)}") from error
    if is_ours and ("fps" in data or config.frame_rate.startswith("$")):
        fps = editor_rate("$fps" if "fps" in data else config.frame_rate, data)
    name = data["name"] if is_ours and isinstance(data.get("name"), str) else _name_in(address)
    identity = f"{original.sha256}+{original.offset}" if original else data["sha256"] if is_ours else address
    video = VideoInfo(fps=original.fps if original else fps, **measures.model_dump())
    return Footage(name or f"task-{task.id}", identity, video, original)


@dataclass(frozen=True)
class Measurer:
    """`fps` and `size` are the user's word for videos that nothing else tells of."""

    folder: VideoFolder = field(default_factory=VideoFolder)
    fetcher: "MediaFetcher | None" = None
    fps: float | None = None
    size: tuple[int, int] | None = None

    def footage(self, config: EditorConfig, task: Task, remarks: Remarks) -> Footage:
        footage = stated_footage(config, task)
        sha256 = footage.original.sha256 if footage.original else task.data.get("sha256")
        if path := self.folder.find(footage.source_name, sha256):
            video, stamps = self.folder.measure(path)
            if footage.is_measured:  # the editor may have played a smaller copy, or a part
                video = replace(video, duration=footage.video.duration, lead_in=footage.video.lead_in)
            elif sha256 and not is_playable(path, video):  # the copy that it played began with its first picture
                video = replace(video, lead_in=0.0)
            return replace(footage, video=video, stamps=stamps, path=path)
        is_uneven = task.data.get("steady") is False
        if footage.is_measured and not is_uneven:
            return footage
        if self.fetcher and not footage.original:
            try:
                with tempfile.TemporaryDirectory() as folder:
                    self.fetcher.fetch(
                        video_source(config, task), task.id, copy := Path(folder) / "video", lambda: None
                    )
                    video, stamps = measure(copy)
                return replace(footage, video=video, stamps=stamps)
            except HoiError as error:
                remarks.note(f"Videos that could not be fetched ({error.cause})")
        remarks.note("Videos with an uneven rate, whose frame numbers are approximate without --videos", is_uneven)
        remarks.note("Videos that were not measured, so are taken to begin at 0 s", not footage.is_measured)
        known = footage.video
        width, height = (known.width, known.height) if known.width and known.height else self.size or (0, 0)
        return replace(footage, video=replace(known, width=width, height=height, fps=known.fps or self.fps or 0.0))


def _name_in(address: str) -> str:
    path, _, query = address.partition("?")
    name = (parse_qs(query).get("d", [""])[0] or unquote(path)).rpartition("/")[2]
    return UPLOAD_PREFIX.sub("", name) if "upload/" in path else name

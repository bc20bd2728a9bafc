"""One video's labels on their way in or out, and what was lost on the way."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import NamedTuple

from pathvalidate import sanitize_filename

from hoi_backend.formats.clock import Clock
from hoi_backend.video_files import VIDEO_SUFFIXES
from hoi_models.errors import HoiError
from hoi_models.geometry import Array
from hoi_models.scene import Scene

MAX_NAME_BYTES = 180
MEASURE_ADVICE = "pass --videos with the folder that has the video"


class FormatError(HoiError):
    cause = "bad_labels"


class Credit(NamedTuple):
    task: int
    annotation: int | None
    annotator: str | None
    ground_truth: bool


@dataclass(frozen=True)
class Work:
    """`rank` is 1 for a video's leading annotation, 2 for the next. What is unknown of the video is 0 in the scene."""

    name: str
    scene: Scene
    stamps: Array | None = None
    lead_in: float = 0.0
    rank: int = 1
    credits: tuple[Credit, ...] = ()

    @property
    def clock(self) -> Clock:
        if not self.scene.fps:
            raise FormatError(f"the source's frame rate is unknown; {MEASURE_ADVICE}, or --fps", "unknown_video")
        return Clock(self.scene.fps, self.stamps)

    @property
    def size(self) -> tuple[int, int]:
        if not (self.scene.width and self.scene.height):
            raise FormatError(f"the picture's size is unknown; {MEASURE_ADVICE}, or --size", "unknown_video")
        return self.scene.width, self.scene.height

    @property
    def duration(self) -> float:
        if not self.scene.duration:
            raise FormatError(f"the video's length is unknown; {MEASURE_ADVICE}", "unknown_video")
        return self.scene.duration


@dataclass
class Remarks:
    """What the user should hear of, counted. `failures` are (subject, cause, message)."""

    notes: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[str, str, str]] = field(default_factory=list)

    def note(self, what: str, count: int = 1) -> None:
        if count:
            self.notes[what] += count

    def left_out(self, what: str, count: int = 1) -> None:
        self.note(f"Left out: {what}", count)

    def fail(self, subject: str, error: HoiError) -> None:
        self.failures.append((subject, error.cause, str(error)))


def video_stem(name: str) -> str:
    """Without folders, of either slash, and without a video's suffix: `take.2` keeps its dot."""
    path = PureWindowsPath(name)
    return path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name


def safe_name(stem: str) -> str:
    return sanitize_filename(stem, "_", max_len=MAX_NAME_BYTES).lstrip(".") or "video"


def name_key(name: str) -> str:
    """Equal for a video's name in a label file, on disk and as Label Studio stores an upload."""
    return unicodedata.normalize("NFC", safe_name(video_stem(name))).casefold().replace(" ", "_")


class Names:
    """Names that are safe for files, and that differ in more than letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, stem: str, suffix: str) -> str:
        name = safe_name(stem)
        while name.casefold() in self._taken:
            name += f"-{suffix}"
        self._taken.add(name.casefold())
        return name

"""Reading label files of any kind that we import. The content tells which kind."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hoi_backend.formats.clock import MAX_FPS, Clock
from hoi_backend.formats.export import MANIFEST
from hoi_backend.formats.footage import VideoFolder
from hoi_backend.formats.impact_reading import read_impact
from hoi_backend.formats.scene_edits import last_moment
from hoi_backend.formats.span_table import TableOptions, read_span_table
from hoi_backend.formats.vidvrd import read_vidvrd
from hoi_backend.formats.work import MEASURE_ADVICE, FormatError, Names, Remarks, Work, video_stem
from hoi_models.errors import HoiError, explain
from hoi_models.progress import OnProgress
from hoi_models.scene_file import MAX_FILE_BYTES, MAX_ITEMS, scene_from_json
from hoi_models.table_files import read_text

JSON_SUFFIXES, TABLE_SUFFIXES = (".json", ".jsonl"), (".csv", ".tsv")
MAX_LABELLED_SECONDS = 48 * 3600


def label_files(paths: list[Path]) -> list[Path]:
    """Of a folder, the files directly in it, without those that accompany an export."""
    files = []
    for path in paths:
        found = sorted(filter(_holds_labels, path.iterdir())) if path.is_dir() else [path]
        if not found:
            raise FormatError(f"{path} holds no JSON or CSV file")
        files += found
    return list({file.resolve(): file for file in files}.values())


@dataclass(frozen=True)
class LabelReader:
    """`clock_in_project` gives the clock of a project's video by its name; `fps` and `size` are the user's word."""

    remarks: Remarks
    options: TableOptions = field(default_factory=TableOptions)
    videos: VideoFolder = field(default_factory=VideoFolder)
    fps: float | None = None
    size: tuple[int, int] | None = None
    clock_in_project: Callable[[str], Clock | None] = lambda _: None

    def distinct_works(self, files: list[Path], on_progress: OnProgress) -> Iterator[Work]:
        """Each under a name that is safe for a file."""
        names, first_in = Names(), dict[str, Path]()
        for done, path in enumerate(files):
            on_progress(done / len(files))
            before = len(first_in)
            for work in self.works(path):
                if other := first_in.get(work.name.casefold()):
                    raise FormatError(f"{other} and {path} both label a video named {work.name!r}; import them apart")
                first_in[work.name.casefold()] = path
                yield replace(work, name=names.claim(work.name, str(len(first_in))))
            if len(first_in) == before:
                raise FormatError(f"{path.name} holds no labels")

    def works(self, path: Path) -> Iterator[Work]:
        try:
            text = read_text(path, MAX_FILE_BYTES)
            if _suffix(path) == ".jsonl":
                for line, entry in enumerate(text.split("\n"), 1):
                    if entry.strip():
                        yield self._from_json(entry, f"{_stem(path)}-{line}", f"line {line}: ")
            elif _suffix(path) == ".json":
                yield self._from_json(text, _stem(path), "")
            else:
                yield from map(self._completed, read_span_table(text, self._clock, self.options, self.remarks))
        except (HoiError, OSError) as error:
            raise FormatError(f"{path.name}: {error}") from error

    def _from_json(self, text: str, stem: str, place: str) -> Work:
        try:
            return self._completed(self._by_content(json.loads(text), stem))
        except ValidationError as error:
            raise FormatError(place + explain(error)) from error
        except (HoiError, ValueError, RecursionError) as error:
            raise FormatError(f"{place}{error}") from error

    def _by_content(self, content: Any, stem: str) -> Work:
        if not isinstance(content, dict):
            raise FormatError("it should hold one video's labels; `hoi export --file` reads Label Studio's own export")
        if "hoi_events" in content:
            return read_impact(content, self._clock, stem)
        if "relation_instances" in content or "trajectories" in content:
            return read_vidvrd(content, self._clock)
        if content.keys().isdisjoint(("tracks", "events", "relations", "captions")):
            raise FormatError("it is not a scene file, IMPACT-HOI JSON or VidVRD JSON")
        scene = scene_from_json(content)
        named = video_stem(scene.video)
        # An export tells two videos of one name apart by a suffix on the file's name.
        return Work(stem if stem.startswith(f"{named}-task") else named or stem, scene)

    def _clock(self, name: str, stated: float | None) -> Clock:
        """Label files round the rate, as 29 for 29.97. One that is further off was another encoding's, and holds."""
        if path := self.videos.find(name):
            video, stamps = self.videos.measure(path)
            actual = Clock(video.fps, stamps)
        else:
            actual = self.clock_in_project(name) or Clock(self.fps or 0)
        if actual.fps and (not stated or abs(actual.fps - stated) < 1):
            return actual
        if not stated or stated > MAX_FPS:
            raise FormatError(f"the frame rate of {name!r} is unknown; {MEASURE_ADVICE}, or --fps")
        return Clock(stated)

    def _completed(self, work: Work) -> Work:
        """With what the file did not say of its video."""
        scene, stamps, (width, height), fps = work.scene, work.stamps, self.size or (0, 0), self.fps or 0.0
        if max(last_moment(scene), scene.duration) > MAX_LABELLED_SECONDS or scene.fps > MAX_FPS:
            raise FormatError(f"{work.name!r} runs past 48 hours or {MAX_FPS} frames a second; times are in seconds")
        if max(map(len, (scene.tracks, scene.events, scene.relations, scene.captions))) > MAX_ITEMS:
            raise FormatError(f"{work.name!r} has over {MAX_ITEMS} items of one kind")
        if path := self.videos.find(work.name):
            video, uneven = self.videos.measure(path)
            width, height, fps = video.width, video.height, video.fps
            stamps = uneven if scene.fps in (0, fps) else None
            scene = replace(scene, video=str(path), duration=video.duration)
            check_within(replace(work, scene=scene), video.duration)
        scene = replace(scene, width=scene.width or width, height=scene.height or height, fps=scene.fps or fps)
        return replace(work, scene=scene, stamps=stamps)


def check_within(work: Work, duration: float) -> None:
    starts = [item.span[0] for item in (*work.scene.events, *work.scene.relations, *work.scene.captions) if item.span]
    starts += [track.boxes.value[0].t for track in work.scene.tracks if track.boxes.value]
    if max(starts, default=0) >= duration:
        raise FormatError(
            f"a label of {work.name!r} starts at {max(starts):.2f} s, but the video lasts {duration:.2f} s; "
            "check the units and the frame rate"
        )


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _holds_labels(path: Path) -> bool:
    is_companion = path.name == MANIFEST or path.name.endswith(("verb_classes.csv", "noun_classes.csv"))
    return _suffix(path) in JSON_SUFFIXES + TABLE_SUFFIXES and not is_companion and path.name[0] != "."

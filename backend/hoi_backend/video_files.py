"""The videos among the files and folders that someone named."""

from collections.abc import Iterator
from pathlib import Path

from hoi_models.errors import SceneError, VideoError

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".wmv", ".ogv"}
VIDEO_SUFFIXES |= {".mpg", ".mpeg", ".ts", ".mts"}


def video_files(paths: list[Path], suffixes: set[str] = VIDEO_SUFFIXES) -> list[Path]:
    def expanded(path: Path) -> Iterator[Path]:
        if not path.is_dir():
            yield path
            return
        found = [file for file in path.rglob("*") if file.suffix.lower() in suffixes and file.name[0] != "."]
        if not found:
            raise VideoError(f"{path} holds no video", "missing_file")
        yield from sorted(found)

    return list({file.resolve(): file for path in paths for file in expanded(path)}.values())


def find_video(path: Path, name: str) -> Path | None:
    """For the scene file at `path`."""
    places = [path.parent / name, Path(name), path.parent / Path(name).name] if name else []
    return next((place for place in places if place.is_file()), None)


def missing_video(path: Path, name: str) -> SceneError:
    return SceneError(f"{path.name}: the video {name!r} is neither beside it nor under the working folder")

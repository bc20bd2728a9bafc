"""What to render, from a scene file or from a task."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hoi_backend.formats.footage import stated_footage
from hoi_backend.formats.label_files import check_within
from hoi_backend.formats.output import new_file
from hoi_backend.formats.scene_edits import last_moment
from hoi_backend.formats.submitted_scene import grid_for, submitted_scene
from hoi_backend.formats.work import Work
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.responses import reviewed_readings
from hoi_backend.render.canvas import Pen
from hoi_backend.render.movie import scene_lanes, write_movie
from hoi_backend.render.timeline import timeline_picture
from hoi_backend.video_files import find_video
from hoi_backend.workspace import video_source
from hoi_models.errors import HoiError, SceneError
from hoi_models.progress import OnProgress
from hoi_models.scene import Scene
from hoi_models.scene_file import read_scene
from hoi_models.video import probe

if TYPE_CHECKING:
    from hoi_backend.labelstudio.media import MediaFetcher

TIMELINE_TEXT_SIZE = 15


@dataclass(frozen=True)
class Job:
    scene: Scene
    source: Path | None

    def write(self, output: Path, font: Path | None, on_progress: OnProgress) -> list[Path]:
        """A picture alone needs no video."""
        picture, video = output.with_suffix(".png"), probe(self.source) if self.source else None
        duration = video.duration if video else max(self.scene.duration, last_moment(self.scene)) or 1.0
        if video:
            check_within(Work(self.scene.video or "the scene", self.scene), duration)
        with new_file(picture) as draft:
            timeline_picture(scene_lanes(self.scene), Pen(TIMELINE_TEXT_SIZE, font), duration).save(draft)
            if output.suffix.lower() == ".png":
                return [picture]
            if not (self.source and video):
                raise SceneError(f"the scene's video {self.scene.video!r} is not at hand; name the file")
            with new_file(output) as movie:
                write_movie(self.source, video, self.scene, movie, font, on_progress)
        return [output, picture]


@contextmanager
def file_job(path: Path, video: Path | None) -> Iterator[Job]:
    scene = read_scene(path)
    yield Job(scene, video or find_video(path, scene.video))


@contextmanager
def task_job(fetcher: "MediaFetcher", project: int, task_id: int) -> Iterator[Job]:
    """The video as the editor plays it."""
    assert fetcher.client
    config = parse_config(fetcher.client.project(project)[1])
    task = next((task for task in fetcher.client.tasks_by_id(project, [task_id]) if task.submitted), None)
    if task is None:
        raise HoiError(f"project {project} has no task {task_id} with a submitted annotation", "not_found")
    with tempfile.TemporaryDirectory() as folder:
        fetcher.fetch(video_source(config, task), task.id, source := Path(folder) / "video", lambda: None)
        footage = replace(stated_footage(config, task), video=probe(source))
        grid = grid_for(config, task, footage, task.submitted[0])
        yield Job(submitted_scene(config, grid, footage, reviewed_readings(config, grid, task.submitted[0])), source)

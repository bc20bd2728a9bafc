"""Creating a project, and making tasks of videos."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hoi_backend.cutting import Original, missing_parts, pictures_by_part
from hoi_backend.errors import ConfigError, LabelStudioError
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.connecting import connect_backend
from hoi_backend.labelstudio.frame_advice import frame_advice
from hoi_backend.labelstudio.media import MediaFetcher, file_name
from hoi_backend.labelstudio.template import instructions, labelling_config
from hoi_backend.playable import has_steady_rate, is_playable, write_pictures
from hoi_backend.settings import Settings
from hoi_models.ontology import Ontology
from hoi_models.scene import Span
from hoi_models.video import VideoInfo, content_hash, probe, read_pictures

HASH_KEY = "sha256"
UPLOAD_ADVICE = "use --split, or raise Label Studio's DATA_UPLOAD_MAX_MEMORY_SIZE"


def create_project(client: Client, title: str, words: Ontology | str, backend_url: str, settings: Settings) -> int:
    """From an ontology or a labelling config. Leaves nothing behind when the backend cannot be connected."""
    label_config = words if isinstance(words, str) else labelling_config(words)
    with client.named_failures():
        project = client.api.projects.create(title=title, label_config=label_config, expert_instruction=instructions())
        try:
            connect_backend(client, project.id, backend_url, settings)
        except LabelStudioError:
            client.api.projects.delete(project.id)
            raise
    return int(project.id)


class VideoAdder:
    """`split` is the longest task, in seconds."""

    def __init__(
        self, client: Client, project_id: int, split: float | None = None, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self._client, self._project_id, self._split, self._warn = client, project_id, split, warn
        self._config = config = parse_config(client.project(project_id)[1])
        if not re.fullmatch(r"\$\w+", config.video_value):
            raise ConfigError('to add videos, the <Video> needs a plain value such as "$video"')
        self._video_key = config.video_value[1:]
        self._rate_key = config.frame_rate[1:] if re.fullmatch(r"\$\w+", config.frame_rate) else "fps"
        self._known: set[str] = set()
        self._parts: dict[str, list[Span]] = defaultdict(list)
        for rows in client.row_pages(project_id):
            for row in rows:
                self._note(row.data)

    def add(self, path: Path, link: str | None = None) -> bool:
        """False when the project already has that video. With `link`, a file that needs no copy is not uploaded."""
        if (video_hash := content_hash(path)) in self._known:
            return False
        video, pace = probe(path), {"steady": has_steady_rate(path)}
        is_whole = not self._parts.get(video_hash) and video.duration <= (self._split or video.duration)
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "playable.mp4"
            if not is_whole:
                if not self._add_parts(path, video_hash, video, copy, pace):
                    return False
            elif is_playable(path, video):
                self._create(link or self._upload(path, path.stem), path.name, video_hash, video, video.fps, **pace)
            else:
                write_pictures(read_pictures(path), video.fps, copy)
                self._create(self._upload(copy, path.stem), path.name, video_hash, probe(copy), video.fps, **pace)
        for advice in frame_advice(self._config, {self._rate_key: video.fps}, path, video):
            self._warn(f"{path.name}: {advice}")
        return True

    def add_address(self, settings: Settings, address: str, link: bool = False) -> bool:
        if address in self._known:
            return False
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / file_name(address)
            MediaFetcher(settings, self._client, any_host=True).fetch(address, 0, path, lambda: None)
            return self.add(path, address if link else None)

    def _add_parts(self, path: Path, video_hash: str, video: VideoInfo, copy: Path, pace: dict[str, bool]) -> bool:
        parts, added = missing_parts(video.duration, self._split, self._parts[video_hash]), False
        for part, pictures in pictures_by_part(path, parts, video.duration):
            offset = round(write_pictures(pictures, video.fps, copy), 6)
            original = Original(
                name=path.name, sha256=video_hash, offset=offset, duration=video.duration, fps=video.fps, covers=part
            )
            stem = f"{path.stem[:48]}_{offset:08.2f}s".replace(".", "_")
            address, more = self._upload(copy, stem), {"original": original.model_dump(mode="json")}
            self._create(address, f"{stem}.mp4", content_hash(copy), probe(copy), video.fps, **more, **pace)
            added = True
        return added

    def _upload(self, path: Path, stem: str) -> str:
        try:
            return self._client.upload(self._project_id, path, stem[:60] + path.suffix.lower())
        except LabelStudioError as error:
            if error.status == 413 or "size" in str(error):
                raise LabelStudioError(f"{error}; {UPLOAD_ADVICE}", "upload_too_large") from error
            raise

    def _create(self, address: str, name: str, video_hash: str, played: VideoInfo, fps: float, **more: Any) -> None:
        shape = {"width": played.width, "height": played.height, "duration": played.duration, "lead_in": played.lead_in}
        data = {"name": name, HASH_KEY: video_hash, **shape, **more, self._video_key: address, self._rate_key: fps}
        self._client.call("POST", "api/tasks/", json={"project": self._project_id, "data": data})
        self._note(data)

    def _note(self, data: dict[str, Any]) -> None:
        self._known |= {str(data.get(HASH_KEY)), str(data.get(self._video_key))}
        with suppress(ValidationError):  # not a part
            original = Original.model_validate(data.get("original"))
            self._parts[original.sha256] += filter(None, [original.covers])

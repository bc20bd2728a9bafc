"""Creating a project, connecting the backend to it, and adding videos."""

import re
import tempfile
from pathlib import Path

from hoi_backend.errors import ConfigError, LabelStudioError
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import parse_config
from hoi_backend.labelstudio.protocol import MODEL_VERSION
from hoi_backend.labelstudio.template import instructions, labelling_config
from hoi_backend.playable import is_playable, write_playable
from hoi_backend.settings import Settings
from hoi_models.ontology import Ontology
from hoi_models.video import content_hash, probe

HASH_KEY = "sha256"
LOCAL_ADDRESS_ADVICE = (
    "Label Studio blocks local and private addresses by default: start it with USE_DEFAULT_BANNED_SUBNETS=false and "
    "USER_ADDITIONAL_BANNED_SUBNETS=169.254.0.0/16"
)


def create_project(client: Client, title: str, ontology: Ontology, backend_url: str, settings: Settings) -> int:
    """Leaves nothing behind when the backend cannot be connected."""
    with client.named_failures():
        project = client.api.projects.create(
            title=title, label_config=labelling_config(ontology), expert_instruction=instructions()
        )
        try:
            connect_backend(client, project.id, backend_url, settings)
        except LabelStudioError:
            client.api.projects.delete(project.id)
            raise
    return int(project.id)


def connect_backend(client: Client, project_id: int, backend_url: str, settings: Settings) -> None:
    """Changes neither the project's config nor its annotations, and can be repeated."""
    parse_config(client.project(project_id)[1])
    details = {"project": project_id, "url": backend_url, "is_interactive": True, "auth_method": "NONE"}
    if password := settings.basic_auth_password:
        details |= {"auth_method": "BASIC_AUTH", "basic_auth_user": settings.basic_auth_user}
        details |= {"basic_auth_pass": password.get_secret_value()}
    try:
        with client.named_failures():
            backends = client.api.ml.list(project=project_id)
            if ours := [
                ml for ml in backends if ml.title == MODEL_VERSION or ml.url.rstrip("/") == backend_url.rstrip("/")
            ]:
                client.api.ml.update(ours[0].id, **details)
            else:
                client.api.ml.create(title=MODEL_VERSION, **details)
    except LabelStudioError as error:
        advice = LOCAL_ADDRESS_ADVICE if "403" in str(error) else f"Is `hoi serve` reachable from it at {backend_url}?"
        raise LabelStudioError(f"{error} {advice}", error.cause) from error


class VideoAdder:
    def __init__(self, client: Client, project_id: int) -> None:
        self._client, self._project_id = client, project_id
        config = parse_config(client.project(project_id)[1])
        if not re.fullmatch(r"\$\w+", config.video_value):
            raise ConfigError('to add videos, the <Video> needs a plain value such as "$video"')
        self._video_key = config.video_value[1:]
        self._rate_key = config.frame_rate[1:] if re.fullmatch(r"\$\w+", config.frame_rate) else "fps"
        self._known = {str(task.data.get(HASH_KEY)) for task in client.tasks(project_id)}

    def add(self, path: Path) -> bool:
        """False when the project already has that video."""
        video_hash = content_hash(path)
        if video_hash in self._known:
            return False
        video = probe(path)
        with tempfile.TemporaryDirectory() as folder:
            upload = path
            if not is_playable(path, video):
                write_playable(path, video, upload := Path(folder) / "playable.mp4")
            address = self._client.upload(self._project_id, upload, path.stem[:60] + upload.suffix.lower())
        data = {self._video_key: address, self._rate_key: video.fps, "name": path.name, HASH_KEY: video_hash}
        with self._client.named_failures():
            self._client.api.tasks.create(project=self._project_id, data=data)
        self._known.add(video_hash)
        return True

"""Which Label Studio a project's jobs talk to."""

from functools import lru_cache

from hoi_backend.errors import LabelStudioError
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.protocol import project_id
from hoi_backend.settings import Settings
from hoi_backend.store.tables import Project
from hoi_backend.workspace import Workspace

_client = lru_cache(maxsize=16)(Client)


def client_for(settings: Settings, project: Project) -> Client | None:
    """What is configured wins. Failing that, the address and legacy token that came with `/setup`."""
    if settings.label_studio_url and settings.label_studio_api_key:
        return _client(settings.label_studio_url, settings.label_studio_api_key.get_secret_value())
    url = settings.label_studio_url or project.hostname
    return _client(url, project.token) if url and project.token else None


def current_config(workspace: Workspace, client: Client, key: str) -> str:
    """The project's labelling config as Label Studio has it now, which is then remembered."""
    current_key, label_config = client.project(project_id(key))
    if current_key != key:
        raise LabelStudioError("Label Studio now has another project under this id", "not_found")
    workspace.projects.remember(key, label_config=label_config)
    return label_config

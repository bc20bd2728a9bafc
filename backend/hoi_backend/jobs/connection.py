"""Which Label Studio a project's jobs talk to."""

from functools import lru_cache

from hoi_backend.labelstudio.client import Client
from hoi_backend.settings import Settings
from hoi_backend.store.tables import Project

_client = lru_cache(maxsize=16)(Client)


def client_for(settings: Settings, project: Project) -> Client | None:
    """What is configured wins. Failing that, the address and legacy token that came with `/setup`."""
    if settings.label_studio_url and settings.label_studio_api_key:
        return _client(settings.label_studio_url, settings.label_studio_api_key.get_secret_value())
    url = settings.label_studio_url or project.hostname
    return _client(url, project.token) if url and project.token else None

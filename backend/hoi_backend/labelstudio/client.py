"""Label Studio's API, with failures that name the setting to fix."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from hoi_backend.errors import LabelStudioError, SettingsError
from hoi_backend.labelstudio.protocol import MODEL_VERSION, Task
from hoi_backend.settings import Settings

PAGE_SIZE = 100
TIMEOUT_SECONDS = 120
TOKEN_ADVICE = "set LABEL_STUDIO_API_KEY to a personal access token (Account & Settings in Label Studio)"


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        with self.named_failures():
            self.api: Any = LabelStudio(base_url=self.url, api_key=token, timeout=TIMEOUT_SECONDS)

    @classmethod
    def configured(cls, settings: Settings) -> "Client":
        if not (settings.label_studio_url and settings.label_studio_api_key):
            raise SettingsError("set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY, or pass --url and --api-key")
        return cls(settings.label_studio_url, settings.label_studio_api_key.get_secret_value())

    @contextmanager
    def named_failures(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status_code == 401:
                raise LabelStudioError(f"Label Studio refused the token; {TOKEN_ADVICE}", "unauthorised") from error
            body = error.body if isinstance(error.body, dict) else {}
            detail = body.get("validation_errors") or body.get("detail") or str(error.body)[:200]
            cause = "not_found" if error.status_code == 404 else "refused" if (error.status_code or 500) < 500 else None
            raise LabelStudioError(f"Label Studio answered {error.status_code}: {detail}", cause) from error
        except httpx.HTTPError as error:
            message = f"cannot reach Label Studio at {self.url} ({type(error).__name__}); check LABEL_STUDIO_URL"
            raise LabelStudioError(message, "label_studio_unreachable") from error

    def authorisation(self) -> dict[str, str]:
        """The header for media requests. The SDK exchanges a personal token for a short-lived one as needed."""
        with self.named_failures():
            return {"Authorization": self.api._client_wrapper.get_headers()["Authorization"]}

    def project(self, project_id: int) -> tuple[str, str]:
        """The project's key, as in the protocol, and its labelling config."""
        with self.named_failures():
            project = self.api.projects.get(project_id)
        return f"{project.id}.{int(project.created_at.timestamp())}", project.label_config

    def tasks(self, project_id: int, **filters: str) -> Iterator[Task]:
        """With their data as stored, annotations, drafts and predictions."""
        with self.named_failures():
            for task in self.api.tasks.list(
                project=project_id, fields="all", page_size=PAGE_SIZE, resolve_uri=False, **filters
            ):
                yield Task.model_validate(task.model_dump(warnings=False))

    def annotated_stamps(self, project_id: int, limit: int) -> dict[int, str]:
        """For the most recently changed annotated tasks, a text that changes whenever their annotations do."""
        annotated = {"filter": "filter:tasks:total_annotations", "operator": "greater", "type": "Number", "value": 0}
        query = {"filters": {"conjunction": "and", "items": [annotated]}, "ordering": ["-tasks:updated_at"]}
        with self.named_failures():
            tasks = self.api.tasks.list(
                project=project_id,
                query=json.dumps(query),
                include="id,updated_at,total_annotations",
                page_size=5 * PAGE_SIZE,
                resolve_uri=False,
                review=True,  # a plain listing may make Label Studio ask us for predictions
            )
            return {
                task.id: f"{task.updated_at:%Y-%m-%dT%H:%M:%S.%f} {task.total_annotations}"
                for task in islice(tasks, limit)
            }

    def tasks_by_id(self, project_id: int, task_ids: list[int]) -> Iterator[Task]:
        for first in range(0, len(task_ids), PAGE_SIZE):
            chosen = {"selectedItems": {"all": False, "included": task_ids[first : first + PAGE_SIZE]}}
            yield from self.tasks(project_id, query=json.dumps(chosen))

    def is_started(self, task_id: int) -> bool:
        """Whether anyone has an annotation or a draft. Only this route lists other people's drafts."""
        with self.named_failures():
            response = self.api._client_wrapper.httpx_client.request(f"api/tasks/{task_id}/drafts", method="GET")
            if response.is_error:
                raise ApiError(status_code=response.status_code, body=response.text)
            return bool(response.json() or self.api.annotations.list(task_id))

    def replace_prediction(self, task_id: int, prediction: dict[str, Any]) -> None:
        with self.named_failures():
            for stored in self.api.predictions.list(task=task_id):
                if stored.model_version == MODEL_VERSION:
                    self.api.predictions.update(stored.id, task=task_id, **prediction)

    def add_prediction_once(self, task_id: int, prediction: dict[str, Any]) -> None:
        with self.named_failures():
            if all(stored.model_version != MODEL_VERSION for stored in self.api.predictions.list(task=task_id)):
                self.api.predictions.create(task=task_id, **prediction)

    def upload(self, project_id: int, path: Path, name: str) -> str:
        """Store a file without making a task of it; return the address that a task gives for it."""
        with self.named_failures(), path.open("rb") as file:
            response = httpx.post(
                f"{self.url}/api/projects/{project_id}/import",
                params={"commit_to_project": "false"},
                files={"file": (name, file)},
                headers=self.authorisation(),
                timeout=10 * TIMEOUT_SECONDS,
            )
            if response.is_error:
                is_json = response.headers.get("content-type") == "application/json"
                raise ApiError(status_code=response.status_code, body=response.json() if is_json else response.text)
            stored: str = self.api.files.get(response.json()["file_upload_ids"][0]).file
        return stored if stored.startswith(("/", "http")) else f"/data/{stored}"

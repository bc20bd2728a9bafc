"""Label Studio's API, with failures that name the setting to fix."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from hoi_backend.errors import LabelStudioError, SettingsError, is_passing_status
from hoi_backend.labelstudio.protocol import MODEL_VERSION, Task, TaskRow
from hoi_backend.settings import Settings

PAGE_SIZE = 100
ROWS_PER_PAGE = 500
TIMEOUT_SECONDS = 120
TOKEN_ADVICE = "set LABEL_STUDIO_API_KEY to a personal access token (Account & Settings in Label Studio)"


def above(column: str, kind: str, value: object) -> dict[str, Any]:
    """The Data Manager's query for tasks whose column is greater."""
    item = {"filter": f"filter:tasks:{column}", "operator": "greater", "type": kind, "value": value}
    return {"filters": {"conjunction": "and", "items": [item]}}


def selection(task_ids: Sequence[int]) -> dict[str, Any]:
    return {"selectedItems": {"all": False, "included": list(task_ids)}}


ANNOTATED = above("total_annotations", "Number", 0)


def _content(response: httpx.Response) -> Any:
    is_json = response.headers.get("content-type", "").startswith("application/json")
    if response.is_error:
        raise ApiError(status_code=response.status_code, body=response.json() if is_json else response.text)
    return response.json()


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
            status = error.status_code or 500
            cause = "not_found" if status == 404 else None if is_passing_status(status) else "refused"
            raise LabelStudioError(f"Label Studio answered {status}: {detail}", cause, status) from error
        except json.JSONDecodeError as error:  # such as a proxy's error page
            raise LabelStudioError(f"{self.url} did not answer as Label Studio does; check LABEL_STUDIO_URL") from error
        except httpx.HTTPError as error:
            message = f"cannot reach Label Studio at {self.url} ({type(error).__name__}); check LABEL_STUDIO_URL"
            raise LabelStudioError(message, "label_studio_unreachable") from error

    def authorisation(self) -> dict[str, str]:
        """The header for media requests. The SDK exchanges a personal token for a short-lived one as needed."""
        with self.named_failures():
            return {"Authorization": self.api._client_wrapper.get_headers()["Authorization"]}

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Plain JSON, where the SDK lacks a route or is slow. Never repeated, since a second POST would store twice."""
        with self.named_failures():
            http = self.api._client_wrapper.httpx_client
            return _content(http.request(path, method=method, request_options={"max_retries": 0}, **options))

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

    def row_pages(
        self, project_id: int, query: dict[str, Any] | None = None, size: int = ROWS_PER_PAGE
    ) -> Iterator[list[TaskRow]]:
        """Tasks without their results, from the last page to the first.

        That way none is skipped when tasks leave the listing meanwhile, as they do from a view of those that have no
        prediction. One may come twice.
        """

        def page(number: int, length: int) -> Any:
            # With `review`, a listing never makes Label Studio ask us for predictions.
            return self._listing(project_id, query or {}, TaskRow.model_fields, number, length, review="true")

        for number in range(math.ceil(page(1, 1)["total"] / size), 0, -1):
            try:
                yield [TaskRow.model_validate(row) for row in page(number, size)["tasks"]]
            except LabelStudioError as error:
                if error.status != 404:  # a page that has emptied
                    raise

    def view_query(self, project_id: int, view_id: int) -> dict[str, Any]:
        """A Data Manager tab's filters. Its order is left out, since ties in it make pages overlap."""
        view = self.call("GET", f"api/dm/views/{view_id}/")
        if view["project"] != project_id:
            raise LabelStudioError(f"view {view_id} belongs to project {view['project']}", "not_found")
        return {name: view["data"][name] for name in ("filters", "selectedItems") if view["data"].get(name)}

    def predicted_by_us(self, project_id: int, task_ids: Sequence[int]) -> set[int]:
        if not task_ids:
            return set()
        listed = self._listing(
            project_id, selection(task_ids), ["id", "predictions_model_versions"], 1, len(task_ids), fields="all"
        )
        return {
            row["id"]
            for row in listed["tasks"]
            if MODEL_VERSION in (version.strip() for version in row["predictions_model_versions"].split(","))
        }

    def _listing(
        self, project_id: int, query: dict[str, Any], include: Iterable[str], page: int, size: int, **options: str
    ) -> Any:
        chosen = {"project": project_id, "include": ",".join(include), "resolve_uri": "false", **options}
        # In the body, since a long query overflows a server's limit on addresses.
        return self.call("GET", "api/tasks/", params=chosen | {"page": page, "page_size": size}, json=query)

    def annotated_stamps(self, project_id: int, limit: int) -> dict[int, str]:
        """For the most recently changed annotated tasks, a text that changes whenever their annotations do."""
        query = ANNOTATED | {"ordering": ["-tasks:updated_at"]}
        with self.named_failures():
            tasks = self.api.tasks.list(
                project=project_id,
                query=json.dumps(query),
                include="id,updated_at,total_annotations",
                page_size=ROWS_PER_PAGE,
                resolve_uri=False,
                review=True,  # a plain listing may make Label Studio ask us for predictions
            )
            return {
                task.id: f"{task.updated_at:%Y-%m-%dT%H:%M:%S.%f} {task.total_annotations}"
                for task in islice(tasks, limit)
            }

    def tasks_by_id(self, project_id: int, task_ids: list[int]) -> Iterator[Task]:
        for first in range(0, len(task_ids), PAGE_SIZE):
            yield from self.tasks(project_id, query=json.dumps(selection(task_ids[first : first + PAGE_SIZE])))

    def is_started(self, task_id: int) -> bool:
        """Whether anyone has an annotation or a draft. Only this route lists other people's drafts."""
        return any(self.call("GET", f"api/tasks/{task_id}/{part}") for part in ("drafts", "annotations/"))

    def our_predictions(self, task_id: int) -> list[int]:
        stored = self.call("GET", "api/predictions/", params={"task": task_id})
        return [prediction["id"] for prediction in stored if prediction["model_version"] == MODEL_VERSION]

    def replace_prediction(self, task_id: int, prediction: dict[str, Any]) -> None:
        for number in self.our_predictions(task_id):
            self.call("PATCH", f"api/predictions/{number}/", json=prediction | {"task": task_id})

    def add_prediction(self, task_id: int, prediction: dict[str, Any]) -> None:
        self.call("POST", "api/predictions/", json=prediction | {"task": task_id})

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
            stored: str = self.api.files.get(_content(response)["file_upload_ids"][0]).file
        return stored if stored.startswith(("/", "http")) else f"/data/{stored}"

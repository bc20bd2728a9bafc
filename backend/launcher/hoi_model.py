"""For teams that launch backends with `label-studio-ml`: a model class that hands every call to `hoi serve`.

That package pins Flask 1, which cannot share an environment with ours, so this file imports nothing of ours.
Set HOI_SERVICE_URL if `hoi serve` is not at http://127.0.0.1:9090.
"""

import ipaddress
import json
import os
from typing import Any

import requests
from flask import after_this_request, has_request_context, jsonify, request
from label_studio_ml.model import LabelStudioMLBase  # type: ignore[import-not-found]

SERVICE_URL = os.environ.get("HOI_SERVICE_URL", "http://127.0.0.1:9090").rstrip("/")
TIMEOUT_SECONDS = 100


class HoiModel(LabelStudioMLBase):
    """Release 1.0.9 tells a model no project and 2.x only half of its key, so the request itself is passed on."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if has_request_context() and request.path == "/setup":
            answer = _pass_on("/setup")
            # Label Studio would store a duplicate on each visit if this version differed from the predictions'.
            after_this_request(lambda _: jsonify(answer))

    def predict(self, tasks: list[dict[str, Any]], **_: Any) -> list[Any]:
        return _pass_on("/predict")["results"]

    def process_event(self, event: str, data: dict[str, Any], *_: Any) -> dict[str, Any]:
        """A webhook, in 1.0.9."""
        return self.fit(event, data)

    def fit(self, event: str, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        """A webhook, in 2.x."""
        project = data.get("project")
        body = {"action": event, "project": {"id": project.get("id")} if isinstance(project, dict) else None}
        _post("/webhook", json.dumps(body).encode(), None)
        return {}


def _pass_on(route: str) -> dict[str, Any]:
    """With the caller's credentials and none of our own, so that the launcher opens nothing that the service guards."""
    is_local = ipaddress.ip_address(request.remote_addr or "0.0.0.0").is_loopback
    if not is_local and requests.get(f"{SERVICE_URL}/health", timeout=TIMEOUT_SECONDS).status_code != 401:
        raise PermissionError("calls from other machines need `hoi serve` to have HOI_BASIC_AUTH_USER and _PASSWORD")
    if not request.is_json:
        raise ValueError("send application/json")
    return _post(route, request.get_data(), request.headers.get("Authorization"))


def _post(route: str, body: bytes, authorisation: str | None) -> dict[str, Any]:
    headers = {"Content-Type": "application/json"} | ({"Authorization": authorisation} if authorisation else {})
    response = requests.post(SERVICE_URL + route, data=body, headers=headers, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return response.json()

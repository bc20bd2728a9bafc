"""Connecting the backend to a project, and telling it which control is which."""

import re
from typing import Any

from hoi_backend.errors import ConfigError, LabelStudioError
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.config import MAPPABLE_ROLES, parse_config
from hoi_backend.labelstudio.protocol import MODEL_VERSION
from hoi_backend.settings import Settings

LOCAL_ADDRESS_ADVICE = (
    "Label Studio blocks local and private addresses by default: start it with USE_DEFAULT_BANNED_SUBNETS=false and "
    "USER_ADDITIONAL_BANNED_SUBNETS=169.254.0.0/16"
)


def backends_of(client: Client, project_id: int) -> list[dict[str, Any]]:
    """Label Studio asks only the first. Listing them makes it call each one's `/health` and `/setup`."""
    return sorted(client.call("GET", "api/ml/", params={"project": project_id}), key=lambda backend: backend["id"])


def our_backend(backends: list[dict[str, Any]], backend_url: str) -> dict[str, Any] | None:
    url = backend_url.rstrip("/")
    return next((ml for ml in backends if ml["title"] == MODEL_VERSION or ml["url"].rstrip("/") == url), None)


def serving_backend(client: Client, project_id: int) -> dict[str, Any] | None:
    """The project's backend that answers as we do, whatever its title and address."""
    return next((ml for ml in backends_of(client, project_id) if ml["model_version"] == MODEL_VERSION), None)


def webhook_url(backend_url: str) -> str:
    return f"{backend_url.rstrip('/')}/webhook"


def webhook_to(client: Client, project_id: int, backend_url: str) -> dict[str, Any] | None:
    hooks = client.call("GET", "api/webhooks/", params={"project": project_id})
    return next((hook for hook in hooks if hook["url"] == webhook_url(backend_url)), None)


def connect_backend(client: Client, project_id: int, backend_url: str, settings: Settings) -> None:
    """Changes neither the project's config nor its annotations. Repeating it repairs a connection."""
    parse_config(client.project(project_id)[1])
    details = {"project": project_id, "url": backend_url, "is_interactive": True, "auth_method": "NONE"}
    if credentials := settings.basic_auth:
        details |= {"auth_method": "BASIC_AUTH", "basic_auth_user": credentials[0], "basic_auth_pass": credentials[1]}
    try:
        backends = backends_of(client, project_id)
        if before := our_backend(backends, backend_url):
            ours = client.call("PATCH", f"api/ml/{before['id']}", json=details)
        else:
            ours = client.call("POST", "api/ml/", json=details | {"title": MODEL_VERSION})
    except LabelStudioError as error:
        advice = LOCAL_ADDRESS_ADVICE if error.status == 403 else f"Is `hoi serve` reachable from it at {backend_url}?"
        raise LabelStudioError(f"{error} {advice}", error.cause, error.status) from error
    _connect_webhook(client, project_id, backend_url, before["url"] if before else backend_url)
    if not backends or backends[0]["id"] == ours["id"]:  # its title is what selects its predictions for annotators
        client.call("PATCH", f"api/projects/{project_id}/", json={"model_version": ours["title"]})


def _connect_webhook(client: Client, project_id: int, backend_url: str, earlier_url: str) -> None:
    """Label Studio makes one only for a new backend, and leaves it behind when the address changes."""
    hook = webhook_to(client, project_id, backend_url) or webhook_to(client, project_id, earlier_url)
    wanted = {"url": webhook_url(backend_url), "is_active": True, "send_payload": True}
    try:
        if hook is None:
            client.call("POST", "api/webhooks/", json=wanted | {"project": project_id, "send_for_all_actions": True})
        elif hook | wanted != hook:
            client.call("PATCH", f"api/webhooks/{hook['id']}/", json=wanted | {"actions": hook["actions"]})
    except LabelStudioError as error:
        if error.cause != "refused":  # the backend works without one, and `hoi doctor` says what that costs
            raise


def map_controls(client: Client, project_id: int, names: dict[str, str]) -> None:
    """Give controls roles. Only an attribute that the editor ignores is added, so annotations keep their names."""
    client.call(
        "PATCH", f"api/projects/{project_id}/", json={"label_config": with_roles(client.project(project_id)[1], names)}
    )


def with_roles(xml: str, names: dict[str, str]) -> str:
    """`names` has, for each role, a control's name or a span label's value. The rest of the text stays as it is."""
    attribute = r"""\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*')"""
    for role, name in names.items():
        if role not in MAPPABLE_ROLES:
            raise ConfigError(f"{role!r} is not a role; choose from {', '.join(MAPPABLE_ROLES)}")
        xml = re.sub(rf"""\s+hoi-role\s*=\s*["']{role}["']""", "", xml)
        tags, key = ("Label", "value") if role.endswith("-span") else ("Choices|Taxonomy|TextArea|Number", "name")
        found = rf"""(<(?:{tags})(?:{attribute})*?\s+{key}\s*=\s*(["']){re.escape(name)}\2)"""
        xml = re.sub(found, rf'\1 hoi-role="{role}"', xml, flags=re.IGNORECASE)
    mapped = parse_config(xml).roles
    for role, name in names.items():
        if mapped.get(role) != name:
            what = "label of the first <TimelineLabels>" if role.endswith("-span") else "perRegion control of the video"
            raise ConfigError(f"{name!r} cannot be the {role}: it must be a {what}, and a span needs its main control")
    return xml

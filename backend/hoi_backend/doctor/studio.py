"""Between the backend and Label Studio, in both directions."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from hoi_backend.doctor.findings import Finding, Level, survived, verdict
from hoi_backend.errors import LabelStudioError, MediaError
from hoi_backend.labelstudio.client import TOKEN_ADVICE, Client
from hoi_backend.labelstudio.config import EditorConfig, parse_config
from hoi_backend.labelstudio.connecting import (
    LOCAL_ADDRESS_ADVICE,
    backends_of,
    our_backend,
    webhook_to,
    webhook_url,
)
from hoi_backend.labelstudio.frame_advice import frame_advice
from hoi_backend.labelstudio.media import MediaFetcher, file_name
from hoi_backend.labelstudio.protocol import Task
from hoi_backend.playable import is_playable
from hoi_backend.settings import Settings
from hoi_backend.workspace import video_source
from hoi_models.errors import HoiError
from hoi_models.video import probe

SAMPLE_BYTES = 200 * 10**6
MAX_SAMPLES = 5
NO_TOKEN = (
    "set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY. The token that Label Studio sends to a backend is a legacy one, "
    f"and those are off by default, so {TOKEN_ADVICE}"
)
LEGACY_ADVICE = (
    "This is not a personal access token, and legacy tokens are off by default. Switch them on under Organization, API "
    "Tokens Settings; --enable-legacy-api-token does it only at Label Studio's very first start"
)
PERSONAL_ADVICE = "A user has one personal access token at most, so revoke the old one first"
HALF_OPEN_ADVICE = "ML_BLOCK_LOCAL_IP=false is not enough, since the webhook is still refused"
QUIET_ADVICE = (
    "Label Studio's own telemetry cannot be seen from here. To switch it off, start it with COLLECT_ANALYTICS=false "
    "SENTRY_DSN= FRONTEND_SENTRY_DSN= LATEST_VERSION_CHECK=false"
)


def check_studio(settings: Settings, project: int | None, backend_url: str) -> Iterator[Finding]:
    """Without a project, every project that has this backend."""
    if not (settings.label_studio_url and settings.label_studio_api_key):
        yield Finding(Level.PROBLEM, NO_TOKEN)
        return
    try:
        client = Client.configured(settings)
        client.call("GET", "api/current-user/whoami")
    except LabelStudioError as error:
        is_personal = settings.label_studio_api_key.get_secret_value().count(".") == 2
        more = f". {PERSONAL_ADVICE if is_personal else LEGACY_ADVICE}" if error.cause == "unauthorised" else ""
        yield Finding(Level.PROBLEM, f"{error}{more}")
        return
    yield Finding(Level.OK, f"Label Studio at {client.url} accepts the token")
    yield from survived(partial(_address, client, backend_url))
    with client.named_failures():
        numbers = [project] if project is not None else [listed.id for listed in client.api.projects.list()]
    for number in numbers:
        if project is not None or our_backend(backends_of(client, number), backend_url):
            for check in (partial(check_connection, backend_url=backend_url), partial(_videos, settings=settings)):
                for finding in survived(partial(check, client, number)):
                    yield Finding(finding.level, f"project {number}: {finding.text}")
    yield Finding(Level.NOTE, QUIET_ADVICE)


def _address(client: Client, backend_url: str) -> Iterator[Finding]:
    """Label Studio checks an address before the rest of a request, so one that is invalid besides stores nothing."""

    def refusal(path: str, **content: Any) -> LabelStudioError | None:
        try:
            client.call("POST", path, json=content)
        except LabelStudioError as error:
            return error
        return None

    as_backend = refusal("api/ml/", url=backend_url, auth_method="?")
    as_webhook = refusal("api/webhooks/", url=webhook_url(backend_url), actions=["?"])
    if as_backend and as_backend.status == httpx.codes.FORBIDDEN:
        yield Finding(Level.PROBLEM, f"{backend_url} is refused. {LOCAL_ADDRESS_ADVICE}. {HALF_OPEN_ADVICE}")
    elif as_webhook and as_webhook.status == httpx.codes.FORBIDDEN:
        yield Finding(Level.PROBLEM, f"{HALF_OPEN_ADVICE}. {LOCAL_ADDRESS_ADVICE}")
    elif as_backend and as_backend.status != httpx.codes.BAD_REQUEST:
        yield Finding(Level.PROBLEM, f"{as_backend}; set HOI_BACKEND_URL to where Label Studio reaches the backend")
    else:
        yield Finding(Level.OK, f"Label Studio allows a backend at {backend_url}")


def check_connection(client: Client, project: int, backend_url: str) -> Iterator[Finding]:
    details, backends = client.call("GET", f"api/projects/{project}/"), backends_of(client, project)
    repair = f"run `hoi init --project {project}`"
    roles = parse_config(details["label_config"]).roles
    named = ", ".join(role if role == name else f"{role} ({name})" for role, name in roles.items())
    yield Finding(Level.OK, f"the config gives: {named}")
    if (ours := our_backend(backends, backend_url)) is None:
        yield Finding(Level.PROBLEM, f"the backend is not connected; {repair}")
        return
    yield verdict(
        ours["readable_state"] not in ("Disconnected", "Error"),
        f"Label Studio reaches the backend at {ours['url']}",
        f"Label Studio cannot use the backend at {ours['url']} ({ours['error_message'] or 'no answer in 1 s, or 401'})"
        f". In a container, localhost is that container. Check HOI_HOST and the password, then {repair} with the "
        "right --backend-url",
    )
    if backends[0] is not ours:
        first = backends[0]["title"]
        yield Finding(Level.PROBLEM, f"only the first backend, {first!r}, is asked; remove it (Settings, Model)")
    yield verdict(ours["is_interactive"], "refreshing is on", f"interactive preannotations are off; {repair}")
    hook = webhook_to(client, project, ours["url"])
    yield verdict(
        hook and hook["is_active"] and hook["send_payload"],
        "the webhook is on",
        f"there is no working webhook, so submits and new tasks are noticed only every HOI_LEARN_EVERY seconds; "
        f"{repair}. Label Studio takes only an address whose host is localhost or has a dot",
        Level.WARNING,
    )
    yield from check_shown(details, ours["title"])


def check_shown(details: dict[str, Any], title: str) -> Iterator[Finding]:
    yield verdict(
        details["show_collab_predictions"] and details["model_version"] == title,
        "annotators are shown this backend's predictions",
        "annotators are not shown this backend's predictions; under Settings, Annotation, switch on \"Use predictions "
        f'to prelabel tasks" and choose the model {title!r}',
    )


def _videos(client: Client, project: int, settings: Settings) -> Iterator[Finding]:
    """One video of each kind of address, among the newest tasks."""
    config, samples = parse_config(client.project(project)[1]), {}
    for row in next(client.row_pages(project), []):
        task = Task(id=row.id, data=row.data)
        samples["/".join(video_source(config, task).split("/")[:3])] = task
    fetcher = MediaFetcher(settings.model_copy(update={"max_video_bytes": SAMPLE_BYTES}), client)
    for task in list(samples.values())[-MAX_SAMPLES:]:
        try:
            yield from _video(fetcher, config, task)
        except HoiError as error:
            if isinstance(error, MediaError) and error.cause == "video_too_large":
                yield Finding(Level.OK, f"task {task.id}'s video can be fetched, and is too large to look into")
            else:
                yield Finding(Level.PROBLEM, f"task {task.id}: {error}")


def _video(fetcher: MediaFetcher, config: EditorConfig, task: Task) -> Iterator[Finding]:
    source = video_source(config, task)
    with tempfile.TemporaryDirectory() as folder:
        fetcher.fetch(source, task.id, path := Path(folder) / file_name(source), lambda: None)
        video = probe(path)
        yield verdict(
            is_playable(path, video),
            f"task {task.id}'s video can be fetched and played",
            f"browsers may not play task {task.id}'s video ({video.codec}); `hoi add` uploads a copy that they can",
            Level.WARNING,
        )
        for advice in frame_advice(config, task.data, path, video):
            yield Finding(Level.WARNING, f"task {task.id}: {advice}")

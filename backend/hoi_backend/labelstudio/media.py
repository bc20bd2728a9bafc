"""Fetching a task's video. The token goes to the configured Label Studio and nowhere else, redirects included."""

import base64
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx

from hoi_backend.errors import MediaError, is_passing_status
from hoi_backend.labelstudio.client import TOKEN_ADVICE, Client
from hoi_backend.labelstudio.hosts import HostRule
from hoi_backend.settings import Settings

WEB_SCHEMES = ("http://", "https://")
CLOUD_SCHEMES = ("s3://", "gs://", "azure-blob://")
MEDIA_PATHS = ("/data/", "/storage-data/", "/tasks/", "/projects/")
MAX_REDIRECTS = 5
LOCAL_FILES_ADVICE = {
    403: "start Label Studio with LOCAL_FILES_SERVING_ENABLED=true and LOCAL_FILES_DOCUMENT_ROOT",
    404: "add a local storage that covers its folder (Settings, Cloud Storage), inside LOCAL_FILES_DOCUMENT_ROOT",
}
_certificates = cache(httpx.create_ssl_context)


@dataclass(frozen=True)
class MediaFetcher:
    """`public_url` is the address that Label Studio calls its own, which may not be reachable from here.

    `any_host` is for an address that the operator typed.
    """

    settings: Settings
    client: Client | None
    public_url: str | None = None
    any_host: bool = False

    def fetch(self, source: str, task_id: int, target: Path, on_progress: Callable[[], None]) -> None:
        try:
            url, is_vouched_for = self._address(source, task_id), self.any_host
            for _ in range(MAX_REDIRECTS):
                headers = self.client.authorisation() if self.client and self._is_studio_media(url) else {}
                guard = {} if is_vouched_for or self._is_studio(url) else {"trace": self._guard(url.host)}
                # A client for each request, since cookies would go to other ports of the same host.
                with (
                    httpx.Client(timeout=60, verify=_certificates()) as http,
                    http.stream("GET", url, headers=headers, extensions=guard) as response,
                ):
                    if response.next_request is None:
                        return self._save(response, target, on_progress)
                # Label Studio resolves a task's address only to a storage that was set up in the project.
                is_vouched_for = self.any_host or (bool(headers) and url.path.endswith(f"/tasks/{task_id}/resolve/"))
                url = response.next_request.url
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError) as error:
            raise MediaError("the video's address is not a valid http(s) address", "bad_media_address") from error
        except (httpx.HTTPError, socket.gaierror) as error:
            message = f"cannot fetch the video ({type(error).__name__}); check the task's address"
            raise MediaError(message, "media_unreachable") from error
        raise MediaError("the video's address redirects too often")

    def _address(self, source: str, task_id: int) -> httpx.URL:
        if self.public_url and source.startswith(tuple(self.public_url.rstrip("/") + path for path in MEDIA_PATHS)):
            source = source.removeprefix(self.public_url.rstrip("/"))
        if source.lower().startswith(WEB_SCHEMES):
            return httpx.URL(source)
        if self.client is None:
            raise MediaError("set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY so that the backend can fetch videos")
        base = self.client.url
        if source.startswith(CLOUD_SCHEMES):
            encoded = base64.urlsafe_b64encode(source.encode()).decode()
            return httpx.URL(f"{base}/tasks/{task_id}/resolve/", params={"fileuri": encoded})
        if source.startswith("upload/"):
            return httpx.URL(f"{base}/storage-data/uploaded/", params={"filepath": source})
        path = source.removeprefix(httpx.URL(base).path.rstrip("/"))
        if not path.startswith(MEDIA_PATHS):
            raise MediaError(
                "the video must be an upload, a file of a local or cloud storage, or an http(s) address",
                "bad_media_address",
            )
        return httpx.URL(base + path)

    @property
    def _studio(self) -> httpx.URL | None:
        return httpx.URL(self.client.url) if self.client else None

    def _is_studio(self, url: httpx.URL) -> bool:
        home = self._studio
        return home is not None and (url.scheme, url.host, url.port) == (home.scheme, home.host, home.port)

    def _is_studio_media(self, url: httpx.URL) -> bool:
        prefix = self._studio.path.rstrip("/") if self._studio else ""
        is_media = url.path.startswith(tuple(prefix + path for path in MEDIA_PATHS))
        return self._is_studio(url) and is_media and ".." not in url.path.split("/")

    def _guard(self, host: str) -> Callable[[str, dict[str, Any]], None]:
        """Checks the name now, and what answered before anything is sent: a name can change its address in between."""
        if not host:
            raise httpx.InvalidURL("no host")
        rule, dialled = HostRule(self.settings, self._studio.host if self._studio else None), []
        rule.check(host)

        def on_event(event: str, details: dict[str, Any]) -> None:
            if event == "connection.connect_tcp.started":
                dialled.append(details["host"])
            elif event == "connection.connect_tcp.complete" and httpx.URL(host=dialled[-1]).host == host:  # no proxy
                try:
                    rule.check(host, details["return_value"].get_extra_info("server_addr")[0])
                except MediaError:
                    details["return_value"].close()
                    raise

        return on_event

    def _save(self, response: httpx.Response, target: Path, on_progress: Callable[[], None]) -> None:
        status = response.status_code
        if status == 401 and self._is_studio_media(response.url):
            raise MediaError(f"Label Studio refused the token for the video; {TOKEN_ADVICE}", "unauthorised")
        if not response.is_success:
            advice = LOCAL_FILES_ADVICE.get(status) if "/local-files" in response.url.path else None
            message = "; ".join(filter(None, [f"{response.url.host} answered {status} for the video", advice]))
            raise MediaError(message, "media_unreachable" if is_passing_status(status) else None)
        limit = self.settings.max_video_bytes
        with target.open("wb") as file:
            for chunk in response.iter_bytes(1 << 22):
                if max(int(response.headers.get("content-length", 0)), file.tell() + len(chunk)) > limit:
                    raise MediaError(f"the video is over HOI_MAX_VIDEO_BYTES ({limit})", "video_too_large")
                file.write(chunk)
                on_progress()


def file_name(source: str) -> str:
    """For messages. It leaves out a query, which may hold a signature, unless that names a local file."""
    path = source if "/local-files" in source else source.partition("?")[0]
    return re.sub(r"[^\w.\- ]", "_", unquote(path).rpartition("/")[2])[-60:].strip(".") or "video"

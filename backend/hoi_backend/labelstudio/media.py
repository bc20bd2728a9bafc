"""Fetching a task's video. The token goes to the configured Label Studio and nowhere else, redirects included."""

import base64
import ipaddress
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from hoi_backend.errors import MediaError
from hoi_backend.labelstudio.client import TOKEN_ADVICE, Client
from hoi_backend.settings import Settings

CLOUD_SCHEMES = ("s3://", "gs://", "azure-blob://")
MEDIA_PATHS = ("/data/", "/storage-data/", "/tasks/", "/projects/")
MAX_REDIRECTS = 5
PUBLIC, PRIVATE, LOOPBACK, FORBIDDEN = range(4)


@dataclass(frozen=True)
class MediaFetcher:
    """`public_url` is the address that Label Studio calls its own, which may not be reachable from here."""

    settings: Settings
    client: Client | None
    public_url: str | None = None

    def fetch(self, source: str, task_id: int, target: Path, on_progress: Callable[[], None]) -> None:
        try:
            url = self._address(source, task_id)
            with httpx.Client(timeout=60) as http:
                for _ in range(MAX_REDIRECTS):
                    with http.stream("GET", url, headers=self._headers(url)) as response:
                        if response.next_request is None:
                            return self._save(response, target, on_progress)
                        url = response.next_request.url
        except (httpx.HTTPError, httpx.InvalidURL, socket.gaierror, UnicodeError) as error:
            raise MediaError(f"cannot fetch the video ({type(error).__name__}); check the task's address") from error
        raise MediaError("the video's address redirects too often")

    def _address(self, source: str, task_id: int) -> httpx.URL:
        if self.public_url and source.startswith(tuple(self.public_url.rstrip("/") + path for path in MEDIA_PATHS)):
            source = source.removeprefix(self.public_url.rstrip("/"))
        if source.lower().startswith(("http://", "https://")):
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

    def _headers(self, url: httpx.URL) -> dict[str, str]:
        home = httpx.URL(self.client.url) if self.client else None
        if self.client and home and (url.scheme, url.host, url.port) == (home.scheme, home.host, home.port):
            is_media = url.path.removeprefix(home.path.rstrip("/")).startswith(MEDIA_PATHS)
            return self.client.authorisation() if is_media else {}
        # A task may point no deeper into the team's network than Label Studio itself is.
        allowed = min(_depth(home.host), LOOPBACK) if home else LOOPBACK
        if url.host not in self.settings.media_hosts and _depth(url.host) > allowed:
            raise MediaError(
                f"{url.host} is an internal address; add it to HOI_MEDIA_HOSTS to allow it", "host_not_allowed"
            )
        return {}

    def _save(self, response: httpx.Response, target: Path, on_progress: Callable[[], None]) -> None:
        if response.status_code == 401 and "Authorization" in response.request.headers:
            raise MediaError(f"Label Studio refused the token for the video; {TOKEN_ADVICE}", "unauthorised")
        if not response.is_success:
            advice = "; add a local storage that covers its folder" if "/local-files" in response.url.path else ""
            raise MediaError(f"{response.url.host} answered {response.status_code} for the video{advice}")
        limit = self.settings.max_video_bytes
        with target.open("wb") as file:
            for chunk in response.iter_bytes(1 << 22):
                if max(int(response.headers.get("content-length", 0)), file.tell() + len(chunk)) > limit:
                    raise MediaError(f"the video is over HOI_MAX_VIDEO_BYTES ({limit})", "video_too_large")
                file.write(chunk)
                on_progress()


def _depth(host: str) -> int:
    """How far inside a network the host's innermost address is. Link-local ones serve cloud credentials."""
    depths = []
    for *_, (text, *_port) in socket.getaddrinfo(host, None):
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_link_local or address.is_unspecified:
            return FORBIDDEN
        depths.append(LOOPBACK if address.is_loopback else PUBLIC if address.is_global else PRIVATE)
    return max(depths)

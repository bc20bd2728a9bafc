"""Asking the web server on this machine whether it is up. Light, since a container does it every few seconds."""

import httpx

from hoi_backend.settings import Settings
from hoi_models.errors import HoiError

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def ask_health(settings: Settings) -> httpx.URL:
    """Returns the address that answered."""
    url = httpx.URL(scheme="http", host=ANY_ADDRESS.get(settings.host, settings.host), port=settings.port)
    try:
        status = httpx.get(url.join("/health"), auth=settings.basic_auth, trust_env=False).status_code
    except httpx.HTTPError as error:
        raise HoiError(f"nothing answers at {url}; run `hoi serve`, or set HOI_HOST and HOI_PORT", "down") from error
    if status != httpx.codes.OK:
        advice = "HOI_BASIC_AUTH_USER and HOI_BASIC_AUTH_PASSWORD" if status == 401 else "HOI_PORT"
        raise HoiError(f"{url} answered {status}; check {advice}", "down")
    return url

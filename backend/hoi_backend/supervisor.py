"""`hoi serve` and `hoi worker`: run the web process and the workers until told to stop."""

import ipaddress
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from filelock import FileLock, Timeout

from hoi_backend.errors import SettingsError
from hoi_backend.settings import Settings
from hoi_models.errors import HoiError

log = logging.getLogger(__name__)
STOP_SECONDS = 10


def serve(settings: Settings, devices: Sequence[str]) -> None:
    """With one worker for each device."""
    _check_exposure(settings)
    try:
        with FileLock(settings.private_home() / "serve.lock", timeout=0):
            supervise(settings, devices, with_web=True)
    except Timeout as error:
        raise SettingsError(f"another `hoi serve` is using {settings.home}; stop it or set HOI_HOME") from error


def is_serving(settings: Settings) -> bool:
    """On this HOI_HOME."""
    try:
        with FileLock(settings.private_home() / "serve.lock", timeout=0):
            return False
    except Timeout:
        return True


def _check_exposure(settings: Settings) -> None:
    try:
        is_local = ipaddress.ip_address(settings.host).is_loopback
    except ValueError:
        is_local = settings.host == "localhost"
    if not is_local and not settings.basic_auth_password:
        raise SettingsError(f"listening on {settings.host} needs HOI_BASIC_AUTH_USER and HOI_BASIC_AUTH_PASSWORD")


def _start(settings: Settings, module: str, *arguments: str, **variables: str) -> subprocess.Popen[bytes]:
    environment = os.environ | {"HOI_HOST": settings.host, "HOI_PORT": str(settings.port)} | variables
    # Its own session, so that Ctrl-C reaches only us and we stop the children in order.
    return subprocess.Popen(
        [sys.executable, "-m", module, *arguments], stdin=subprocess.PIPE, env=environment, start_new_session=True
    )


def _stop(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)


def supervise(settings: Settings, devices: Sequence[str], with_web: bool = False) -> None:
    if settings.label_studio_api_key and not settings.label_studio_url:
        raise SettingsError("set LABEL_STUDIO_URL too: the token is sent only to an address that you configured")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    start: Callable[..., subprocess.Popen[bytes]] = partial(_start, settings)
    with ExitStack() as cleanup:
        # A refresh has only small matrices, and threads for them would wait on cores that the worker is using.
        if web := start("hoi_backend.web", OPENBLAS_NUM_THREADS="1") if with_web else None:
            cleanup.callback(_stop, web)
        from hoi_backend.jobs.foreman import Foreman  # only now, so that the web server starts meanwhile

        foreman = Foreman(settings, devices, with_web, partial(start, "hoi_backend.jobs.worker_process"))
        cleanup.callback(foreman.dismiss)
        log.info(f"serving on http://{settings.host}:{settings.port}" if web else "waiting for jobs")
        while not stopping.is_set():
            if web and web.poll() is not None:
                raise HoiError(f"the web server stopped; is port {settings.port} in use?", "web_server_stopped")
            foreman.look()
            stopping.wait(0.5)

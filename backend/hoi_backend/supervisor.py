"""`hoi serve`: runs the web process and the worker, and replaces a worker that dies or hangs."""

import ipaddress
import logging
import os
import signal
import subprocess
import sys
import threading
import time

from filelock import FileLock, Timeout

from hoi_backend.errors import SettingsError
from hoi_backend.settings import Settings
from hoi_models.errors import HoiError

log = logging.getLogger(__name__)
RESTART_PAUSE_SECONDS = 2.0


def serve(settings: Settings) -> None:
    _check_exposure(settings)
    try:
        with FileLock(settings.private_home() / "serve.lock", timeout=0):
            _supervise(settings)
    except Timeout as error:
        raise SettingsError(f"another `hoi serve` is using {settings.home}; stop it or set HOI_HOME") from error


def is_serving(settings: Settings) -> bool:
    try:
        with FileLock(settings.private_home() / "serve.lock", timeout=0):
            return False
    except Timeout:
        return True


def _check_exposure(settings: Settings) -> None:
    if settings.label_studio_api_key and not settings.label_studio_url:
        raise SettingsError("set LABEL_STUDIO_URL too: the token is sent only to an address that you configured")
    try:
        is_local = ipaddress.ip_address(settings.host).is_loopback
    except ValueError:
        is_local = settings.host == "localhost"
    if not is_local and not settings.basic_auth_password:
        raise SettingsError(f"listening on {settings.host} needs HOI_BASIC_AUTH_USER and HOI_BASIC_AUTH_PASSWORD")


def _start(module: str, settings: Settings, **variables: str) -> subprocess.Popen[bytes]:
    environment = os.environ | {"HOI_HOST": settings.host, "HOI_PORT": str(settings.port)} | variables
    # Its own session, so that Ctrl-C reaches only us and we stop the children in order.
    return subprocess.Popen(
        [sys.executable, "-m", module], stdin=subprocess.PIPE, env=environment, start_new_session=True
    )


def _supervise(settings: Settings) -> None:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    # A refresh has only small matrices, and threads for them would wait on cores that the worker is using.
    web = _start("hoi_backend.web", settings, OPENBLAS_NUM_THREADS="1")
    children = [web]
    try:
        from hoi_backend.store.database import Database
        from hoi_backend.store.queue import Queue

        queue = Queue(Database(settings))
        queue.recover()
        children.append(_start("hoi_backend.jobs.worker", settings))
        log.info("serving on http://%s:%s", settings.host, settings.port)
        while not stopping.wait(0.5):
            if web.poll() is not None:
                raise HoiError(f"the web server stopped; is port {settings.port} in use?", "web_server_stopped")
            worker, running = children[-1], queue.running()
            stalled = bool(running) and time.time() - running[0].touched_at > settings.stall_seconds
            if stalled or worker.poll() is not None:
                worker.kill()
                code = worker.wait()
                what = f"made no progress for {settings.stall_seconds:.0f} s" if stalled else f"died with code {code}"
                log.error("the worker %s; starting another", what)
                queue.recover(
                    HoiError(f"the worker {what} on this video", "stalled" if stalled else "worker_crashed"), stalled
                )
                stopping.wait(RESTART_PAUSE_SECONDS)
                children[-1] = _start("hoi_backend.jobs.worker", settings)
    finally:
        for child in children:
            child.terminate()
        for child in children:
            try:
                child.wait(10)
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)

"""Label Studio and the backend as child processes on loopback, for the quickstart, the tests and the benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[1]
HOI = [sys.executable, "-m", "hoi_backend"]
START_SECONDS = 600


@dataclass(frozen=True)
class Login:
    email: str
    password: str
    token: str


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def label_studio(folder: Path, port: int, login: Login, **variables: str) -> Iterator[str]:
    """Yields its address once it answers."""
    command = [str(ROOT / ".venv-label-studio/bin/label-studio"), "start", "--no-browser", "--enable-legacy-api-token"]
    command += ["--internal-host", "127.0.0.1", "--port", str(port), "--data-dir", str(folder / "label-studio")]
    variables |= {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder / "label-studio"),
        "LABEL_STUDIO_USERNAME": login.email,
        "LABEL_STUDIO_PASSWORD": login.password,
        "LABEL_STUDIO_USER_TOKEN": login.token,
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        # By default it refuses a backend on loopback. Cloud metadata addresses stay banned.
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": "169.254.0.0/16",
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
    }
    with _service(command, variables, folder / "label-studio.log", port) as url:
        yield url


@contextmanager
def backend(folder: Path, port: int, **variables: str) -> Iterator[str]:
    command = [*HOI, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with _service(command, {"HOI_HOME": str(folder / "hoi"), **variables}, folder / "backend.log", port) as url:
        yield url


@contextmanager
def _service(command: list[str], variables: dict[str, str], log: Path, port: int) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"
    with log.open("a") as output:
        process = subprocess.Popen(
            command,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(f"{url}/health"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{log.stem} did not start. The end of {log}:\n{log.read_text()[-1500:]}")
            time.sleep(0.1)
        yield url
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).status_code < 500
    except httpx.HTTPError:
        return False

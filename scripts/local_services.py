"""Label Studio, the backend, Redis and PostgreSQL as child processes, for the quickstart, tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import httpx

ROOT = Path(__file__).resolve().parents[1]
HOI = [sys.executable, "-m", "hoi_backend"]
START_SECONDS = 600
POSTGRESQL = Path("/usr/lib/postgresql")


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


class Program:
    """A server in a session of its own. It may be stopped and started again within its `with` block."""

    def __init__(
        self, command: list[str], variables: dict[str, str], log: Path, is_up: Callable[[], bool], **options: Any
    ) -> None:
        self.command, self.variables, self.log, self._is_up, self._options = command, variables, log, is_up, options

    def start(self) -> None:
        with self.log.open("a") as output:
            self.process = subprocess.Popen(
                self.command,
                env=os.environ | self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **self._options,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._is_up():
            if self.process.poll() is not None or time.monotonic() > deadline:
                ending = self.log.read_text()[-1500:]
                raise RuntimeError(f"{self.log.stem} did not start. The end of {self.log}:\n{ending}")
            time.sleep(0.1)

    def stop(self, first: signal.Signals = signal.SIGTERM) -> None:
        if self.process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                os.killpg(self.process.pid, first)
                self.process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @contextmanager
    def running(self, stop_with: signal.Signals = signal.SIGTERM) -> Iterator[Self]:
        try:
            self.start()
            yield self
        finally:
            if hasattr(self, "process"):
                self.stop(stop_with)


def local_url(port: int) -> str:
    return f"http://127.0.0.1:{port}"


def label_studio_program(folder: Path, port: int, login: Login, **variables: str) -> Program:
    command = [str(ROOT / ".venv-label-studio/bin/label-studio"), "start", "--no-browser", "--enable-legacy-api-token"]
    command += ["--internal-host", "127.0.0.1", "--port", str(port), "--data-dir", str(folder / "label-studio")]
    usual = {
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
    return Program(command, usual | variables, folder / "label-studio.log", partial(answers, port))


def backend_program(folder: Path, port: int, *options: str, **variables: str) -> Program:
    command = [*HOI, "serve", "--host", "127.0.0.1", "--port", str(port), *options]
    variables = {"HOI_HOME": str(folder / "hoi"), **variables}
    return Program(command, variables, folder / "backend.log", partial(answers, port))


def redis_program(folder: Path, port: int) -> Program:
    """It saves nothing, so a restart loses all."""
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(folder)]
    return Program(command, {}, folder / "redis.log", partial(_listens, port))


@contextmanager
def label_studio(folder: Path, port: int, login: Login, **variables: str) -> Iterator[str]:
    """Yields its address once it answers."""
    with label_studio_program(folder, port, login, **variables).running():
        yield local_url(port)


@contextmanager
def backend(folder: Path, port: int, **variables: str) -> Iterator[str]:
    with backend_program(folder, port, **variables).running():
        yield local_url(port)


@contextmanager
def postgresql(folder: Path) -> Iterator[tuple[Program, str]]:
    """Debian's, on a private socket, with its data thrown away afterwards. Yields it and its first database's URL."""
    tools = max(POSTGRESQL.glob("*/bin/initdb"), key=lambda path: float(path.parents[1].name)).parent
    with tempfile.TemporaryDirectory() as data:
        options: dict[str, Any] = {"cwd": data}
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(data, options.setdefault("user", "postgres"))
        create = [str(tools / "initdb"), "-D", data, "-U", "hoi", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(create, check=True, capture_output=True, **options)
        command = [str(tools / "postgres"), "-D", data, "-k", data, "-h", "", "-F"]

        def is_up() -> bool:
            return not subprocess.run([tools / "pg_isready", "-q", "-h", data, "-U", "hoi"], check=False).returncode

        with Program(command, {}, folder / "postgresql.log", is_up, **options).running(signal.SIGQUIT) as program:
            yield program, f"postgresql://hoi@/postgres?host={data}"


def answers(port: int) -> bool:
    try:
        return httpx.get(f"{local_url(port)}/health", trust_env=False).status_code < 500
    except httpx.HTTPError:
        return False


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def children(process: subprocess.Popen[bytes], module: str) -> list[int]:
    """The ids of the process's own children that run that module."""
    command = ["pgrep", "-P", str(process.pid), "-f", module]
    return [int(line) for line in subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()]


def wait_until(condition: Callable[[], object], what: str, seconds: float = START_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited {seconds:.0f} s in vain for {what}")
        time.sleep(0.2)

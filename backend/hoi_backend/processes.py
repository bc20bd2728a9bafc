"""What the web process and the workers have in common as children of the supervisor."""

import os
import signal
import sys
import threading
from pathlib import Path

from hoi_backend.settings import Settings


def stop_with_parent() -> None:
    """The parent holds our standard input open, so its end shows even when the parent is killed."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def downloads_of(settings: Settings, worker: str) -> Path:
    return settings.home / "downloads" / worker

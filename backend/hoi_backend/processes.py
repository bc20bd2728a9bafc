"""What the web process and the worker have in common as children of `hoi serve`."""

import logging
import os
import signal
import sys
import threading


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    # Only ours: HTTP libraries log whole addresses, and presigned ones are secrets.
    logging.getLogger("hoi_backend").setLevel(logging.INFO)


def stop_with_parent() -> None:
    """The parent holds our standard input open, so its end shows even when the parent is killed."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()

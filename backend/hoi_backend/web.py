"""The web process: the Flask app under gunicorn. `hoi serve` runs this module."""

import gc
import logging
import sys

from flask import Flask
from gunicorn.app.base import BaseApplication

from hoi_backend.logs import start_logging
from hoi_backend.processes import stop_with_parent
from hoi_backend.server import create_app
from hoi_backend.settings import Settings

THREADS = 128  # most only wait their turn, and a health check must find a free one


class WebServer(BaseApplication):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        host = self._settings.host
        options = {
            "bind": f"[{host}]:{self._settings.port}" if ":" in host else f"{host}:{self._settings.port}",
            "threads": THREADS,
            "graceful_timeout": 2,
            "loglevel": "warning",
            "control_socket_disable": True,
            "on_starting": lambda _: _log_as_we_do(logging.getLogger("gunicorn.error")),
            "when_ready": lambda _: stop_with_parent(),
        }
        for name, value in options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Flask:
        app = create_app(self._settings)
        # A request is a tree of some 100,000 containers, and searching it for cycles took half of a refresh.
        gc.freeze()
        gc.set_threshold(500_000)
        sys.setswitchinterval(0.001)  # a health check needs the interpreter a dozen times
        return app


def _log_as_we_do(logger: logging.Logger) -> None:
    logger.handlers, logger.propagate = [], True


if __name__ == "__main__":
    start_logging(settings := Settings())
    WebServer(settings).run()

"""The web process: the Flask app under gunicorn. `hoi serve` runs this module."""

import gc

from flask import Flask
from gunicorn.app.base import BaseApplication

from hoi_backend.processes import start_logging, stop_with_parent
from hoi_backend.server import create_app
from hoi_backend.service import MAX_WAITING_REQUESTS
from hoi_backend.settings import Settings


class WebServer(BaseApplication):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        host = self._settings.host
        options = {
            "bind": f"[{host}]:{self._settings.port}" if ":" in host else f"{host}:{self._settings.port}",
            "threads": 2 * MAX_WAITING_REQUESTS,
            "graceful_timeout": 2,
            "loglevel": "warning",
            "control_socket_disable": True,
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
        return app


if __name__ == "__main__":
    start_logging()
    WebServer(Settings()).run()

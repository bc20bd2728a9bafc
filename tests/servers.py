"""Small servers on loopback."""

import subprocess
import threading
from contextlib import contextmanager
from functools import partial

from flask import Flask, request
from werkzeug.serving import make_server

from local_services import ROOT, Program, answers, free_port, local_url

LAUNCHER_SCRIPT = ROOT / "backend/launcher/hoi_model.py"


@contextmanager
def served(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield local_url(server.port)
    finally:
        server.shutdown()


@contextmanager
def recording_server(answer):
    app, calls = Flask(__name__), []

    @app.route("/<path:path>", methods=["GET", "POST"])
    def anything(path):
        calls.append((request.path, request.args.to_dict(), request.headers.get("Authorization")))
        return answer(request.path)

    with served(app) as url:
        yield url, calls


@contextmanager
def launcher(folder, service_url):
    """The released `label-studio-ml`, in its own environment, set up as the docs say."""
    tools, port = ROOT / ".venv-launcher/bin", free_port()
    subprocess.run(
        [tools / "label-studio-ml", "init", folder / "launched", "--script", f"{LAUNCHER_SCRIPT}:HoiModel"], check=True
    )
    command = [str(tools / "python"), str(folder / "launched/_wsgi.py"), "--host", "127.0.0.1", "--port", str(port)]
    with Program(command, {"HOI_SERVICE_URL": service_url}, folder / "launcher.log", partial(answers, port)).running():
        yield local_url(port)

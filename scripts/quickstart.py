"""What `quickstart.sh` runs once everything is installed. Its state is in `.quickstart/`."""

import json
import os
import secrets
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from hoi_backend.cli.common import OntologyOption
from hoi_backend.labelstudio.client import Client
from hoi_backend.labelstudio.connecting import connect_backend
from hoi_backend.labelstudio.meta import digest
from hoi_backend.labelstudio.project_setup import create_project
from hoi_backend.labelstudio.template import labelling_config
from hoi_backend.ontologies import load_ontology
from hoi_backend.settings import Settings
from hoi_backend.supervisor import is_serving
from hoi_models.errors import HoiError
from local_services import HOI, ROOT, Login, backend, free_port, label_studio
from sample_video import sample_video

FOLDER = Path(os.environ.get("HOI_QUICKSTART_DIR", ROOT / ".quickstart")).absolute()
STATE = FOLDER / "state.json"


def main(
    videos: Annotated[list[Path] | None, typer.Argument(exists=True, help="Video files or folders.")] = None,
    ontology: OntologyOption = "everyday",
) -> None:
    vocabulary, settings = load_ontology(ontology), Settings(home=FOLDER / "hoi")
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    if is_serving(settings):
        raise RuntimeError("the quickstart is already running; use it, or stop it first")
    if not STATE.exists():
        fresh = {"email": "admin@example.com", "password": secrets.token_urlsafe(12), "token": secrets.token_hex(20)}
        STATE.write_text(json.dumps({"version": 1, "login": fresh, "projects": {}}))
    state: dict[str, Any] = json.loads(STATE.read_text())
    login, port = Login(**state["login"]), free_port(8080)
    variables = {
        "HOI_HOME": str(settings.home),
        "LABEL_STUDIO_URL": f"http://127.0.0.1:{port}",
        "LABEL_STUDIO_API_KEY": login.token,
    }
    with ExitStack() as services:
        print("Starting Label Studio and loading the models. The first run takes a few minutes and downloads 1.8 GB.")
        download = services.enter_context(subprocess.Popen([*HOI, "download"], env=os.environ | variables))
        services.callback(download.kill)
        client = Client(services.enter_context(label_studio(FOLDER, port, login)), login.token)
        if download.wait():
            raise RuntimeError("the models could not be loaded")
        backend_url = services.enter_context(backend(FOLDER, free_port(9090), **variables))
        key = digest(labelling_config(vocabulary))
        if state["projects"].get(key) in [project.id for project in client.api.projects.list()]:
            connect_backend(client, state["projects"][key], backend_url, settings)
        else:
            title = f"Quickstart: {Path(ontology).stem}"[:50]
            state["projects"][key] = create_project(client, title, vocabulary, backend_url, settings)
            STATE.write_text(json.dumps(state))
        project = str(state["projects"][key])
        for step in (
            ["add", "--project", project, "--", *map(str, videos or [sample_video()])],
            ["preannotate", "--project", project],
        ):
            subprocess.run([*HOI, *step], env=os.environ | variables, check=False)
        print(f"\nOpen      {client.url}/projects/{project}/data\nEmail     {login.email}\nPassword  {login.password}")
        shell = variables | {"HOI_PORT": backend_url.rpartition(":")[2], "HOI_PROJECT": project}
        exports = [f"export {name}={shlex.quote(value)}" for name, value in shell.items()]
        (FOLDER / "env").write_text("\n".join([f". {shlex.quote(str(ROOT / '.venv/bin/activate'))}", *exports, ""]))
        print(f"\nTo use `hoi` in another shell: . {shlex.quote(str(FOLDER / 'env'))}")
        print(f"Logs are in {FOLDER}. Press Ctrl-C to stop.", flush=True)
        signal.pause()


def _stop(*_: object) -> None:
    for number in STOP_SIGNALS:  # a second Ctrl-C must not interrupt the clean-up
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

if __name__ == "__main__":
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, _stop)
    try:
        typer.run(main)
    except (HoiError, RuntimeError, httpx.HTTPError) as error:
        sys.exit(f"quickstart: {error}")
